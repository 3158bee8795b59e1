// Tests what differs between real object stores. A proxy adds the behaviour of the services that the lab lacks.

import { ContainerSASPermissions } from '@azure/storage-blob';
import { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { startAzurite, startGarage, startMinio, startSeaweedFs } from '../../scripts/lab/servers.ts';
import { bucketWith } from '../support/buckets.ts';
import { httpProxy } from '../support/http-proxy.ts';
import { serverForFile, stopAfterTest } from '../support/server-lifetime.ts';
import { azuriteStore, s3Store } from '../support/server-stores.ts';
import { sharedHome } from '../support/shared-home.ts';
import { folderStore, folderWith } from '../support/test-stores.ts';
import { MIB, pathsIn, seededBytes } from '../support/trees.ts';

const home = sharedHome();
const [minio, garage, seaweedFs, azurite] = [startMinio, startGarage, startSeaweedFs, startAzurite].map((start) =>
  serverForFile(start),
);
const S3_SERVERS = [
  ['MinIO', minio],
  ['Garage', garage],
  ['SeaweedFS', seaweedFs],
];

/** Resolves with the proxy's requests, and the stores as ferry reaches them through it. */
async function behindProxy({ server }, stores, intercept, keys = {}) {
  const { address, requests } = await stopAfterTest(httpProxy(server.port, intercept));
  return [
    requests,
    ...stores.map((store) => ({ ...store, keys: { ...store.keys, Domain: `http://${address}`, ...keys } })),
  ];
}

async function putInParts({ call }, Key, sizes) {
  const { UploadId } = await call('createMultipartUpload', { Key });
  const Parts = [];
  for (const [index, size] of sizes.entries()) {
    const { ETag } = await call('uploadPart', {
      Key,
      UploadId,
      PartNumber: index + 1,
      Body: seededBytes(size, `${Key}${index}`),
    });
    Parts.push({ ETag, PartNumber: index + 1 });
  }
  await call('completeMultipartUpload', { Key, UploadId, MultipartUpload: { Parts } });
}

test.each(S3_SERVERS)(
  '%s copies between its buckets, and only an object of uneven parts passes through ferry',
  async (_, holder) => {
    const stores = [await s3Store(holder.server), await s3Store(holder.server)];
    await stores[0].put(
      { 'a b+c/é': 10, whole: 20 * MIB, empty: 0 },
      { Metadata: { owner: 'me' }, CacheControl: 'no-store' },
    );
    await putInParts(stores[0], 'data/even', [5 * MIB, 5 * MIB, 1]);
    await putInParts(stores[0], 'data/uneven', [6 * MIB, 5 * MIB, 2 * MIB]);
    const [requests, ...proxied] = await behindProxy(holder, stores);
    const site = home.copySite(...proxied, { auditMode: 'detailed' });
    await site.expectSuccess();
    const read = requests.flatMap(({ method, url }) => (method === 'GET' && /\/data\/([^?]+)$/.exec(url)?.[1]) || []);
    // SeaweedFS does not say how large a part is.
    expect(new Set(read)).toEqual(new Set(holder === seaweedFs ? ['uneven', 'even'] : ['uneven']));
    expect(await stores[1].call('headObject', { Key: 'data/whole' })).toMatchObject({
      Metadata: { owner: 'me' },
      CacheControl: 'no-store',
    });
    expect([(await site.stat()).verdict, await stores[1].uploads()]).toEqual(['identical', 0]);
  },
);

test.each(S3_SERVERS)('%s is listed by ranges, with every key', async (_, { server }) => {
  const store = await s3Store(server);
  const names = Array.from({ length: 150 }, (_, index) => [
    `p${index}/a`,
    `p${index}/b/c`,
    `p${index}-x/d`,
    `p${index}.txt`,
  ]);
  await store.put(Object.fromEntries(names.flat().map((name) => [name, 1])));
  const [requests, source] = await behindProxy({ server }, [store]);
  await home.copySite(source, folderStore()).expectSuccess();
  expect(requests.filter(({ url }) => url.includes('list-type')).length).toBeLessThan(200);
});

test('a key that SeaweedFS would fold fails by name, before it is written', async () => {
  const { store } = await bucketWith({ 'a/b': 'plain', 'a\\b': 'back', 'a//b': 'twice', '/c': 'slash', c: 'c' });
  const destination = await s3Store(seaweedFs.server);
  const site = home.copySite(store, destination);
  expect((await site.run()).code).toBe(1);
  expect(Object.keys(site.failureCauses)).toEqual(expect.arrayContaining(['data/a\\b', 'data/a//b', 'data//c']));
  expect(await destination.readFiles()).toEqual({ 'a/b': Buffer.from('plain'), c: Buffer.from('c') });
  expect((await site.stat()).differences.extra).toBe(0);
});

describe('MinIO', () => {
  test.each([true, false])("passes on another tool's mtime unchanged (by the server: %s)", async (serverSideCopy) => {
    const [source, destination] = [await s3Store(minio.server), await s3Store(minio.server)];
    const times = [
      '1500000000000000000ns',
      '1500000000000',
      '1500000000.123456789',
      '2017-07-14T02:40:00Z',
      'yesterday',
    ];
    for (const [index, mtime] of times.entries()) await source.put({ [index]: 1 }, { Metadata: { mtime } });
    const site = home.copySite(source, destination, { serverSideCopy });
    await site.expectSuccess();
    const heads = await Promise.all(times.map((_, index) => destination.call('headObject', { Key: `data/${index}` })));
    expect(heads.map(({ Metadata }) => Metadata.mtime)).toEqual(times);
    await site.must(
      'run',
      site.jobFile,
      '--set',
      'jobName=audit',
      '--set',
      'jobType=audit',
      '--set',
      'auditMode=general',
    );
  });

  test('gives tags and classes to Azure, and takes them back', async () => {
    const [source, middle, end] = [
      await s3Store(minio.server),
      await azuriteStore(azurite.server),
      await s3Store(minio.server),
    ];
    await source.put({ small: 1, large: 20 * MIB }, { Tagging: 'team=a%20b&stage=1' });
    const site = home.copySite(source, middle, { preserve: 'tags', storageClass: 'keep' });
    await site.expectSuccess();
    const keys = [
      ['src', middle],
      ['dest', end],
    ].flatMap(([side, store]) => Object.entries(store.keys).map(([key, value]) => [side + key, value]));
    await site.must('run', site.job({ jobName: 'back', storageClass: 'keep', ...Object.fromEntries(keys) }));
    for (const Key of ['data/small', 'data/large']) {
      expect((await middle.container.getBlobClient(Key).getTags()).tags).toEqual({ team: 'a b', stage: '1' });
      expect((await end.call('getObjectTagging', { Key })).TagSet).toHaveLength(2);
    }
  });

  test.each([{ isServerSideEncryption: true }, { destKmsKeyId: 'lab' }])(
    'encrypts with its KMS key, given %j',
    async (keys) => {
      const destination = await s3Store(minio.server);
      const Rules = [{ ApplyServerSideEncryptionByDefault: { SSEAlgorithm: 'aws:kms', KMSMasterKeyID: 'lab' } }];
      if (keys.isServerSideEncryption)
        await destination.call('putBucketEncryption', { ServerSideEncryptionConfiguration: { Rules } });
      await home.copySite(folderWith({ small: 1, large: 17 * MIB }), destination, keys).expectSuccess();
      for (const Key of ['data/small', 'data/large'])
        expect(await destination.call('headObject', { Key })).toMatchObject({ ServerSideEncryption: 'aws:kms' });
    },
  );

  test('with an archive class and KMS verifies an upload by its checksum, and sends it once', async () => {
    const archive = async (request, pass) => {
      if (request.method === 'GET' && request.url.endsWith('data/file'))
        return { status: 403, body: '<Error><Code>InvalidObjectState</Code></Error>' };
      const reply = await pass();
      return { ...reply, headers: { ...reply.headers, 'x-amz-storage-class': 'GLACIER' } };
    };
    const [requests, destination] = await behindProxy(minio, [await s3Store(minio.server)], archive);
    const site = home.copySite(folderWith({ file: 1 }), destination, { destKmsKeyId: 'lab', auditMode: 'detailed' });
    await site.expectSuccess();
    expect(requests.filter(({ method, url }) => method === 'PUT' && url.endsWith('data/file'))).toHaveLength(1);
  });

  test('is used with a role from its own token service, and is read without credentials once it is public', async () => {
    const store = await s3Store(minio.server);
    const [requests, withRole] = await behindProxy(minio, [store], undefined, { RoleArn: 'arn:xxx:xxx:xxx:xxxx' });
    const site = home.copySite(folderWith({ file: 1 }), withRole);
    await site.expectSuccess();
    expect(
      requests.filter(({ method }) => method === 'PUT').every(({ headers }) => 'x-amz-security-token' in headers),
    ).toBe(true);
    const { Bucket, Domain } = store.keys;
    const copy = () =>
      site.ferry(
        'copy',
        `s3://${Bucket}/data`,
        folderStore().root,
        '--set',
        `srcDomain=${Domain}`,
        '--set',
        'srcAnonymous=true',
      );
    expect((await copy()).code).toBe(1);
    const Statement = [
      {
        Effect: 'Allow',
        Principal: '*',
        Action: ['s3:GetObject', 's3:ListBucket'],
        Resource: ['', '/*'].map((end) => `arn:aws:s3:::${Bucket}${end}`),
      },
    ];
    await store.call('putBucketPolicy', { Policy: JSON.stringify({ Version: '2012-10-17', Statement }) });
    expect((await copy()).code).toBe(0);
  });

  test('works as the type gcs behind a proxy that rewrites Accept-Encoding, and decompresses unless gzip is accepted', async () => {
    const store = await s3Store(minio.server);
    await store.put({ 'page.html': gzipSync('content'), plain: 1 }, { ContentEncoding: 'gzip' });
    const likeGoogle = async (request, pass) => {
      const accepts = request.headers['accept-encoding'];
      request.headers['accept-encoding'] = `${accepts},x(gfe)`.replace('gzip', 'other');
      const reply = await pass();
      const isDecompressed = request.url.endsWith('.html') && accepts !== 'gzip';
      return isDecompressed ? { headers: { 'content-length': 0 }, body: gunzipSync(reply.body) } : reply;
    };
    const [, source] = await behindProxy(minio, [store], likeGoogle, { Type: 'gcs' });
    await home.copySite(source, folderStore()).expectSuccess();
  });
});

describe('Azure', () => {
  test('with a SAS that cannot write stops the job at the probe', async () => {
    const store = await azuriteStore(azurite.server);
    const url = await store.container.generateSasUrl({
      permissions: ContainerSASPermissions.parse('rl'),
      expiresOn: new Date(Date.now() + 3_600_000),
    });
    const readOnly = { ...store, keys: { ...store.keys, SecretKey: undefined, SessionToken: new URL(url).search } };
    const site = home.copySite(folderWith({ file: 1 }), readOnly);
    const { code, out, err } = await site.run();
    expect([code, site.rows()]).toEqual([1, []]);
    expect(out + err).toContain('lack the permission to write');
  });

  test('takes a name of 400 Chinese characters, and signs each SAS with a start', async () => {
    const { store } = await bucketWith({ [Buffer.from('文'.repeat(400)).toString('latin1')]: 1 });
    const [requests, destination] = await behindProxy(azurite, [await azuriteStore(azurite.server)]);
    await home.copySite(store, destination).expectSuccess();
    expect(requests.filter(({ url }) => !url.includes('&st='))).toEqual([]);
  });

  test('shows a blob that stands for a folder as a directory, also an empty one among many', async () => {
    const store = await azuriteStore(azurite.server);
    const folders = Array.from({ length: 12 }, (_, index) => `d${index}`);
    await store.put(
      Object.fromEntries(
        ['empty', 'full', ...folders, ...folders.map((name) => `${name}/sub`)].map((name) => [name, 0]),
      ),
      { metadata: { Hdi_isfolder: 'true' } },
    );
    await store.put({ 'full/file': 1 });
    const destination = folderStore();
    const site = home.copySite(store, destination);
    await site.must('run', site.jobFile);
    expect(await site.stat()).toMatchObject({
      verdict: 'identical',
      files: { total: 1, transferred: 1 },
      warnings: [],
    });
    expect(pathsIn(destination.root)).toHaveLength(27);
  });

  test('copies between containers through ferry where the server cannot, as Azurite', async () => {
    const [source, destination] = [await azuriteStore(azurite.server), await azuriteStore(azurite.server)];
    await source.put({ file: 10 });
    await home.copySite(source, destination).expectSuccess();
  });

  test('copies between containers with Put Blob From URL', async () => {
    const stores = [await azuriteStore(azurite.server), await azuriteStore(azurite.server)];
    await stores[0].put({ file: 10 });
    const putFromUrl = async (request, pass) => {
      const { 'x-ms-copy-source': from, 'x-ms-source-content-md5': md5, ...others } = request.headers;
      if (from === undefined) return pass();
      request.body = Buffer.from(
        await (await fetch(from.replace(/\/\/[^/]+/, `//${azurite.server.address}`))).arrayBuffer(),
      );
      request.headers = { ...others, 'content-md5': md5, 'content-length': request.body.length };
      return pass();
    };
    const [requests, ...proxied] = await behindProxy(azurite, stores, putFromUrl);
    await home.copySite(...proxied).expectSuccess();
    expect(requests.filter(({ method, url }) => method === 'GET' && url.includes('/data/file'))).toEqual([]);
  });
});
