import { usageError } from '../model/ferry-error.ts';
import type { Address } from '../model/location.ts';

/** Reads one address, whose scheme is the first of these if it has none. `path` is one that it may end with. */
export function address(typed: string, schemes: readonly string[], path = ''): URL {
  // Checked first, since the messages below show the value.
  if (typed.includes('@'))
    throw usageError('an address may not hold a login; that goes in the access key and the secret key');
  const text = typed.normalize('NFKC').trim();
  const url = URL.parse(text.includes('://') ? text : `${schemes[0]}://${text}`);
  if (url === null || url.hostname === '')
    throw usageError(`${JSON.stringify(text)} is not an address; write ${schemes[0]}://HOST:PORT`);
  if (!schemes.includes(schemeOf(url)))
    throw usageError(
      `${url.protocol}// is not for this type of store; use ${schemes.map((each) => `${each}://`).join(' or ')}`,
    );
  if (url.search + url.hash !== '') throw usageError('an address ends with its host or port');
  if (!['', path].includes(url.pathname.replaceAll('/', '')))
    throw usageError(`${JSON.stringify(text)} holds a path; that goes in the bucket or the prefix`);
  return url;
}

/** `hdfs://a:8020,b:8020`, where later addresses have the scheme of the first. */
export function nameNodes(value: string): URL[] {
  const [first, ...others] = value
    .normalize('NFKC')
    .split(',')
    .filter((each) => each.trim() !== '');
  if (first === undefined) throw usageError('no NameNode is named; write hdfs://HOST:8020');
  const url = address(first, ['hdfs', 'webhdfs', 'swebhdfs']);
  return [url, ...others.map((other) => address(other, [schemeOf(url)]))];
}

export function listenAddress(typed: string): Address {
  const text = typed.normalize('NFKC').toLowerCase();
  const [, host, port] = /^(?:http:\/\/)?(?:([\w.-]*|\[[\da-f:.]+\]):)?(\d{1,5})\/?$/.exec(text) ?? [];
  if (!(Number(port) > 0 && Number(port) < 2 ** 16))
    throw usageError(`${JSON.stringify(typed)} is not a place to listen; write PORT or HOST:PORT`);
  return { host: host === '' ? '0.0.0.0' : (host?.replace(/^\[|\]$/g, '') ?? '127.0.0.1'), port: Number(port) };
}

export function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d+){3}|\[?::1\]?)$/i.test(host);
}

export function schemeOf(url: URL): string {
  return url.protocol.slice(0, -1).toLowerCase();
}

export function originOf(url: URL): string {
  return `${url.protocol}//${url.host}`;
}
