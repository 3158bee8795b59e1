// What OSS has in common with S3.

import type { BucketLocation } from '../../model/location.ts';
import { encodePath, encodeQuery, type HttpRequest } from '../net/http-client.ts';
import type { Call, Dialect } from './dialect.ts';

/** Joining the parts of a huge object takes minutes, in which some stores say nothing. */
export const COMPLETION_SILENCE_MS = 900_000;

export const QUERIES: Pick<Dialect, 'peekQuery' | 'partQuery'> = {
  peekQuery: (prefix) => ({ 'list-type': '2', 'max-keys': '1', 'encoding-type': 'url', ...(prefix && { prefix }) }),
  partQuery: (uploadId, number) => ({ partNumber: String(number), uploadId }),
};

/** Where a bucket's calls go, if it is named in the host or the path. */
export function addresser({
  domain,
  bucket,
  pathStyle,
}: BucketLocation): (call: Call) => Omit<HttpRequest, 'headers'> & { host: string; pathname: string } {
  const { protocol, host: endpoint } = new URL(domain);
  const [host, root] = pathStyle ? [endpoint, `/${bucket}/`] : [`${bucket}.${endpoint}`, '/'];
  return ({ method, key, query }) => {
    const pathname = root + encodePath(key);
    return { origin: `${protocol}//${host}`, method, path: pathname + encodeQuery(query), host, pathname };
  };
}
