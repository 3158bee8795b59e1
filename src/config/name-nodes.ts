import type { Address } from '../model/job.ts';
import { mistake } from './values.ts';

const DEFAULT_RPC_PORT = 8020;

/** Reads `srcDomain` for HDFS: `hdfs://a:8020,b:8020`, where scheme and port may be left out. */
export function nameNodes(value: string): Address[] {
  // Checked first, since the messages below show the value.
  if (value.includes('@')) throw mistake('an address may not hold a login; the user goes in srcAccessKey');
  const addresses = value
    .normalize('NFKC')
    .split(',')
    .filter((address) => address.trim() !== '');
  if (addresses.length === 0) throw mistake('no NameNode is named; write hdfs://HOST:8020');
  return addresses.map((address) => nameNode(address.trim()));
}

function nameNode(address: string): Address {
  const url = URL.parse(address.includes('://') ? address : `hdfs://${address}`);
  if (url === null || url.hostname === '') {
    throw mistake(`${JSON.stringify(address)} is not an address; write hdfs://HOST:8020`);
  }
  if (url.protocol !== 'hdfs:') {
    throw mistake(`${url.protocol}// is not available in this version; give the NameNode's RPC port, hdfs://HOST:8020`);
  }
  if (url.pathname.replaceAll('/', '') + url.search + url.hash !== '') {
    throw mistake(`${JSON.stringify(address)} holds a path; the folder goes in srcPrefix`);
  }
  return { host: url.hostname.replace(/^\[|\]$/g, ''), port: url.port === '' ? DEFAULT_RPC_PORT : Number(url.port) };
}
