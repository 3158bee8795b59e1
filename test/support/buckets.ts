import { expect } from 'vitest';
import { MockOss } from './mock-oss.ts';
import { stopAfterTest } from './server-lifetime.ts';
import { ossStore } from './test-stores.ts';

export const ODD_KEYS = {
  'a//b': 1,
  'a/b': 2,
  '/a': 3,
  '//x/y': 4,
  'a/./b': 5,
  'd/../../x': 6,
  '.': 7,
  'e/': 'data',
  a: 8,
};
export const IN_PARTS = { multipartUploadThreshold: '200k', multipartUploadPartSize: '100k' };
export const isListing = ({ key, query }) => key === '' && 'delimiter' in query;
export const isRead = ({ method, key }) => method === 'GET' && key !== '';
export const isWrite = ({ method, key }) => method === 'PUT' && key === 'data/file';
export const isPart = ({ method, key, query }) => method === 'PUT' && 'partNumber' in query && !key.includes('.ferry-');
export const isCompletion = ({ method, query }) => method === 'POST' && 'uploadId' in query;

export async function bucketWith(files = {}, isVersioned = false) {
  const oss = await stopAfterTest(new MockOss().start());
  const store = ossStore(oss, isVersioned);
  await store.put(files);
  return { oss, store };
}

/**
 * Makes the mock server answer the next `count` requests that satisfy `matches` with `reply(serve, request)`. Returns a
 * function that asserts that all of these replies were sent.
 */
export function injectReply(oss, matches, count, reply) {
  const earlier = oss.intercept;
  let remaining = count;
  oss.intercept = (request, serve) =>
    matches(request) && (remaining -= 1) >= 0 ? reply(serve, request) : earlier(request, serve);
  return () => expect(remaining, 'injected replies that were never sent').toBeLessThanOrEqual(0);
}
