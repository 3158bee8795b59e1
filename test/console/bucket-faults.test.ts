// Tests faulty replies of a bucket, and unusual keys. The bucket is the mock OSS server, which can inject any reply.

import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Link } from '../../scripts/lab/link.ts';
import {
  bucketWith,
  IN_PARTS,
  injectReply,
  isCompletion,
  isListing,
  isRead,
  isWrite,
  ODD_KEYS,
} from '../support/buckets.ts';
import { CopySite } from '../support/copy-site.ts';
import { errorReply } from '../support/mock-oss.ts';
import { stopAfterTest } from '../support/server-lifetime.ts';
import { sharedHome } from '../support/shared-home.ts';
import { until } from '../support/site.ts';
import { folderStore, folderWith, ossStore } from '../support/test-stores.ts';
import { KIB, manyFiles, MIB, pathsIn, seededBytes } from '../support/trees.ts';

const home = sharedHome();

describe('keys', () => {
  test('that a folder cannot hold fail by name, and nothing is merged or written outside', async () => {
    const { a: _, ...keys } = ODD_KEYS;
    const { store } = await bucketWith({ ...keys, 'marked/': '', 'marked/f': 1, 'empty/': '' });
    const folder = folderStore();
    const site = home.copySite(store, folder);
    expect((await site.run()).code).toBe(1);
    expect(pathsIn(join(folder.root, '..')).sort()).toEqual(
      ['', 'a/', 'a/b', 'd/', 'e/', 'empty/', 'marked/', 'marked/f'].map((path) => `folder/${path}`),
    );
    for (const key of Object.keys(keys).filter((each) => each !== 'a/b'))
      expect(site.failureCauses[`data/${key}`]).toContain('cannot hold a name');
  });

  test('an empty directory comes back, and a name that is not UTF-8 fails', async () => {
    const { store } = await bucketWith();
    const site = home.copySite(folderWith({ 'a/empty/': '', 'a/file': 1, 'bad\xff': 1 }), store);
    expect((await site.run()).code).toBe(1);
    expect(Object.values(site.failureCauses)).toEqual([expect.stringContaining('not UTF-8')]);
    const back = folderStore();
    await new CopySite(store, back).expectSuccess();
    expect(pathsIn(back.root).sort()).toEqual(['a/', 'a/empty/', 'a/file']);
  });
});

describe('listings', () => {
  test.each([
    [
      'a prefix that holds nothing',
      { srcPrefix: 'nothing/' },
      /the source oss:\/\/\S+\/nothing\/ at http\S+: there is no such folder or prefix$/,
    ],
    ['a missing bucket', { srcBucket: 'missing' }, /there is no such bucket/],
    ['a wrong secret', { srcSecretKey: 'wrong' }, /the login was refused/],
  ])('%s fails the job with one message', async (_, keys, message) => {
    const { code, err } = await home.copySite((await bucketWith({ file: 1 })).store, folderStore(), keys).run();
    expect([code, err.trim().split('\n')]).toEqual([1, [expect.stringMatching(message)]]);
  });

  test('an empty page does not end the listing, and keys are decoded only if the reply says so', async () => {
    const { oss, store } = await bucketWith({ 'a+b%20': 1, 'c d': 2 });
    oss.intercept = (request, serve) =>
      isListing(request) ? oss.serve({ ...request, query: { ...request.query, 'encoding-type': undefined } }) : serve();
    injectReply(oss, isListing, 1, () => ({
      body: '<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>a+/0</NextContinuationToken></ListBucketResult>',
    }));
    await home.copySite(store, folderStore()).expectSuccess();
  });

  test('keys that are encoded without an EncodingType fail, and have not vanished', async () => {
    const { oss, store } = await bucketWith({ 'a b': 1, 'c d/e': 1, plain: 1 });
    oss.intercept = (request, serve) =>
      isListing(request)
        ? {
            body: serve()
              .body.replaceAll('%2F', '/')
              .replace(/<EncodingType>.*<.EncodingType>/, ''),
          }
        : serve();
    const site = home.copySite(store, folderStore());
    expect((await site.run()).code).toBe(1);
    expect(Object.values(site.failureCauses)).toEqual(Array(2).fill(expect.stringContaining('under an encoded name')));
  });

  test('a destination that refuses lookups is not treated as empty', async () => {
    const { oss, store } = await bucketWith({ file: 'old' });
    oss.intercept = (request, serve) => (request.method === 'HEAD' ? { status: 403 } : serve());
    const site = home.copySite(folderWith({ file: 'new' }), store, { overwriteMode: 'never' });
    expect((await site.run()).code).toBe(1);
    expect(Object.values(site.failureCauses)).toEqual([expect.stringContaining('lack the permission to look up')]);
    expect(String((await store.readFiles()).file)).toBe('old');
  });
});

describe('reading', () => {
  test('cut connections and flipped bytes cost a try; what stays broken fails, and only what is no longer listed has vanished', async () => {
    const files = {
      cut: 300 * KIB,
      flipped: 5 * MIB,
      broken: 1,
      gone: 1,
      deleted: 1,
      proxied: 1,
      frozen: 1,
      thawed: 1,
    };
    const { oss, store } = await bucketWith(files);
    for (const key of ['frozen', 'thawed'])
      store.objects.get(`data/${key}`)[0].headers['x-oss-storage-class'] = 'Archive';
    store.objects.get('data/thawed')[0].isRestored = true;
    const reads = (name) => (request) => isRead(request) && request.key === `data/${name}`;
    const flip = (reply) => ({ ...reply, body: Buffer.from(reply.body).fill(0, 9, 19) });
    const expectInjected = [
      injectReply(oss, reads('cut'), 2, (serve) => ({ ...serve(), cutAt: 1000 })),
      injectReply(oss, reads('flipped'), 1, (serve) => flip(serve())),
    ];
    injectReply(oss, reads('broken'), Infinity, () => ({ cutAt: 0 }));
    injectReply(oss, reads('gone'), Infinity, () => errorReply(404, 'NoSuchKey'));
    injectReply(oss, reads('deleted'), 1, (serve) => {
      store.objects.delete('data/deleted');
      return serve();
    });
    injectReply(oss, reads('proxied'), Infinity, () => ({ status: 404, body: '<html>' }));
    const folder = folderStore();
    const site = home.copySite(store, folder, { multipartUploadThreshold: '1m', multipartUploadPartSize: '1m' });
    await site.run();
    expectInjected.forEach((check) => check());
    expect(
      Object.entries(folder.readFiles())
        .map(([name, bytes]) => [name, bytes.equals(seededBytes(files[name], name))])
        .sort(),
    ).toEqual([
      ['cut', true],
      ['flipped', true],
      ['thawed', true],
    ]);
    expect(site.failureCauses).toEqual({
      'data/broken': expect.stringContaining('the connection was closed'),
      'data/gone': expect.stringContaining('yet no listing of the source shows that it is gone'),
      'data/proxied': expect.stringContaining('HTTP 404'),
      'data/frozen': expect.stringContaining('it is archived; set restoreArchived=true'),
    });
    expect((await site.stat()).skips).toEqual({ vanished: 1 });
    expect(oss.requests.filter(reads('frozen'))).toHaveLength(1);
  });

  test.each([true, false])(
    'an object that is replaced between its ranges is copied again (If-Match honoured: %s)',
    async (isHonoured) => {
      const { oss, store } = await bucketWith({ file: seededBytes(5 * MIB, 'old') });
      const answer = ({ headers, ...request }) =>
        oss.serve({ ...request, headers: isHonoured ? headers : { ...headers, 'if-match': undefined } });
      oss.intercept = answer;
      const expectInjected = injectReply(
        oss,
        ({ headers }) => headers.range?.startsWith(`bytes=${2 * MIB}-`),
        1,
        async (_, request) => {
          await store.put({ file: seededBytes(5 * MIB, 'new') });
          return answer(request);
        },
      );
      await home
        .copySite(store, folderStore(), { multipartUploadThreshold: '1m', multipartUploadPartSize: '1m' })
        .expectSuccess();
      expectInjected();
    },
  );

  test('a body that goes silent is abandoned, and the rest is requested again', async () => {
    const { oss, store } = await bucketWith({ file: 10 * MIB });
    injectReply(oss, isRead, 1, (serve) => ({ ...serve(), cutAt: 9 * MIB, stalls: true }));
    const site = new CopySite(store, folderStore());
    site.environment = { FERRY_TEST_RESPONSE_TIMEOUT_MS: '5000' };
    await site.expectSuccess();
    expect(oss.requests.filter(isRead).map(({ headers }) => headers.range)).toEqual(
      [0, 9 * MIB].map((start) => `bytes=${start}-${10 * MIB - 1}`),
    );
  });
});

describe('writing', () => {
  test('headers, metadata, time, class and encryption arrive on both paths, each checked by its CRC64', async () => {
    const { oss, store } = await bucketWith();
    const kept = {
      'content-type': 'text/x-odd',
      'cache-control': 'no-store',
      'x-oss-meta-spaced': 'a  b',
      'x-oss-meta-mtime': '1713037251.360123',
    };
    await store.put({ small: 10, large: MIB }, { ...kept, 'content-encoding': 'aws-chunked, gzip' });
    const copies = ossStore(oss);
    const rows = await home
      .copySite(store, copies, {
        ...IN_PARTS,
        storageClass: 'ia',
        isServerSideEncryption: true,
        auditMode: 'detailed',
      })
      .expectSuccess();
    for (const row of rows) {
      const [{ headers, crc }] = copies.objects.get(row[5]);
      expect(headers).toEqual({
        ...kept,
        'content-encoding': 'gzip',
        'x-oss-storage-class': 'IA',
        'x-oss-server-side-encryption': 'AES256',
      });
      expect([row[14], row[15]]).toEqual([`CRC64:${BigInt(crc).toString(16).padStart(16, '0')}`, 'crc64']);
    }
  });

  test('a store that gives no checksum is read back, and one that holds other bytes fails the file', async () => {
    const { oss, store } = await bucketWith();
    oss.intercept = (request, serve) => {
      if (request.method !== 'PUT') return serve();
      const stored = oss.serve({
        ...request,
        headers: { ...request.headers, 'content-md5': undefined },
        body: request.key.endsWith('bad') ? Buffer.from('BAD') : request.body,
      });
      return request.key.includes('mute') ? {} : stored;
    };
    const site = home.copySite(folderWith({ 'mute-good': 'abc', 'mute-bad': 'abc', bad: 'abc' }), store, {
      auditMode: 'detailed',
    });
    await site.run();
    expect(Object.fromEntries(site.rows().map((row) => [row[5], row[13] || row[15]]))).toEqual({
      'data/mute-good': 'read-back',
      'data/mute-bad': expect.stringContaining('reads back with another checksum'),
      'data/bad': expect.stringContaining('holds different bytes'),
    });
  });

  test.each([
    { overwriteMode: 'never' },
    { overwriteMode: 'ifNewer' },
    { isSkipExistFile: true },
    { migrateVersions: true },
  ])('with %o, an upload whose replies were all lost is not mistaken for a file that already existed', async (keys) => {
    const { oss, store } = await bucketWith({ file: 'abc' }, true);
    const expectInjected = injectReply(oss, isWrite, 3, (serve) => ({ ...serve(), cutAt: 0 }));
    const site = home.copySite(store, ossStore(oss, true), keys);
    await site.expectSuccess();
    expectInjected();
    expect((await site.stat()).files).toMatchObject({ transferred: 1, skipped: 0 });
  });

  test('an upload that could not be read back is not kept unverified by a retry', async () => {
    const { oss, store } = await bucketWith();
    oss.intercept = (request, serve) => {
      const reply = serve();
      return isWrite(request) ? {} : reply;
    };
    const expectInjected = injectReply(oss, isRead, 1, () => errorReply(403, 'AccessDenied'));
    const site = home.copySite(folderWith({ file: 'abc' }), store, { overwriteMode: 'never', auditMode: 'detailed' });
    expect((await site.run()).code).toBe(1);
    expectInjected();
    await site.must('retry', 'job');
    await site.must('wait', 'job');
    expect(site.rows().map((row) => row[13] || row[15])).toEqual([expect.stringContaining('permission'), 'read-back']);
  });

  test("an upload that never arrived gives a retry no right to replace another's object", async () => {
    const { oss, store } = await bucketWith();
    injectReply(oss, isWrite, 9, () => ({ cutAt: 0 }));
    const site = home.copySite(folderWith({ file: 'abc' }), store, { overwriteMode: 'never' });
    expect((await site.run()).code).toBe(1);
    await store.put({ file: "another's" });
    await site.must('retry', 'job');
    await site.must('wait', 'job');
    expect(String((await store.readFiles()).file)).toBe("another's");
  });

  test('503s, an error inside a 200, a lost reply and a skewed clock fail nothing', async () => {
    const { oss, store } = await bucketWith({ large: seededBytes(MIB, 'older') });
    oss.skewMs = 20 * 60_000;
    const expectInjected = [
      injectReply(
        oss,
        ({ method, key }) => method === 'PUT' && !key.includes('.ferry-'),
        60,
        () => errorReply(503, 'SlowDown'),
      ),
      injectReply(oss, isCompletion, 2, (serve) =>
        oss.requests.filter(isCompletion).length === 1
          ? { body: `\n  ${errorReply(200, 'InternalError').body}` }
          : { ...serve(), cutAt: 0 },
      ),
    ];
    const rows = await home
      .copySite(folderWith({ ...manyFiles(40, KIB), large: MIB }), store, IN_PARTS)
      .expectSuccess();
    expectInjected.forEach((check) => check());
    expect(new Set(rows.map((row) => row[11]))).toEqual(new Set(['1']));
  });

  test('a bandwidth limit applies to uploads, and a connection limit applies to all threads together', async () => {
    const { oss, store } = await bucketWith();
    const link = await stopAfterTest(Link.to(Number(oss.keys.Domain.split(':')[2])));
    const site = home.copySite(folderWith({ ...manyFiles(50, KIB, 5), large: 4 * MIB }), store, {
      destDomain: `http://${link.address}`,
      destMaxConnections: 2,
      maxBandwidth: '1m',
      taskObjectCountLimit: 5,
    });
    const running = site.expectSuccess();
    await until('the large file to be on its way', () => link.bytes > MIB);
    const sinceMs = performance.now();
    await until('more of it', () => link.bytes > 3.5 * MIB);
    expect(performance.now() - sinceMs).toBeGreaterThan(1000);
    await running;
    expect(link.mostConnections).toBeLessThanOrEqual(2);
  });
});
