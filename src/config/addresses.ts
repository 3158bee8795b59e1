import { usageError } from '../model/ferry-error.ts';
import type { Address } from '../model/location.ts';

/**
 * Parses one server address. Its scheme must be one of `schemes`, and is the first of them if none is typed. It may
 * have a path only with `mayHavePath`.
 */
export function parseAddress(typed: string, schemes: readonly string[], mayHavePath = false): URL {
  // This check comes first, because the messages below show the value, and it may hold a password.
  if (typed.includes('@'))
    throw usageError('an address may not hold credentials; they go in the access key and the secret key');
  const text = typed.normalize('NFKC').trim();
  const url = URL.parse(text.includes('://') ? text : `${schemes[0]}://${text}`);
  if (url === null || url.hostname === '')
    throw usageError(`${JSON.stringify(text)} is not an address; write ${schemes[0]}://HOST:PORT`);
  if (!schemes.includes(schemeOf(url)))
    throw usageError(
      `${url.protocol}// is not for this type of store; use ${schemes.map((each) => `${each}://`).join(' or ')}`,
    );
  if (url.search + url.hash !== '') throw usageError('an address ends with its host or port');
  if (!mayHavePath && /[^/]/.test(url.pathname))
    throw usageError(`${JSON.stringify(text)} holds a path; that goes in the bucket or the prefix`);
  return url;
}

/** Parses a list such as `hdfs://a:8020,b:8020`. Later addresses have the scheme of the first. */
export function nameNodes(value: string): URL[] {
  const [first, ...others] = value
    .normalize('NFKC')
    .split(',')
    .filter((each) => each.trim() !== '');
  if (first === undefined) throw usageError('no NameNode is named; write hdfs://HOST:8020');
  const url = parseAddress(first, ['hdfs', 'webhdfs', 'swebhdfs']);
  return [url, ...others.map((other) => parseAddress(other, [schemeOf(url)]))];
}

/** `PORT` alone means the loopback address, and `:PORT` means every address of the machine. */
export function listenAddress(typed: string): Address {
  const text = typed.normalize('NFKC').toLowerCase();
  const [, host, port] = /^(?:http:\/\/)?(?:([\w.-]*|\[[\da-f:.]+\]):)?(\d{1,5})\/?$/.exec(text) ?? [];
  if (!(Number(port) > 0 && Number(port) < 2 ** 16))
    throw usageError(`${JSON.stringify(typed)} is not an address to listen on; write PORT or HOST:PORT`);
  if (host === '') return { host: '0.0.0.0', port: Number(port) };
  return { host: host?.replace(/^\[|\]$/g, '') ?? '127.0.0.1', port: Number(port) };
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
