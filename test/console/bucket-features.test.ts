// Tests archives, tags, classes, encryption, flat listings and copies by the server. The buckets are the mock OSS server.

import { describe, expect, test } from 'vitest';
import { bucketWith, IN_PARTS, injectReply, isRead, ODD_KEYS } from '../support/buckets.ts';
import { errorReply } from '../support/mock-oss.ts';
import { sharedHome } from '../support/shared-home.ts';
import { folderStore, folderWith, ossStore } from '../support/test-stores.ts';
import { KIB, MIB } from '../support/trees.ts';

const home = sharedHome();

const ARCHIVED = { 'x-oss-storage-class': 'ColdArchive' };
const TAGGING = '<Tagging><TagSet><Tag><Key>a&amp;b</Key><Value>1 2</Value></Tag></TagSet></Tagging>';
const newest = (store, path) => store.objects.get(`data/${path}`).at(-1);
const textsOf = (store, path) => store.objects.get(`data/${path}`).map(({ content }) => String(content));
const isCopy = ({ headers }) => 'x-oss-copy-source' in headers;

describe('archived objects', () => {
  async function sourceWithArchive() {
    const { oss, store } = await bucketWith({ plain: 1, 'later/plain': 2 });
    await store.put({ small: 3, large: 5 * MIB }, ARCHIVED);
    return { oss, store };
  }

  test('are counted by check, and fail without restoreArchived', async () => {
    const { oss, store } = await sourceWithArchive();
    const site = home.copySite(store, folderStore());
    const refused = await site.ferry('check', site.jobFile, '--json');
    expect([refused.code, JSON.parse(refused.out).archived]).toEqual([1, { files: 2, bytes: 5 * MIB + 3 }]);
    const { decisions } = JSON.parse(await site.must('survey', site.jobFile, '--json'));
    expect(decisions).toMatchObject([{ kind: 'archived', files: 2 }]);
    expect(await site.must('check', site.jobFile, '--set', 'restoreArchived=true')).toContain(
      'restored first: 2 files',
    );
    expect((await site.run()).code).toBe(1);
    const cause = expect.stringContaining('restoreArchived=true');
    expect(site.failureCauses).toEqual({ 'data/small': cause, 'data/large': cause });
    expect(oss.requests.filter(({ query }) => 'restore' in query)).toEqual([]);
  });

  test('do not escape the overwrite policy while they wait', async () => {
    const { oss, store } = await bucketWith();
    await store.put({ file: 'old' }, ARCHIVED);
    const destination = ossStore(oss);
    const site = home.copySite(store, destination, { restoreArchived: true, overwriteMode: 'ifNewer' });
    await site.must('submit', site.jobFile);
    await site.untilRun(({ warnings }) => warnings.length > 0);
    await destination.put({ file: 'newer' }, { 'x-oss-meta-mtime': '4000000000' });
    newest(store, 'file').isRestored = true;
    await site.ferry('wait', 'job');
    expect(textsOf(destination, 'file')).toEqual(['newer']);
  });

  test('are not asked for again if the restore ends just after a read has failed', async () => {
    const { oss, store } = await bucketWith();
    await store.put({ file: 'text' }, ARCHIVED);
    const file = newest(store, 'file');
    const isLaterRead = (request) => isRead(request) && file.restoreRequest !== undefined;
    const expectInjected = injectReply(oss, isLaterRead, 1, () => {
      file.isRestored = true;
      return errorReply(403, 'InvalidObjectState');
    });
    await home.copySite(store, folderStore(), { restoreArchived: true }).expectSuccess();
    expectInjected();
    expect(oss.requests.filter(({ query }) => 'restore' in query)).toHaveLength(1);
  });

  test.each(['a folder', 'a bucket'])(
    'are asked for once, hold up no other file, and are copied to %s',
    async (kind) => {
      const { oss, store } = await sourceWithArchive();
      const destination = kind === 'a folder' ? folderStore() : ossStore(oss);
      const keys = { restoreArchived: true, restoreTier: 'bulk', restoreDays: 3, taskObjectCountLimit: 2 };
      const site = home.copySite(store, destination, keys);
      await site.must('submit', site.jobFile);
      const isAskedFor = (path) => newest(store, path).restoreRequest !== undefined;
      await site.untilRun(
        ({ files, warnings }) => files.transferred === 2 && warnings.length > 0 && ['small', 'large'].every(isAskedFor),
      );
      newest(store, 'small').isRestored = true;
      await site.untilRun(({ files }) => files.transferred === 3);
      expect(await site.stat()).toMatchObject({ state: 'running', files: { failed: 0 } });
      newest(store, 'large').isRestored = true;
      await site.must('wait', 'job');
      expect(await site.expectSame()).toHaveLength(4);
      expect(oss.requests.filter(({ query }) => 'restore' in query)).toHaveLength(2);
      expect(newest(store, 'large').restoreRequest).toContain('<Days>3</Days><JobParameters><Tier>Bulk</Tier>');
    },
  );
});

describe('an old version', () => {
  async function threeVersions(keys) {
    const { oss, store } = await bucketWith({}, true);
    for (const content of ['one', 'two', 'three']) await store.put({ file: content });
    const destination = ossStore(oss, true);
    const site = home.copySite(store, destination, { migrateVersions: true, ...keys });
    return { oss, destination, site, versions: store.objects.get('data/file') };
  }

  test.each([true, false])(
    'that expires in mid-copy is named, and the later one arrives (by the server: %s)',
    async (serverSideCopy) => {
      const { oss, destination, site, versions } = await threeVersions({ serverSideCopy });
      const { id } = versions[1];
      injectReply(
        oss,
        ({ query }) => query.versionId === id,
        1,
        (serve) => versions.splice(1, 1) && serve(),
      );
      await site.expectSuccess();
      expect(textsOf(destination, 'file')).toEqual(['one', 'three']);
      expect((await site.stat()).notKept).toEqual({ versions: 1 });
      expect((await site.reportRows('total_list'))[0][0]).toContain(`version ${id} expired`);
    },
  );

  test('that is archived fails its key until it is copied, and the later one arrives', async () => {
    const { destination, site, versions } = await threeVersions();
    Object.assign(versions[1].headers, ARCHIVED);
    const retry = () => site.must('retry', 'job').then(() => site.ferry('wait', 'job'));
    for (const result of [await site.run(), await retry()]) expect(result.code).toBe(1);
    expect(site.failureCauses['data/file']).toContain(`not the archived version ${versions[1].id}`);
    expect(textsOf(destination, 'file')).toEqual(['one', 'three']);
    versions[1].isRestored = true;
    expect((await retry()).code).toBe(0);
    expect(textsOf(destination, 'file')).toEqual(['one', 'three', 'two', 'three']);
  });
});

describe('tags', () => {
  async function tagged() {
    const { oss, store } = await bucketWith({ tagged: 1, plain: 2 });
    newest(store, 'tagged').tagging = TAGGING;
    return { oss, store };
  }

  test.each([{}, { serverSideCopy: false }])('arrive by default, with %j', async (keys) => {
    const { oss, store } = await tagged();
    const destination = ossStore(oss);
    const site = home.copySite(store, destination, keys);
    await site.expectSuccess();
    expect([newest(destination, 'tagged').tagging, (await site.stat()).notKept]).toEqual([TAGGING, {}]);
    expect(oss.requests.filter(({ key, query }) => key === 'data/plain' && 'tagging' in query)).toEqual([]);
  });

  test.each([
    [{}, 0, { tags: 1 }],
    [{ preserve: 'tags' }, 1, {}],
    [{ preserve: 'none' }, 0, {}],
  ])('that the destination refuses, with %j, give exit code %d and notKept %j', async (keys, code, notKept) => {
    const { oss, store } = await tagged();
    injectReply(
      oss,
      ({ method, query }) => method === 'PUT' && 'tagging' in query,
      Infinity,
      () => errorReply(403, 'AccessDenied'),
    );
    const site = home.copySite(store, ossStore(oss), keys);
    expect([(await site.run()).code, (await site.stat()).notKept]).toEqual([code, notKept]);
  });

  test('are not sent to a store that would take them for the content', async () => {
    const { store } = await tagged();
    const { oss, store: destination } = await bucketWith({});
    const isAboutTags = ({ query }) => 'tagging' in query;
    injectReply(oss, isAboutTags, Infinity, () => ({ status: 200, headers: { etag: '"1"' }, body: 'x' }));
    const site = home.copySite(store, destination);
    await site.expectSuccess();
    expect((await site.stat()).notKept).toEqual({ tags: 1 });
    expect(oss.requests.filter(isAboutTags).map(({ method }) => method)).toEqual(['GET']);
  });

  test('are counted as not kept in a folder', async () => {
    const site = home.copySite((await tagged()).store, folderStore());
    await site.expectSuccess();
    expect((await site.stat()).notKept).toEqual({ tags: 1 });
  });
});

describe('encryption', () => {
  test.each([
    [undefined, { isServerSideEncryption: true }, ['AES256', undefined]],
    ['KMS', { isServerSideEncryption: true }, [undefined, undefined]],
    ['AES256', { destKmsKeyId: 'key-1' }, ['KMS', 'key-1']],
  ])('in a bucket whose default is %s, with %j, asks for %j for every object', async (encryption, keys, wanted) => {
    const { oss, store } = await bucketWith();
    oss.buckets.get(store.keys.Bucket).encryption = encryption;
    oss.intercept = (request, serve) => {
      const reply = serve();
      const echo = 'uploads' in request.query ? request.headers['x-oss-server-side-encryption'] : undefined;
      return { ...reply, headers: { ...reply.headers, ...(echo && { 'x-oss-server-side-encryption': echo }) } };
    };
    const files = folderWith({ small: 1, large: 300 * KIB, 'empty/': '' });
    expect(
      (await home.copySite(files, store, { ...IN_PARTS, manifest: true, reportPush: true, ...keys }).run()).code,
    ).toBe(0);
    const asked = [...store.objects.values()].map(([{ headers }]) =>
      ['', '-key-id'].map((end) => headers[`x-oss-server-side-encryption${end}`]),
    );
    expect(asked.length).toBeGreaterThan(4);
    expect(asked).toEqual(asked.map(() => wanted));
  });

  test('is learnt from an upload if the settings may not be read', async () => {
    const { oss, store } = await bucketWith();
    oss.intercept = ({ query }, serve) => {
      if ('encryption' in query) return errorReply(403, 'AccessDenied');
      return 'uploads' in query ? { ...serve(), headers: { 'x-oss-server-side-encryption': 'KMS' } } : serve();
    };
    await home.copySite(folderWith({ file: 1 }), store, { isServerSideEncryption: true }).expectSuccess();
    expect([newest(store, 'file').headers['x-oss-server-side-encryption'], store.uploads()]).toEqual([undefined, 0]);
  });

  test('is AES256 in a bucket that hides its settings, and refuses any other upload', async () => {
    const { oss, store } = await bucketWith();
    oss.intercept = ({ query, headers }, serve) => {
      const isPlainUpload = 'uploads' in query && !('prefix' in query) && !headers['x-oss-server-side-encryption'];
      return 'encryption' in query || isPlainUpload ? errorReply(403, 'AccessDenied') : serve();
    };
    await home.copySite(folderWith({ file: 1 }), store, { isServerSideEncryption: true }).expectSuccess();
    expect(newest(store, 'file').headers['x-oss-server-side-encryption']).toBe('AES256');
  });

  test('with a key that the store ignores fails the job before any copy', async () => {
    const { store } = await bucketWith();
    const { code, out, err } = await home.copySite(folderWith({ file: 1 }), store, { destKmsKeyId: 'key-1' }).run();
    expect([code, store.objects.size]).toEqual([1, 0]);
    expect(out + err).toContain('does not confirm that it encrypts');
  });
});

describe('a copy by the server', () => {
  test('reads no content, and keeps the time, the headers and with storageClass=keep the class', async () => {
    const { oss, store } = await bucketWith(Object.fromEntries(Object.entries(ODD_KEYS).concat([['empty', 0]])));
    await store.put(
      { cool: 5 },
      { 'x-oss-storage-class': 'IA', 'x-oss-meta-owner': 'me', 'cache-control': 'no-store' },
    );
    const destination = ossStore(oss);
    const site = home.copySite(store, destination, { storageClass: 'keep', auditMode: 'detailed' });
    await site.expectSuccess();
    expect(oss.requests.filter(isRead)).toEqual([]);
    expect((await site.stat()).verifications).toEqual({ crc64: 11 });
    const { headers, at } = newest(store, 'cool');
    expect(newest(destination, 'cool').headers).toMatchObject({ ...headers, 'x-oss-meta-mtime': String(at / 1000) });
  });

  test.each([
    ['is refused', () => errorReply(403, 'AccessDenied')],
    ['keeps failing', () => errorReply(500, 'InternalError')],
    [
      'holds other bytes',
      (_, { bucket, key }, oss) => ({
        headers: { 'x-oss-hash-crc64ecma': oss.put(bucket, key, Buffer.from('bad')).crc },
      }),
    ],
  ])('that %s gives way to an upload', async (_, reply) => {
    const { oss, store } = await bucketWith({ file: 'own' });
    injectReply(oss, isCopy, Infinity, (serve, request) => reply(serve, request, oss));
    await home.copySite(store, ossStore(oss)).expectSuccess();
    expect(oss.requests.some(isCopy)).toBe(true);
  });

  test('is not tried for a symlink, which would still lead into the source', async () => {
    const { oss, store } = await bucketWith({ link: 1 });
    oss.intercept = ({ bucket }, serve) => {
      const reply = serve();
      const isSource = bucket === store.keys.Bucket;
      return isSource ? { ...reply, headers: { ...reply.headers, 'x-oss-object-type': 'Symlink' } } : reply;
    };
    await home.copySite(store, ossStore(oss)).expectSuccess();
    expect(oss.requests.some(isCopy)).toBe(false);
  });

  test('is not tried between two logins', async () => {
    const { oss, store } = await bucketWith({ file: 1 });
    oss.sessions.set('other', { secret: 'hush' });
    await home.copySite(store, ossStore(oss), { destAccessKey: 'other', destSecretKey: 'hush' }).expectSuccess();
    expect(oss.requests.some(isCopy)).toBe(false);
  });
});

test('2,000 small prefixes are scanned, written and checked with few listings', async () => {
  const paths = Array.from({ length: 2000 }, (_, index) => `user-${(index * 7919) % 10_007}/photos/1.jpg`);
  const { oss, store } = await bucketWith(Object.fromEntries(paths.map((path) => [path, 'x'])));
  const site = home.copySite(store, ossStore(oss));
  await site.expectSuccess();
  expect(await site.stat()).toMatchObject({ verdict: 'identical', files: { transferred: 2000 } });
  // A request for each directory would make 16,000.
  expect(oss.requests.filter(({ query }) => 'list-type' in query).length).toBeLessThan(600);
});

describe('a store', () => {
  const withoutMetadata = (pattern) => (request, serve) => {
    const reply = serve();
    return {
      ...reply,
      headers: Object.fromEntries(Object.entries(reply.headers ?? {}).filter(([name]) => !pattern.test(name))),
    };
  };

  test('that drops metadata is found by the probe, and auditMode=simple counts what is lost', async () => {
    const { oss, store } = await bucketWith();
    oss.intercept = withoutMetadata(/-meta-/);
    const source = folderWith({ file: 1 });
    const site = home.copySite(source, store);
    const { code, out, err } = await site.run();
    expect([code, store.objects.size]).toEqual([1, 0]);
    expect(out + err).toContain('drops the metadata');
    await site.must('clean', 'job');
    await site.expectSuccess('auditMode=simple');
    expect((await site.stat()).notKept).toMatchObject({ times: 1, mode: 1 });
  });

  test('that drops one header fails the small objects that have it', async () => {
    const { oss, store } = await bucketWith({ plain: 1 });
    await store.put({ special: 2 }, { 'x-oss-meta-special': 'yes' });
    const other = await bucketWith();
    other.oss.intercept = withoutMetadata(/special/);
    const site = home.copySite(store, other.store);
    expect([(await site.run()).code, oss.requests.some(isCopy)]).toEqual([1, false]);
    expect(site.failureCauses).toEqual({ 'data/special': expect.stringContaining('another meta-special') });
  });

  test('that forces downloads has that header neither copied nor compared', async () => {
    const [from, to] = [await bucketWith({ 'page.html': 300 * KIB }), await bucketWith()];
    await from.store.put({ 'own.pdf': 300 * KIB }, { 'content-disposition': 'inline' });
    const forceDownload = (isWanted) => (request, serve) => {
      const reply = serve();
      const forced = isWanted(request) && { 'content-disposition': 'attachment', 'x-oss-force-download': 'true' };
      return { ...reply, headers: { ...reply.headers, ...forced } };
    };
    from.oss.intercept = forceDownload(({ key }) => key.endsWith('.html'));
    to.oss.intercept = forceDownload(() => true);
    await home.copySite(from.store, to.store, IN_PARTS).expectSuccess();
    expect(['page.html', 'own.pdf'].map((path) => newest(to.store, path).headers['content-disposition'])).toEqual([
      undefined,
      'inline',
    ]);
  });

  test('that refuses the signature of one object fails only that', async () => {
    const { oss, store } = await bucketWith();
    injectReply(
      oss,
      ({ key }) => key === 'data/odd',
      Infinity,
      () => errorReply(403, 'SignatureDoesNotMatch'),
    );
    const site = home.copySite(folderWith({ odd: 1, plain: 2 }), store);
    expect((await site.run()).code).toBe(1);
    expect([Object.keys(site.failureCauses).length, [...store.objects.keys()]]).toEqual([1, ['data/plain']]);
  });

  test.each([
    [400, 'ThrottlingException'],
    [409, 'OperationAborted'],
  ])('that answers %d %s is asked again', async (status, code) => {
    const { oss, store } = await bucketWith();
    const expectAllSent = injectReply(
      oss,
      ({ key }) => key === 'data/file',
      4,
      () => errorReply(status, code),
    );
    await home.copySite(folderWith({ file: 1 }), store).expectSuccess();
    expectAllSent();
  });

  test('that cuts the first requests of a new job does not fail it', async () => {
    const { oss, store } = await bucketWith({ file: 1 });
    const expectAllSent = injectReply(
      oss,
      () => true,
      4,
      () => ({ cutAt: 0 }),
    );
    await home.copySite(store, folderStore()).expectSuccess();
    expectAllSent();
  });

  test('whose checksums are not of the content is named, and TrustChecksums=false gets past it', async () => {
    const { store } = await bucketWith({ file: 1 });
    newest(store, 'file').crc = '1';
    const site = home.copySite(store, folderStore());
    expect((await site.run()).code).toBe(1);
    expect(site.failureCauses['data/file']).toContain('srcTrustChecksums=false');
    await site.must('update', 'job', '--set', 'srcTrustChecksums=false');
    await site.must('retry', 'job');
    await site.must('wait', 'job');
    await site.expectSame();
  });
});
