// What the XML API of Google Cloud Storage does differently from S3.

import type { Dialect } from '../dialect.ts';
import { md5InEtag } from '../object-headers.ts';

export const GOOGLE_DIALECT = {
  // Without this, Google decompresses an object that is stored with gzip. It compresses nothing else for it.
  readHeaders: { 'accept-encoding': 'gzip' },
  tagging: undefined,
  copiesParts: false,
  replacingHeaders: () => ({ 'x-amz-metadata-directive': 'REPLACE' }),
  // Its archive class can be read at once.
  archiveStateOf: () => undefined,

  completeReply(reply) {
    for (const [name, value] of Object.entries(reply))
      if (/^x-goog-(meta-|storage-class$)/.test(name)) reply[name.replace('goog', 'amz')] ??= value;
    const storedLength = reply['x-goog-stored-content-length'];
    const isAsStored = (reply['content-encoding'] ?? 'identity') === reply['x-goog-stored-content-encoding'];
    if (storedLength !== undefined && isAsStored && !('content-range' in reply))
      reply['content-length'] ??= storedLength;
  },

  checksumsOf(reply) {
    // The ETag of an object that is encrypted with a key of the customer's is no MD5.
    const md5 = /md5=([\w+/=]+)/.exec(reply['x-goog-hash'] ?? '')?.[1];
    if (md5 !== undefined) return { md5: Buffer.from(md5, 'base64').toString('hex') };
    const isOpaque = Object.keys(reply).some((name) => /^x-goog-(encryption-|component-count)/.test(name));
    return { md5: isOpaque ? undefined : md5InEtag(reply.etag) };
  },

  keyProblem: (key) =>
    /[\r\n]|^\.\.?$/.test(key) ? 'Google keeps no name that holds a line break, or is . or ..' : undefined,
} satisfies Partial<Dialect>;
