// Writes an object in order to see what the store makes of it, and removes it again.

import { createHash } from 'node:crypto';
import { ignoreUnlessTransient, type Operation } from '../net/errors.ts';
import { textPathOf } from '../net/names.ts';
import type { Bucket } from './bucket.ts';
import type { Fields } from './dialect.ts';

export const TEST_CONTENT = Buffer.from('ferry');
export const TEST_CONTENT_MD5 = createHash('md5').update(TEST_CONTENT).digest();

/** The object stays if the login may not delete it. Its name is that of a temporary, so no job takes it for data. */
export async function withTestObject<Result>(
  bucket: Bucket,
  operation: Operation,
  headers: Fields,
  signal: AbortSignal,
  inspect: () => Promise<Result>,
): Promise<Result> {
  const send = bucket.relay(operation, signal);
  const key = textPathOf(operation);
  const allHeaders = { ...headers, 'content-md5': TEST_CONTENT_MD5.toString('base64') };
  const reply = await send({ method: 'PUT', key, headers: allHeaders, body: TEST_CONTENT });
  const versionId = reply.headers[`${bucket.dialect.headerPrefix}version-id`];
  try {
    return await inspect();
  } finally {
    const query: Fields = bucket.location.type === 'azure' || versionId === undefined ? {} : { versionId };
    await send({ method: 'DELETE', key, query }).catch(() =>
      send({ method: 'DELETE', key }).catch(ignoreUnlessTransient),
    );
  }
}
