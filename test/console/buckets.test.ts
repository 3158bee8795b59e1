// Tests what the ledger remembers about a job with a bucket, across retries, crashes and runs. The bucket is the mock
// OSS server.

import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { bucketWith, IN_PARTS, injectReply, isListing, isPart, isWrite, ODD_KEYS } from '../support/buckets.ts';
import { CopySite } from '../support/copy-site.ts';
import { ledgerBreakpoint } from '../support/ledger-breakpoint.ts';
import { errorReply } from '../support/mock-oss.ts';
import { sharedHome } from '../support/shared-home.ts';
import { until } from '../support/site.ts';
import { folderStore, folderWith, ossStore } from '../support/test-stores.ts';
import { KIB, manyFiles, MIB, seededBytes } from '../support/trees.ts';

const home = sharedHome();

describe('keys', () => {
  test('that are unusual are copied exactly between buckets, also in a catch-up run and its report', async () => {
    const { oss, store } = await bucketWith(ODD_KEYS);
    oss.pageKeys = 2;
    const site = home.copySite(store, ossStore(oss), { isIncremental: true });
    await site.expectSuccess();
    await store.put({ '/a': 'new' });
    expect((await site.expectSuccess()).slice(9).map((row) => row[4])).toEqual(['data//a']);
    const summary = fs.readFileSync(join((await site.must('report', 'job', '--full')).trim(), 'summary.json'), 'utf8');
    expect(JSON.parse(summary).files).toMatchObject({ total: 9, transferred: 9 });
    expect(summary).not.toContain(oss.secret);
  });
});

describe('listings', () => {
  test.each([
    ['an error', () => ({ status: 504, body: '<html>Gateway</html>' }), 'HTTP 504'],
    ['a page that is no listing', () => ({ body: '<html>Log in</html>' }), 'not a listing'],
    [
      'no token',
      (serve) => ({ body: serve().body.replace(/<NextContinuationToken>.*<\/NextContinuationToken>/, '') }),
      'no progress',
    ],
  ])('%s on the second page fails the job, and retry goes on from there', async (_, reply, cause) => {
    const { oss, store } = await bucketWith(manyFiles(7, 1));
    oss.pageKeys = 2;
    oss.intercept = (request, serve) => ('continuation-token' in request.query ? reply(serve) : serve());
    const site = home.copySite(store, folderStore());
    expect((await site.run()).code).toBe(1);
    expect(site.failureCauses).toEqual({ 'data/d0': expect.stringContaining(cause) });
    oss.intercept = (_request, serve) => serve();
    await site.must('retry', 'job');
    await site.must('wait', 'job');
    expect(await site.expectSame()).toHaveLength(8);
  });
});

describe('writing', () => {
  test.each([
    [{ isSkipExistFile: true }, ['retry', 'job']],
    [{ overwriteMode: 'never' }, ['retry', 'job', '--as', 'child']],
    [{ overwriteMode: 'ifNewer', isIncremental: true }, ['trigger', 'job']],
    [{ migrateVersions: true }, ['retry', 'job']],
  ])('with %o, an object that failed verification is not kept, by another attempt or by %s', async (keys, command) => {
    const { oss, store } = await bucketWith({ file: 'abc' }, true);
    const copies = ossStore(oss, true);
    injectReply(oss, isWrite, 3, (_, { headers, ...request }) =>
      oss.serve({ ...request, headers: { ...headers, 'content-md5': undefined }, body: Buffer.from('BAD') }),
    );
    const site = home.copySite(store, copies, { serverSideCopy: false, ...keys });
    expect((await site.run()).code).toBe(1);
    await site.must(...command);
    await site.must('wait', command.at(-1));
    expect(String((await copies.readFiles()).file)).toBe('abc');
  });

  test('a token that expires interrupts the job, which goes on with its parts once the profile has a new one', async () => {
    const { oss, store } = await bucketWith();
    const site = new CopySite(
      folderWith({ large: 2 * MIB }),
      { ...store, keys: { ...store.keys, AccessKey: undefined, SecretKey: undefined } },
      {
        ...IN_PARTS,
        uploadThreadNumPerLargeFile: 1,
        destCredentialsFile: 'login.ini',
        destProfile: 'my.team',
      },
    );
    const renew = (token) =>
      fs.writeFileSync(
        join(site.root, 'login.ini'),
        `\ufeff[my.team]\r\naccess_key_id = id\r\naccess_key_secret = ${oss.secret}\r\nsts_token = ${token}\r\n`,
      );
    renew((oss.token = 'first-token'));
    injectReply(
      oss,
      ({ query }) => query.partNumber === '19',
      1,
      (serve) => {
        oss.token = 'second-token';
        return serve();
      },
    );
    const running = site.expectSuccess();
    expect((await site.untilRun((run) => run.copyOutage)).copyOutage).toContain('the login was refused');
    renew(oss.token);
    await running;
    expect(oss.requests.filter(isPart)).toHaveLength(22);
    for (const log of fs.readdirSync(join(site.workdir, 'logs')))
      expect(site.log(log).join()).not.toMatch(/-token|stand-in-secret/);
  });

  describe('a large file that is stopped at its ninetieth part of a hundred', () => {
    async function pausedUpload() {
      const { oss, store } = await bucketWith();
      const site = new CopySite(folderWith({ large: 10_000 * KIB }), store, {
        ...IN_PARTS,
        uploadThreadNumPerLargeFile: 1,
      });
      site.setSystemKeys({ workerRecordMd5: true });
      oss.pageKeys = 40;
      const isStalledPart = ({ query }) => query.partNumber === '91';
      injectReply(oss, isStalledPart, 1, () => new Promise(() => {}));
      await site.must('start');
      await site.must('submit', site.jobFile);
      await until('the upload to get there', () => oss.requests.some(isStalledPart));
      await site.must('pause', 'job');
      return { oss, store, site, resumeAndWait: () => site.must('resume', 'job').then(() => site.must('wait', 'job')) };
    }

    test('sends the last ten after a crash, and its MD5 is whole', async () => {
      const { oss, site, resumeAndWait } = await pausedUpload();
      await site.kill('master', 'worker', 'tracker');
      oss.requests.length = 0;
      await site.must('start');
      await resumeAndWait();
      const [row] = await site.expectSame();
      expect(oss.requests.filter(isPart)).toHaveLength(10);
      expect(row[14]).toBe(
        `MD5:${createHash('md5')
          .update(seededBytes(10_000 * KIB, 'large'))
          .digest('hex')}`,
      );
    });

    test('starts afresh if the store has lost the upload', async () => {
      const { oss, store, site, resumeAndWait } = await pausedUpload();
      oss.buckets.get(store.keys.Bucket).uploads.clear();
      await resumeAndWait();
      await site.expectSame();
    });

    test('leaves no upload behind when it is cleaned', async () => {
      const { store, site } = await pausedUpload();
      expect(store.uploads()).toBe(1);
      await site.must('clean', 'job');
      expect([store.uploads(), await store.readFiles()]).toEqual([0, {}]);
    });
  });

  test('an upload whose id a crash kept from the ledger is found and aborted', async () => {
    const { oss, store } = await bucketWith();
    const site = new CopySite(folderWith({ large: MIB }), store, IN_PARTS);
    injectReply(
      oss,
      ({ query, key }) => 'uploads' in query && key === 'data/large',
      1,
      (serve) => {
        serve();
        return new Promise(() => {});
      },
    );
    await site.must('start');
    await site.must('submit', site.jobFile);
    await until(
      'the upload to begin',
      () => oss.requests.some(({ key }) => key === 'data/large') && store.uploads() === 1,
    );
    await site.kill('worker');
    await site.expectSuccess();
    expect(store.uploads()).toBe(0);
  });

  test('a crash after the upload does not turn it into a file that already existed', async () => {
    const { store } = await bucketWith({ old: 'kept' });
    const site = new CopySite(folderWith({ old: 'kept', new: 1 }), store, { overwriteMode: 'never' });
    const breakpoint = await ledgerBreakpoint(
      site,
      'before insert on outcomes when (select count(*) from intents) > 0',
    );
    await site.must('start');
    await site.must('submit', site.jobFile);
    await breakpoint.untilHit();
    await site.kill('worker');
    breakpoint.remove();
    await site.expectSuccess();
    expect(await site.stat()).toMatchObject({ files: { transferred: 1 }, skips: { exists: 1 } });
  });
});

test('versions go oldest first, each once, with a delete marker where the source has one', async () => {
  const { oss, store } = await bucketWith({}, true);
  const copies = ossStore(oss, true);
  oss.pageKeys = 2;
  for (const text of ['one', 'two', 'three']) await store.put({ file: text, 'file.more': text, 'hidden/gone': text });
  oss.put(store.keys.Bucket, 'data/hidden/gone');
  const historyOf = ({ objects }) =>
    Object.fromEntries([...objects].map(([key, versions]) => [key, versions.map(({ content }) => String(content))]));
  const expectInjected = injectReply(
    oss,
    ({ method, body, headers }) => method === 'PUT' && (String(body) === 'two' || 'x-oss-copy-source' in headers),
    3,
    () => errorReply(500, 'InternalError'),
  );
  const site = home.copySite(store, copies, { migrateVersions: true });
  await site.expectSuccess();
  expectInjected();
  expect(historyOf(copies)).toEqual(historyOf(store));
  await store.put({ file: 'four' });
  await site.expectSuccess();
  expect(historyOf(copies)).toEqual(historyOf(store));
  expect(await site.stat()).toMatchObject({ files: { transferred: 1 }, skips: { unchanged: 2 } });

  const { err } = await new CopySite(store, ossStore(oss), { migrateVersions: true }).run();
  expect(err).toContain('needs a bucket with versioning enabled');
});

test('new content under the version id null is copied, and an OSS link is copied in each run', async () => {
  const { oss, store } = await bucketWith({ file: 'one' });
  const versions = home.copySite(store, ossStore(oss, true), { migrateVersions: true });
  const serve = ({ query: { versionId, ...query }, ...request }) =>
    oss.serve({ ...request, query: versionId === 'null' ? query : { ...query, versionId } });
  oss.intercept = (request) =>
    isListing(request) ? { body: serve(request).body.replace('>Normal<', '>Symlink<') } : serve(request);
  const links = new CopySite(store, folderStore(), { isIncremental: true });
  for (const site of [links, links, versions]) await site.expectSuccess();
  expect((await links.stat()).files).toMatchObject({ transferred: 1, skipped: 0 });
  await store.put({ file: 'two' });
  await versions.expectSuccess();
});

test('check, reportPush and an audit job work on a bucket', async () => {
  const { store } = await bucketWith({ same: 'a', extra: 1 });
  const folder = folderWith({ same: 'a', 'd/new': 'b', 'd/changed': 'c' });
  const site = home.copySite(folder, store, { overwriteMode: 'never' });
  expect(JSON.parse(await site.must('check', site.jobFile, '--json'))).toMatchObject({
    copied: { files: 2 },
    skipped: { exists: 1 },
    roomBytes: null,
    fits: true,
  });
  expect((await site.run('reportPush=true')).code).toBe(0);
  expect(Object.keys(await store.readFiles()).filter((key) => key.startsWith('aliyun_import_report/'))).toHaveLength(6);
  await store.put({ 'd/changed': 'x' });
  expect((await site.run('jobName=audit', 'jobType=audit')).code).toBe(1);
  expect((await site.stat('audit')).files).toMatchObject({ transferred: 2, failed: 1, extra: 1 });
});
