import { expect } from 'vitest';
import { forThisTest, ossEnd } from './ends.ts';
import { OssStandIn } from './oss.ts';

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
export const isPart = ({ method, query }) => method === 'PUT' && 'partNumber' in query;
export const isCompletion = ({ method, query }) => method === 'POST' && 'uploadId' in query;

export async function bucketWith(files = {}, isVersioned = false) {
  const oss = await forThisTest(new OssStandIn().start());
  const end = ossEnd(oss, isVersioned);
  await end.put(files);
  return { oss, end };
}

/** Answers the first `count` requests of a kind with `reply(serve)`. */
export function spoil(oss, isOfKind, count, reply) {
  const earlier = oss.intercept;
  let left = count;
  oss.intercept = (request, serve) =>
    isOfKind(request) && (left -= 1) >= 0 ? reply(serve, request) : earlier(request, serve);
  return () => expect(left, 'faults that were never met').toBeLessThanOrEqual(0);
}
