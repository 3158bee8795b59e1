// Tests how a job file names a bucket, and where its requests then go. No host name here is ever contacted.

import fs from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { StoragePolicy } from '../../src/stores/object/storage-policy.ts';
import { bucketWith } from '../support/buckets.ts';
import { httpProxy } from '../support/http-proxy.ts';
import { entriesOf, openAsDestination, openAsSource, signal } from '../support/open-store.ts';
import { stopAfterTest } from '../support/server-lifetime.ts';
import { settingsOf } from '../support/settings.ts';
import { scratchDirectory } from '../support/trees.ts';

const LOGIN = { Bucket: 'box', AccessKey: 'account', SecretKey: 'aHVzaA==', Prefix: 'docs/' };
const sided = (keys) =>
  Object.fromEntries(
    Object.entries({ ...LOGIN, ...keys }).map(([name, value]) => [name === 'appId' ? name : `src${name}`, value]),
  );
const sourceOf = (keys) => settingsOf(sided(keys)).source;

async function requestOf(keys, request = { method: 'GET', key: 'a b' }) {
  const location = sourceOf(keys);
  const { openDialect } = await import(`../../src/stores/object/${location.type}/open-dialect.ts`);
  const dialect = await openDialect(location);
  return { dialect, ...(await dialect.sign(request, new Date())) };
}

test.each([
  [{ Type: 's3', Region: 'cn-north-1' }, 'https://box.s3.cn-north-1.amazonaws.com.cn/a%20b', '/cn-north-1/'],
  [{ Type: 's3', Region: 'eusc-de-east-1' }, 'https://box.s3.eusc-de-east-1.amazonaws.eu/a%20b', '/eusc-de-east-1/'],
  [
    { Type: 's3', Domain: 's3.eusc-de-east-1.amazonaws.eu' },
    'https://box.s3.eusc-de-east-1.amazonaws.eu/a%20b',
    '/eusc-de-east-1/',
  ],
  [
    { Type: 's3', Domain: 's3-minio.us-east-1.elb.amazonaws.com' },
    'https://s3-minio.us-east-1.elb.amazonaws.com/box/a%20b',
    '',
  ],
  [{ Type: 's3', Domain: 'https://nas.example/api/s3/' }, 'https://nas.example/api/s3/box/a%20b', ''],
  [{ Type: 's3', Domain: 'nas.example', Bucket: 'team:box' }, 'https://nas.example/team%3Abox/a%20b', ''],
  [{ Type: 'gcs' }, 'https://box.storage.googleapis.com/a%20b', '/auto/'],
  [{ Type: 'ks3', Domain: 'ks3-cn-beijing.ksyuncs.com' }, 'https://box.ks3-cn-beijing.ksyuncs.com/a%20b', '/BEIJING/'],
  [{ Type: 'ks3', Region: 'SHANGHAI' }, 'https://box.ks3-cn-shanghai.ksyuncs.com/a%20b', '/SHANGHAI/'],
  [
    { Type: 'cos', Domain: 'cos-internal.ap-beijing.tencentcos.cn' },
    'https://box.cos-internal.ap-beijing.tencentcos.cn/a%20b',
    '/ap-beijing/',
  ],
  [{ Type: 'cos', Domain: 'sh', appId: 125 }, 'https://box-125.cos.ap-shanghai.myqcloud.com/a%20b', '/ap-shanghai/'],
  [
    { Type: 'cos', Domain: 'ap-guangzhou', appId: 125, Bucket: 'box-125' },
    'https://box-125.cos.ap-guangzhou.myqcloud.com/a%20b',
    '',
  ],
  [
    { Type: 'qiniu', Domain: 'http://box.u.qiniudn.com', Region: 'z1' },
    'https://box.s3.cn-north-1.qiniucs.com/a%20b',
    '/cn-north-1/',
  ],
  [{ Type: 'youpai', Domain: 'http://v0.api.upyun.com' }, 'https://box.s3.api.upyun.com/a%20b', ''],
  [{ Type: 'bos', Domain: 'http://bj.bcebos.com' }, 'https://box.s3.bj.bcebos.com/a%20b', '/bj/'],
  [
    { Type: 'oss', Domain: 'files.example', Region: 'cn-beijing', CustomDomain: true },
    'https://files.example/a%20b',
    '/cn-beijing/',
  ],
  [{ Type: 'azure', Domain: 'core.chinacloudapi.cn' }, 'https://account.blob.core.chinacloudapi.cn/box/a%20b', ''],
  [
    { Type: 'azure', Domain: 'account.dfs.core.usgovcloudapi.net' },
    'https://account.blob.core.usgovcloudapi.net/box/a%20b',
    '',
  ],
  [{ Type: 'azure', Domain: 'files.example', CustomDomain: true }, 'https://files.example/box/a%20b', ''],
])('%j is reached at %s, and signed for %s', async (keys, url, scope) => {
  const { origin, path, headers } = await requestOf(keys);
  expect([origin + path.split('?')[0], headers.authorization ?? '']).toEqual([url, expect.stringContaining(scope)]);
});

test("ossimport's prefix for COS loses its first /, which no other job's does", () => {
  const prefixWith = (appId) => sourceOf({ Type: 'cos', Region: 'ap-beijing', Prefix: '/docs/', appId }).prefix;
  expect([125, 0, undefined].map(prefixWith)).toEqual(['docs/', '/docs/', '/docs/']);
});

test.each([
  [{ Type: 's3', Domain: 'https://s3.amazonaws.com/other' }, /srcDomain.*holds a path/],
  [{ Type: 's3', Domain: 'https://nas.example/box' }, /srcDomain.*holds a path/],
  [{ Type: 'qiniu', Domain: 'http://box.u.qiniudn.com' }, /srcDomain.*set srcRegion/],
  [{ Type: 's3', Anonymous: true }, /keep one set of credentials/],
  [{ Type: 's3', SecretKey: undefined, WebIdentityTokenFile: 'token' }, /srcRoleArn/],
  [{ Type: 'cos', Region: 'ap-beijing', RoleArn: 'role' }, /srcRoleArn.*not have this for cos/],
  [{ Type: 'azure', SecretKey: undefined, ClientSecret: 'hush' }, /srcTenantId/],
])('%j is refused with %s', (keys, message) => {
  expect(() => sourceOf(keys)).toThrow(message);
});

test.each([
  '[storage]\naccount = other\nkey = aHVzaA==\n',
  '\ufeff[core]\r\nx=1\r\n[storage]\r\nconnection_string = DefaultEndpointsProtocol=https;AccountName=other;AccountKey=aHVzaA==;EndpointSuffix=core.windows.net\r\n',
])("the file of Azure's CLI gives the account and its key: %j", async (text) => {
  const CredentialsFile = `${scratchDirectory()}/config`;
  fs.writeFileSync(CredentialsFile, text);
  const { origin, path } = await requestOf({
    Type: 'azure',
    AccessKey: undefined,
    SecretKey: undefined,
    CredentialsFile,
  });
  expect([origin, path]).toEqual(['https://other.blob.core.windows.net', expect.stringContaining('&sig=')]);
});

test.each([
  ['s3', 'x-amz-request-payer'],
  ['oss', 'x-oss-request-payer'],
])('%s sends %s only if the job agrees to pay, and signs nothing without credentials', async (Type, header) => {
  const headersOf = async (keys) => (await requestOf({ Type, Region: 'any', ...keys })).headers;
  expect([(await headersOf({ RequesterPays: true }))[header], (await headersOf({}))[header]]).toEqual([
    'requester',
    undefined,
  ]);
  expect(await headersOf({ Anonymous: true, SecretKey: undefined })).toEqual({});
});

test('COS gets no _ in the name of a header', async () => {
  const { dialect } = await requestOf({ Type: 'cos', Region: 'ap-beijing' });
  expect(dialect.uploadHeaders({ 'meta-a_b': 'c' }, 0, {})).toEqual({ 'x-amz-meta-a-b': 'c', 'x-amz-meta-mtime': '0' });
});

test.each([
  ['s3', 'GLACIER_IR', 's3', 'GLACIER_IR'],
  ['s3', undefined, 'azure', 'Hot'],
  ['s3', 'DEEP_ARCHIVE', 'oss', 'ColdArchive'],
  ['oss', 'IA', 'gcs', 'NEARLINE'],
  ['azure', 'Archive', 's3', 'GLACIER'],
])('storageClass=keep turns %s %s into %s %s', async (from, sourceClass, to, wanted) => {
  const [source, location] = [from, to].map((Type) => sourceOf({ Type, Region: 'any' }));
  expect(
    (await new StoragePolicy({ location }, { source, storageClass: 'keep' }).forCopy(sourceClass)).storageClass,
  ).toBe(wanted);
});

describe('a store', () => {
  test.each([
    [301, { 'x-amz-bucket-region': 'eu-west-2' }, '', 'the region eu-west-2'],
    [
      400,
      {},
      '<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-west-2</Region></Error>',
      'the region eu-west-2',
    ],
    [400, {}, '<Error><Code>PublicEndpointForbidden</Code></Error>', 'CustomDomain=true'],
  ])('that answers %d %j %s is an outage that names %s', async (status, headers, body, words) => {
    const { address } = await stopAfterTest(httpProxy(0, () => ({ status, headers, body })));
    const source = await openAsSource({ keys: { ...LOGIN, Type: 's3', Domain: `http://${address}` } });
    await expect(source.check(signal)).rejects.toMatchObject({
      kind: 'unavailable',
      message: expect.stringContaining(words),
    });
  });

  test('that lists a key twice fails the directory', async () => {
    const { oss, store } = await bucketWith({ a: 1, 'a ': 2 });
    oss.intercept = (_, serve) => ({ body: serve().body.replace('a%20', 'a') });
    await expect(entriesOf(await openAsSource(store))).rejects.toThrow('"data/a" twice');
  });

  test.each(['oss', 's3'])('of the type %s has all its unrecorded uploads aborted, on every page', async (Type) => {
    const { oss, store } = await bucketWith();
    oss.pageKeys = 2;
    oss.intercept = (request) => oss.serve(request);
    for (let count = 0; count < 5; count += 1)
      oss.serve({
        method: 'POST',
        bucket: store.keys.Bucket,
        key: 'data/file',
        query: { uploads: '' },
        headers: {},
        body: '',
      });
    const destination = await openAsDestination({ keys: { ...store.keys, Type } });
    await destination.abortUpload({ path: 'file', state: '{}' }, signal);
    expect(store.uploads()).toBe(0);
  });

  test('gives the same listings by ranges as by directories, for any keys', async () => {
    const name = fc.constantFrom('a', 'ab', 'a-', 'a.', 'b', '', '0', 'é', '😀', '😁', '\uffee');
    const key = fc
      .array(name, { minLength: 2, maxLength: 4 })
      .map((names) => Buffer.from(names.join('/')).toString('latin1'));
    for (const keys of fc.sample(fc.uniqueArray(key, { minLength: 60, maxLength: 200 }), { seed: 20, numRuns: 8 })) {
      const { oss, store } = await bucketWith(Object.fromEntries(keys.map((each) => [each, 1])));
      oss.pageKeys = 7;
      const walk = async (prefetches) => {
        const source = await openAsSource(store);
        const found = [];
        for (let level = ['']; level.length > 0;) {
          if (prefetches) await source.prefetch(level, signal);
          const entries = (await Promise.all(level.map((path) => entriesOf(source, path)))).flat();
          found.push(...entries.map(({ path, kind }) => `${kind} ${path}`));
          level = entries.flatMap(({ path, kind }) => (kind === 'directory' ? path : []));
        }
        return found.sort();
      };
      expect(await walk(true)).toEqual(await walk(false));
      expect(oss.requests.some(({ query }) => !('delimiter' in query))).toBe(true);
    }
  });
});
