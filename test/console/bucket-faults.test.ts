// What a bucket may do wrong, and what is odd about its keys. The stand-in can be told to do any of it.

import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Link } from '../../scripts/lab/link.ts';
import { bucketWith, IN_PARTS, isCompletion, isListing, isRead, isWrite, ODD_KEYS, spoil } from '../support/buckets.ts';
import { Copying } from '../support/copying.ts';
import { folderEnd, folderWith, forThisTest, ossEnd } from '../support/ends.ts';
import { refusal } from '../support/oss.ts';
import { sharedHome } from '../support/shared-home.ts';
import { until } from '../support/site.ts';
import { KIB, manyFiles, MIB, noise, pathsIn } from '../support/trees.ts';

const home = sharedHome();

describe('keys', () => {
  test('in a folder they fail by name, and nothing is merged or written outside', async () => {
    const { a: _, ...keys } = ODD_KEYS;
    const { end } = await bucketWith({ ...keys, 'marked/': '', 'marked/f': 1, 'empty/': '' });
    const folder = folderEnd();
    const site = home.copying(end, folder);
    expect((await site.run()).code).toBe(1);
    expect(pathsIn(join(folder.root, '..')).sort()).toEqual(
      ['', 'a/', 'a/b', 'd/', 'e/', 'empty/', 'marked/', 'marked/f'].map((path) => `folder/${path}`),
    );
    for (const key of Object.keys(keys).filter((each) => each !== 'a/b'))
      expect(site.causes[`data/${key}`]).toContain('cannot hold a name');
  });

  test('an empty directory comes back, and a name that is not UTF-8 fails', async () => {
    const { end } = await bucketWith();
    const site = home.copying(folderWith({ 'a/empty/': '', 'a/file': 1, 'bad\xff': 1 }), end);
    expect((await site.run()).code).toBe(1);
    expect(Object.values(site.causes)).toEqual([expect.stringContaining('not UTF-8')]);
    const back = folderEnd();
    await new Copying(end, back).succeeds();
    expect(pathsIn(back.root).sort()).toEqual(['a/', 'a/empty/', 'a/file']);
  });
});

describe('listings', () => {
  test.each([
    ['a prefix that holds nothing', { srcPrefix: 'nothing/' }, /no such folder or prefix; check srcPrefix/],
    ['a missing bucket', { srcBucket: 'missing' }, /there is no such bucket/],
    ['a wrong secret', { srcSecretKey: 'wrong' }, /the login was refused/],
  ])('%s fails the job with one message', async (_, keys, message) => {
    const { code, err } = await home.copying((await bucketWith({ file: 1 })).end, folderEnd(), keys).run();
    expect([code, err.trim().split('\n')]).toEqual([1, [expect.stringMatching(message)]]);
  });

  test('an empty page is passed, and keys are decoded only if the reply says so', async () => {
    const { oss, end } = await bucketWith({ 'a+b%20': 1, 'c d': 2 });
    oss.intercept = (request, serve) =>
      isListing(request) ? oss.serve({ ...request, query: { ...request.query, 'encoding-type': undefined } }) : serve();
    spoil(oss, isListing, 1, () => ({
      body: '<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>a+/0</NextContinuationToken></ListBucketResult>',
    }));
    await home.copying(end, folderEnd()).succeeds();
  });

  test('keys that are encoded without a word fail, and have not vanished', async () => {
    const { oss, end } = await bucketWith({ 'a b': 1, 'c d/e': 1, plain: 1 });
    oss.intercept = (request, serve) =>
      isListing(request)
        ? {
            body: serve()
              .body.replaceAll('%2F', '/')
              .replace(/<EncodingType>.*<.EncodingType>/, ''),
          }
        : serve();
    const site = home.copying(end, folderEnd());
    expect((await site.run()).code).toBe(1);
    expect(Object.values(site.causes)).toEqual(Array(2).fill(expect.stringContaining('under an encoded name')));
  });

  test('a destination that may not be looked at is not taken for empty', async () => {
    const { oss, end } = await bucketWith({ file: 'old' });
    oss.intercept = (request, serve) => (request.method === 'HEAD' ? { status: 403 } : serve());
    const site = home.copying(folderWith({ file: 'new' }), end, { overwriteMode: 'never' });
    expect((await site.run()).code).toBe(1);
    expect(Object.values(site.causes)).toEqual([expect.stringContaining('lack the permission to look up')]);
    expect(String((await end.held()).file)).toBe('old');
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
    const { oss, end } = await bucketWith(files);
    for (const key of ['frozen', 'thawed'])
      end.objects.get(`data/${key}`)[0].headers['x-oss-storage-class'] = 'Archive';
    end.objects.get('data/thawed')[0].isRestored = true;
    const reads = (name) => (request) => isRead(request) && request.key === `data/${name}`;
    const flip = (reply) => ({ ...reply, body: Buffer.from(reply.body).fill(0, 9, 19) });
    const met = [
      spoil(oss, reads('cut'), 2, (serve) => ({ ...serve(), cutAt: 1000 })),
      spoil(oss, reads('flipped'), 1, (serve) => flip(serve())),
    ];
    spoil(oss, reads('broken'), Infinity, () => ({ cutAt: 0 }));
    spoil(oss, reads('gone'), Infinity, () => refusal(404, 'NoSuchKey'));
    spoil(oss, reads('deleted'), 1, (serve) => {
      end.objects.delete('data/deleted');
      return serve();
    });
    spoil(oss, reads('proxied'), Infinity, () => ({ status: 404, body: '<html>' }));
    const folder = folderEnd();
    const site = home.copying(end, folder, { multipartUploadThreshold: '1m', multipartUploadPartSize: '1m' });
    await site.run();
    met.forEach((check) => check());
    expect(
      Object.entries(folder.held())
        .map(([name, bytes]) => [name, bytes.equals(noise(files[name], name))])
        .sort(),
    ).toEqual([
      ['cut', true],
      ['flipped', true],
      ['thawed', true],
    ]);
    expect(site.causes).toEqual({
      'data/broken': expect.stringContaining('the connection was closed'),
      'data/gone': expect.stringContaining('yet no listing of the source shows that it is gone'),
      'data/proxied': expect.stringContaining('HTTP 404'),
      'data/frozen': expect.stringContaining('it is archived; restore it'),
    });
    expect((await site.stat()).skips).toEqual({ vanished: 1 });
    expect(oss.requests.filter(reads('frozen'))).toHaveLength(1);
  });

  test.each([true, false])(
    'an object that is replaced between its ranges is copied again (If-Match honoured: %s)',
    async (isHonoured) => {
      const { oss, end } = await bucketWith({ file: noise(5 * MIB, 'old') });
      const answer = ({ headers, ...request }) =>
        oss.serve({ ...request, headers: isHonoured ? headers : { ...headers, 'if-match': undefined } });
      oss.intercept = answer;
      const met = spoil(
        oss,
        ({ headers }) => headers.range?.startsWith(`bytes=${2 * MIB}-`),
        1,
        async (_, request) => {
          await end.put({ file: noise(5 * MIB, 'new') });
          return answer(request);
        },
      );
      await home
        .copying(end, folderEnd(), { multipartUploadThreshold: '1m', multipartUploadPartSize: '1m' })
        .succeeds();
      met();
    },
  );

  test('a body that goes silent is given up, and the rest is asked for', async () => {
    const { oss, end } = await bucketWith({ file: 10 * MIB });
    spoil(oss, isRead, 1, (serve) => ({ ...serve(), cutAt: 9 * MIB, stalls: true }));
    const site = new Copying(end, folderEnd());
    site.environment = { FERRY_TEST_RESPONSE_TIMEOUT_MS: '5000' };
    await site.succeeds();
    expect(oss.requests.filter(isRead).map(({ headers }) => headers.range)).toEqual(
      [0, 9 * MIB].map((start) => `bytes=${start}-${10 * MIB - 1}`),
    );
  });
});

describe('writing', () => {
  test('headers, metadata, time, class and encryption arrive on both paths, each checked by its CRC64', async () => {
    const { oss, end } = await bucketWith();
    const kept = {
      'content-type': 'text/x-odd',
      'cache-control': 'no-store',
      'x-oss-meta-spaced': 'a  b',
      'x-oss-meta-mtime': '1713037251.360123',
    };
    await end.put({ small: 10, large: MIB }, { ...kept, 'content-encoding': 'aws-chunked, gzip' });
    const copies = ossEnd(oss);
    const rows = await home
      .copying(end, copies, {
        ...IN_PARTS,
        storageClass: 'ia',
        isServerSideEncryption: true,
        auditMode: 'detailed',
      })
      .succeeds();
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
    const { oss, end } = await bucketWith();
    oss.intercept = (request, serve) => {
      if (request.method !== 'PUT') return serve();
      const stored = oss.serve({
        ...request,
        headers: { ...request.headers, 'content-md5': undefined },
        body: request.key.endsWith('bad') ? Buffer.from('BAD') : request.body,
      });
      return request.key.includes('mute') ? {} : stored;
    };
    const site = home.copying(folderWith({ 'mute-good': 'abc', 'mute-bad': 'abc', bad: 'abc' }), end, {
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
  ])('with %o, an upload whose replies were all lost does not pass for a file that was there', async (keys) => {
    const { oss, end } = await bucketWith({ file: 'abc' }, true);
    const met = spoil(oss, isWrite, 3, (serve) => ({ ...serve(), cutAt: 0 }));
    const site = home.copying(end, ossEnd(oss, true), keys);
    await site.succeeds();
    met();
    expect((await site.stat()).files).toMatchObject({ transferred: 1, skipped: 0 });
  });

  test('an upload that could not be read back is not kept unverified by a retry', async () => {
    const { oss, end } = await bucketWith();
    oss.intercept = (request, serve) => {
      const reply = serve();
      return isWrite(request) ? {} : reply;
    };
    const met = spoil(oss, isRead, 1, () => refusal(403, 'AccessDenied'));
    const site = home.copying(folderWith({ file: 'abc' }), end, { overwriteMode: 'never', auditMode: 'detailed' });
    expect((await site.run()).code).toBe(1);
    met();
    await site.must('retry', 'job');
    await site.must('wait', 'job');
    expect(site.rows().map((row) => row[13] || row[15])).toEqual([expect.stringContaining('permission'), 'read-back']);
  });

  test("an upload that never arrived gives a retry no right to replace another's object", async () => {
    const { oss, end } = await bucketWith();
    spoil(oss, isWrite, 9, () => ({ cutAt: 0 }));
    const site = home.copying(folderWith({ file: 'abc' }), end, { overwriteMode: 'never' });
    expect((await site.run()).code).toBe(1);
    await end.put({ file: "another's" });
    await site.must('retry', 'job');
    await site.must('wait', 'job');
    expect(String((await end.held()).file)).toBe("another's");
  });

  test('503s, an error inside a 200, a lost reply and a skewed clock fail nothing', async () => {
    const { oss, end } = await bucketWith({ large: noise(MIB, 'older') });
    oss.skewMs = 20 * 60_000;
    const met = [
      spoil(
        oss,
        ({ method }) => method === 'PUT',
        60,
        () => refusal(503, 'SlowDown'),
      ),
      spoil(oss, isCompletion, 2, (serve) =>
        oss.requests.filter(isCompletion).length === 1
          ? { body: `\n  ${refusal(200, 'InternalError').body}` }
          : { ...serve(), cutAt: 0 },
      ),
    ];
    const rows = await home.copying(folderWith({ ...manyFiles(40, KIB), large: MIB }), end, IN_PARTS).succeeds();
    met.forEach((check) => check());
    expect(new Set(rows.map((row) => row[11]))).toEqual(new Set(['1']));
  });

  test('a limit holds on the way up, and a cap on connections holds over all threads', async () => {
    const { oss, end } = await bucketWith();
    const link = await forThisTest(Link.to(Number(oss.keys.Domain.split(':')[2])));
    const site = home.copying(folderWith({ ...manyFiles(50, KIB, 5), large: 4 * MIB }), end, {
      destDomain: `http://${link.address}`,
      destMaxConnections: 2,
      maxBandwidth: '1m',
      taskObjectCountLimit: 5,
    });
    const running = site.succeeds();
    await until('the large file to be on its way', () => link.bytes > MIB);
    const sinceMs = performance.now();
    await until('more of it', () => link.bytes > 3.5 * MIB);
    expect(performance.now() - sinceMs).toBeGreaterThan(1000);
    await running;
    expect(link.mostConnections).toBeLessThanOrEqual(2);
  });
});
