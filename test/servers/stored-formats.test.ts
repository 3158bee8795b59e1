// Tests that this version can open all that an earlier release stored. scripts/fixtures/ shows how the fixtures
// were made.

import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { brotliDecompressSync } from 'node:zlib';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import {
  AS_FIXTURE_HOST,
  DUMP_NAME,
  imagePathOf,
  LEDGER_SECRET,
  mountPointOf,
} from '../../scripts/fixtures/stored-format.ts';
import { restoreDatabase, startPostgres } from '../../scripts/lab/postgres.ts';
import { mount, unmount } from '../support/mounts.ts';
import { rsyncDifferences } from '../support/rsync.ts';
import { Site } from '../support/site.ts';
import { snapshot, temporariesIn } from '../support/trees.ts';

const RELEASED_FORMATS = [3, 7];
const LEDGERS = RELEASED_FORMATS.flatMap((format) => ['sqlite', 'postgres'].map((engine) => [format, engine]));
const COPIED_JOBS = ['finished', 'failed', 'incremental', 'killed'];

let server, postgres;

beforeAll(async () => {
  [server, postgres] = await startPostgres();
});
afterAll(() => server?.stop());

function mountFixture(format) {
  const mountPoint = mountPointOf(format);
  const image = `${mountPoint}.img`;
  fs.writeFileSync(image, brotliDecompressSync(fs.readFileSync(imagePathOf(format))));
  fs.mkdirSync(mountPoint, { recursive: true });
  mount('-o', 'loop', image, mountPoint);
  onTestFinished(() => {
    unmount(mountPoint);
    fs.rmdirSync(mountPoint);
    fs.rmSync(image);
  });
}

function openHome(format, engine) {
  mountFixture(format);
  const mountPoint = mountPointOf(format);
  const site = new Site({}, { postgres: engine === 'postgres' ? postgres : null });
  site.home = join(mountPoint, engine, 'home');
  site.workdir = join(site.home, 'workdir');
  site.ledgerDirectory = site.workdir;
  site.launcher = AS_FIXTURE_HOST;
  if (engine === 'postgres') {
    restoreDatabase(postgres, site.database.name, join(mountPoint, engine, DUMP_NAME));
    site.ledgerSecret = LEDGER_SECRET;
    site.setSystemKeys({});
  }
  return site;
}

function inodesOfCopies(copies) {
  const all = fs.readdirSync(copies, { recursive: true, withFileTypes: true });
  const paths = all.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  const copyPaths = paths.filter((path) => !path.includes('/.ferry/'));
  return Object.fromEntries(copyPaths.map((path) => [path, fs.statSync(path).ino]));
}

test.each(LEDGERS)('jobs of format %i on %s go on, and nothing is sent twice', async (format, engine) => {
  const site = openHome(format, engine);
  const [sources, copies] = ['source', 'copy'].map((name) => join(mountPointOf(format), engine, name));
  const before = inodesOfCopies(copies);
  const [partial] = Object.keys(before).filter((path) => path.endsWith('.tmp'));

  const states = (await site.status()).jobs.map(({ name, state, files }) => [name, state, files.failed]);
  expect(states).toEqual([
    ['finished', 'succeed', 0],
    ['failed', 'failed', 1],
    ['incremental', 'running', 0],
    ['held', 'running', 0],
    ['killed', 'running', 0],
  ]);
  expect((await site.stat('killed')).bytes.partial).toBeGreaterThan(0);
  expect(await site.must('errors', 'failed')).toContain('a directory there has the same name');
  const [held] = await (await site.ledger()).runs.latest('held');
  expect(held.settings.source.credentials.secretKey).toBe('a stored password');

  fs.rmdirSync(join(copies, 'failed/a/two'));
  fs.writeFileSync(join(sources, 'incremental/new'), 'made after the upgrade');
  await site.must('start');
  await site.must('update', 'killed', '--set', 'maxBandwidth=1g');
  await site.must('retry', 'failed');
  await site.must('update', 'incremental', '--set', 'symlinks=preserve');
  await site.must('finish', 'incremental');
  for (const job of COPIED_JOBS) await site.must('wait', job);

  for (const job of COPIED_JOBS) expect(snapshot(join(copies, job))).toEqual(snapshot(join(sources, job)));
  expect(temporariesIn(copies)).toEqual([]);
  const { [partial]: partialInode, ...published } = before;
  expect(inodesOfCopies(copies)).toMatchObject({ ...published, [join(copies, 'killed/large')]: partialInode });
  const sent = site.rows().filter((row) => row[12] === 'succeed' && row[6] !== 'incremental');
  expect(new Set(sent.map((row) => row[4])).size).toBe(sent.length);
  expect(sent).toHaveLength(13);
  // Once the fixture is a day old, a scheduled run comes before the last one.
  const sentSince = site.rows().filter((row) => row[6] === 'incremental' && Number(row[7]) > 2);
  // The release of format 3 skipped links by default.
  expect(sentSince.map((row) => basename(row[4])).sort()).toEqual(format === 3 ? ['link', 'new'] : ['new']);
});

test('a half-done run of format 3 whose destination is gone copies everything once that is accepted', async () => {
  const site = openHome(3, 'sqlite');
  const [source, copy] = ['source', 'copy'].map((name) => join(mountPointOf(3), 'sqlite', name, 'failed'));
  fs.rmSync(copy, { recursive: true });
  await site.must('start');
  await site.must('retry', 'failed');
  await site.untilRun((run) => run.scanOutage?.includes('--accept'), 'failed');
  await site.must('resume', 'failed', '--accept');
  await site.must('wait', 'failed');
  expect(snapshot(copy)).toEqual(snapshot(source));
});

test('pools with manifests of version 1 are verified, and give back their source', async () => {
  const site = new Site();
  site.launcher = [];
  const archive = fileURLToPath(new URL('../fixtures/manifest-1.tar.gz', import.meta.url));
  execFileSync('tar', ['--acls', '--xattrs', '--numeric-owner', '-xzf', archive, '-C', site.root]);
  const [srcPrefix, srcOverflowPrefix] = ['pool1/data', 'pool2/data'].map((path) => join(site.root, path));
  expect(JSON.parse(await site.must('verify', srcPrefix, srcOverflowPrefix, '--json'))).toMatchObject({
    manifests: 3,
    files: { verified: 7, sizeAndTimeOnly: 0, unlisted: 0 },
  });
  await site.must('run', site.job({ srcPrefix, srcOverflowPrefix, preserve: 'acl,xattr,hardlinks,sparse,setid' }));
  expect(rsyncDifferences(site.source, site.destination)).toEqual([]);
});
