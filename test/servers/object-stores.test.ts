import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Link } from '../../scripts/lab/link.ts';
import { execute, installOssSdk } from '../../scripts/lab/programs.ts';
import { startAzurite, startMinio } from '../../scripts/lab/servers.ts';
import { CopySite } from '../support/copy-site.ts';
import { httpProxy } from '../support/http-proxy.ts';
import { MockOss } from '../support/mock-oss.ts';
import { rcloneCopy, rcloneRemoteOf } from '../support/rclone.ts';
import { serverForFile, stopAfterTest } from '../support/server-lifetime.ts';
import { azuriteStore, s3Store } from '../support/server-stores.ts';
import { until } from '../support/site.ts';
import { folderStore, folderWith } from '../support/test-stores.ts';
import { KIB, manyFiles, MIB, seededBytes, snapshot, utf8 } from '../support/trees.ts';

const [minio, azurite] = [startMinio, startAzurite].map(serverForFile);
const LARGE = 17 * MIB;

async function behindProxy(store, intercept) {
  const proxy = await stopAfterTest(httpProxy(minio.server.port, intercept));
  return { ...store, keys: { ...store.keys, Domain: `http://${proxy.address}` }, requests: proxy.requests };
}

async function minioWith(files, extra) {
  const store = await s3Store(minio.server);
  await store.put(files, extra);
  return store;
}

test("Alibaba's Python SDK agrees with the mock OSS server", async () => {
  const oss = await stopAfterTest(Object.assign(new MockOss(), { token: 'sts-token' }).start());
  const args = [oss.keys.Domain, oss.makeBucket(true), oss.secret, oss.token];
  expect(await execute(await installOssSdk(), ['test/support/oss-sdk-check.py', ...args])).toBe('agreed\n');
});

describe('S3', () => {
  test('rclone reads the times that ferry writes, and ferry those that rclone writes', async () => {
    const [folder, bucket, back, again] = [
      folderWith({ small: 1, large: LARGE }),
      await minioWith({}),
      folderStore(),
      folderStore(),
    ];
    for (const name of ['small', 'large']) fs.utimesSync(join(folder.root, name), 1, 1_713_037_251.360_123_4);
    const rows = await new CopySite(folder, bucket).expectSuccess();
    expect(Object.fromEntries(rows.map((row) => [row[5], row[15]]))).toEqual({
      'data/small': 'md5',
      'data/large': 'crc32c',
    });
    await rcloneCopy(rcloneRemoteOf(bucket), back.root);
    await rcloneCopy(back.root, rcloneRemoteOf(bucket), '--ignore-times');
    await new CopySite(bucket, again).expectSuccess();
    expect(snapshot(again.root)).toEqual(snapshot(folder.root));
  });

  test('headers and metadata go to Azure and back, on both upload paths, with a class and encryption', async () => {
    const kept = {
      ContentType: 'text/x-odd',
      CacheControl: 'no-store',
      ContentEncoding: 'gzip',
      ContentDisposition: 'inline',
    };
    const first = await minioWith(
      { small: 10, large: LARGE },
      { ...kept, Metadata: { spaced: 'a  b', 'two-words': 'x' } },
    );
    const foreign = await behindProxy(first, async (_, pass) => {
      const reply = await pass();
      return { ...reply, headers: { ...reply.headers, 'x-amz-meta-foreign': utf8('中文') } };
    });
    const [blobs, last] = [await azuriteStore(azurite.server), await minioWith({})];
    const site = new CopySite(foreign, blobs, { storageClass: 'cool', auditMode: 'detailed' });
    await site.must('run', site.jobFile);
    expect((await blobs.container.getBlobClient('data/large').getProperties()).accessTier).toBe('Cool');
    const keys = { storageClass: 'reduced_redundancy', isServerSideEncryption: true, auditMode: 'detailed' };
    expect((await new CopySite(blobs, last, keys).run()).code).toBe(0);
    expect(await new CopySite(first, last).expectSame()).toEqual([]);
    for (const Key of ['data/small', 'data/large']) {
      const Metadata = { spaced: 'a  b', two_words: 'x', foreign: '=?UTF-8?B?5Lit5paH?=' };
      expect(await last.call('headObject', { Key })).toMatchObject({
        ...kept,
        Metadata,
        StorageClass: 'REDUCED_REDUNDANCY',
        ServerSideEncryption: 'AES256',
      });
    }
  });

  const isPart = ({ method, url }) => method === 'PUT' && url.includes('/large?partNumber');
  const hasCrc32c = ({ headers }) => /x-amz-checksum/.test(Object.keys(headers).join());

  test.each([
    ['refuses it', (request, pass) => (hasCrc32c(request) ? { status: 400 } : pass())],
    [
      'refuses it on parts',
      (request, pass) => (hasCrc32c(request) && request.method === 'PUT' ? { status: 501 } : pass()),
    ],
    [
      'repeats it unchecked',
      async (request, pass) => {
        const [reply, crc32c] = [await pass(), request.headers['x-amz-checksum-crc32c']];
        return crc32c ? { headers: { etag: '"1"', 'x-amz-checksum-crc32c': crc32c } } : reply;
      },
    ],
    [
      'does not list it',
      async (request, pass) => {
        const reply = await pass();
        if (request.method !== 'GET') return reply;
        return { ...reply, body: String(reply.body).replaceAll(/<ChecksumCRC32C>[^<]*<.ChecksumCRC32C>/g, '') };
      },
    ],
  ])('parts go with an MD5, and no CRC32C, to a store that %s', async (_, intercept) => {
    const bucket = await behindProxy(await minioWith({}), intercept);
    const [row] = await new CopySite(folderWith({ large: LARGE }), bucket).expectSuccess();
    expect(row[15]).toBe('md5');
    expect(bucket.requests.filter(isPart).map(hasCrc32c)).toEqual([false, false, false]);
  });

  test('a part that is damaged on its way is refused by its CRC32C, and sent again', async () => {
    let damages = 2;
    const bucket = await behindProxy(await minioWith({}), (request, pass) => {
      if (isPart(request) && (damages -= 1) >= 0) request.body[100] ^= 1;
      return pass();
    });
    const [row] = await new CopySite(folderWith({ large: LARGE }), bucket).expectSuccess();
    expect([row[11], row[15]]).toEqual(['1', 'crc32c']);
    expect(bucket.requests.filter(isPart).map(({ headers }) => 'content-md5' in headers)).toEqual(Array(5).fill(false));
  });

  test('an ETag is checked as an MD5, unless the key is from KMS', async () => {
    const bucket = await minioWith({ plain: 100 * KIB });
    await bucket.put({ sealed: 100 * KIB }, { ServerSideEncryption: 'aws:kms', SSEKMSKeyId: 'lab' });
    const flipping = await behindProxy(bucket, async ({ method, url }, pass) => {
      const reply = await pass();
      return method === 'GET' && url.endsWith('/plain') ? { ...reply, body: reply.body.fill(0, 0, 9) } : reply;
    });
    const site = new CopySite(flipping, folderStore());
    await site.run();
    const md5 = createHash('md5')
      .update(seededBytes(100 * KIB, 'plain'))
      .digest('hex');
    expect(site.failureCauses).toEqual({ 'data/plain': expect.stringContaining(`the source says ${md5}`) });
    expect((await site.stat()).files.transferred).toBe(1);
  });

  test('a store that knows only version 1 of ListObjects, and refuses trailing checksums, works as a preset', async () => {
    const bucket = await minioWith(
      Object.fromEntries(
        [1, 2, 3, 4, 5].flatMap((index) => [
          [`a ${index}`, 1],
          [`a ${index}+/in`, 1],
        ]),
      ),
    );
    const asOldStore = async (store) =>
      behindProxy({ ...store, keys: { ...store.keys, Type: 'youpai' } }, async ({ url, headers }, pass) => {
        if (/x-amz-(checksum|trailer)|aws-chunked/.test(JSON.stringify(headers))) return { status: 400 };
        const query = new URL(url, 'http://host').searchParams;
        if (!query.has('delimiter')) return pass();
        const input = {
          Prefix: query.get('prefix'),
          Delimiter: '/',
          MaxKeys: 3,
          Marker: query.get('marker') ?? undefined,
          EncodingType: 'url',
        };
        const { Contents = [], CommonPrefixes = [], IsTruncated } = await store.call('listObjects', input);
        const objects = Contents.map(({ Key, Size }) => `<Contents><Key>${Key}</Key><Size>${Size}</Size></Contents>`);
        const prefixes = CommonPrefixes.map(
          ({ Prefix }) => `<CommonPrefixes><Prefix>${Prefix}</Prefix></CommonPrefixes>`,
        );
        return {
          body: `<ListBucketResult><EncodingType>url</EncodingType><IsTruncated>${IsTruncated}</IsTruncated>${[...objects, ...prefixes].join('')}</ListBucketResult>`,
        };
      });
    const rows = await new CopySite(await asOldStore(bucket), await asOldStore(await minioWith({}))).expectSuccess();
    expect(rows.map((row) => row[3])).toEqual(Array(10).fill('youpai'));
  });

  test('a proxy carries requests in host style, with the credentials of an instance role', async () => {
    const bucket = await minioWith({});
    const server = await stopAfterTest(startMinio(undefined, { MINIO_DOMAIN: 'store.invalid' }));
    const copies = await s3Store(server);
    const proxy = await stopAfterTest(httpProxy(server.port));
    const login = {
      AccessKeyId: server.keys.AccessKey,
      SecretAccessKey: server.keys.SecretKey,
      Token: '',
      Expiration: '2100-01-01T00:00:00Z',
    };
    const metadata = await stopAfterTest(
      httpProxy(0, ({ url }) => ({ body: url.endsWith('/role') ? JSON.stringify(login) : 'role' })),
    );
    await bucket.put({ small: 1, large: LARGE });
    const keys = {
      Domain: 'http://store.invalid',
      PathStyle: false,
      Proxy: `http://${proxy.address}`,
      AccessKey: undefined,
      SecretKey: undefined,
      InstanceRole: true,
    };
    const site = new CopySite(bucket, { ...copies, keys: { ...copies.keys, ...keys } });
    site.environment = { AWS_EC2_METADATA_SERVICE_ENDPOINT: `http://${metadata.address}` };
    await site.expectSuccess();
    expect(new Set(proxy.requests.map(({ headers }) => headers.host))).toEqual(
      new Set([`${copies.keys.Bucket}.store.invalid`]),
    );

    metadata.requests.length = 0;
    expect((await site.run('jobName=plain', 'destInstanceRole=false')).code).toBe(2);
    expect(metadata.requests).toEqual([]);
  });

  test('versions keep their order', async () => {
    const [first, second] = [await s3Store(minio.server, true), await s3Store(minio.server, true)];
    for (const size of [1, LARGE, 3]) await first.put({ file: size, gone: size });
    await first.call('deleteObject', { Key: 'data/gone' });
    const site = new CopySite(first, second, { migrateVersions: true });
    await site.expectSuccess();
    await site.expectSuccess();
    const { Versions, DeleteMarkers } = await second.call('listObjectVersions');
    expect(Versions.map(({ Size }) => Size)).toEqual([3, LARGE, 1, 3, LARGE, 1]);
    expect(DeleteMarkers).toMatchObject([{ Key: 'data/gone', IsLatest: true }]);
  });

  test('a server that dies interrupts the job, which fails no file and goes on by itself', async () => {
    const server = await stopAfterTest(startMinio());
    const site = new CopySite(folderWith(manyFiles(300, KIB)), await s3Store(server), { maxFilesPerSecond: 100 });
    const copying = site.expectSuccess();
    await site.untilRun((run) => run.files.transferred > 0);
    await server.kill();
    expect((await site.untilRun((run) => run.copyOutage)).copyOutage).toContain('connection refused');
    await server.restart();
    expect(await copying).toHaveLength(300);
  });
});

describe.each([
  ['S3', minio, s3Store],
  ['Azure', azurite, azuriteStore],
])('a large file and %s', (_, holder, makeStore) => {
  const SIZE = 100 * MIB;
  async function behindLink() {
    const [store, link] = [await makeStore(holder.server), await stopAfterTest(Link.to(holder.server.port))];
    return { link, store: { ...store, keys: { ...store.keys, Domain: `http://${link.address}` } } };
  }

  test('goes up on several connections, goes on after a crash, and comes down through cut connections', async () => {
    const { store, link } = await behindLink();
    const site = new CopySite(folderWith({ large: SIZE }), store, {
      multipartUploadPartSize: '5m',
      maxBandwidth: '15m',
    });
    await site.must('start');
    await site.must('submit', site.jobFile);
    await site.untilRun((run) => run.bytes.partial > SIZE / 2);
    await site.kill('worker');
    const [saved, sent] = [(await site.stat()).bytes.partial, link.bytes];
    await site.must('update', 'job', '--set', 'maxBandwidth=off');
    await site.expectSuccess();
    expect(link.bytes - sent).toBeLessThan(SIZE - saved + MIB);
    expect(link.mostConnections).toBeGreaterThan(2);

    Object.assign(link, { bytes: 0, cutEveryBytes: 18 * MIB });
    await new CopySite(store, folderStore()).expectSuccess();
    expect(link.cuts).toBeGreaterThan(4);
    expect(link.bytes).toBeLessThan(1.5 * SIZE);
  });
});

test('clean leaves no upload at S3', async () => {
  const bucket = await minioWith({});
  const site = new CopySite(folderWith({ large: LARGE }), bucket, { maxBandwidth: '100k' });
  await site.must('start');
  await site.must('submit', site.jobFile);
  await until(
    'the upload to begin',
    async () => (await bucket.call('listMultipartUploads', { Prefix: 'data/large' })).Uploads?.length > 0,
  );
  await site.kill('worker');
  await site.must('clean', 'job');
  expect((await bucket.call('listMultipartUploads', { Prefix: 'data/large' })).Uploads).toBeUndefined();
});

test('Azure takes a SAS in place of the key', async () => {
  const store = await azuriteStore(azurite.server);
  const url = await store.container.generateSasUrl({
    permissions: 'rcwl',
    expiresOn: new Date(Date.now() + 3_600_000),
  });
  await new CopySite(folderWith({ file: 1 }), {
    ...store,
    keys: { ...store.keys, SecretKey: undefined, SessionToken: new URL(url).search },
  }).expectSuccess();
});

test("a blob that stands for a folder does not take that folder's name", async () => {
  const [store, folder] = [await azuriteStore(azurite.server), folderStore()];
  await store.put({ 'logs/today': 5, empty: 0 });
  await store.container.uploadBlockBlob(`${store.keys.Prefix}logs`, '', 0, { metadata: { hdi_isfolder: 'true' } });
  expect((await new CopySite(store, folder).run()).code).toBe(0);
  expect(Object.keys(await folder.readFiles()).sort()).toEqual(['empty', 'logs/today']);
});
