import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startMockSls } from '../support/mock-sls.ts';
import { sharedHome } from '../support/shared-home.ts';
import { Site, until } from '../support/site.ts';
import {
  filesIn,
  KIB,
  manyFiles,
  MIB,
  NOT_UTF8_NAMES,
  ODD_NAMES,
  pathsIn,
  seededBytes,
  snapshot,
  textsIn,
  writeTree,
} from '../support/trees.ts';

const home = sharedHome();

// The indexes of columns in a report's lists.
const NAME = 0;
const COPY_NAME = 1;
const SIZE = 2;
const COPY_SIZE = 3;
const MD5 = 4;
const STATUS = 14;
const REASON = 15;
const VERIFICATION = 16;

const setModes = (site, mode, ...paths) => paths.forEach((path) => fs.chmodSync(join(site.source, path), mode));

/** Reads a report, and checks each list against the hash and the row count in the summary. */
function readReport(folder) {
  const summary = JSON.parse(fs.readFileSync(join(folder, 'summary.json'), 'utf8'));
  const lists = summary.lists.map(({ file, rows, sha256 }) => {
    const text = fs.readFileSync(join(folder, file), 'utf8');
    const [header, ...lines] = text.split('\n').slice(0, -1);
    expect([createHash('sha256').update(text).digest('hex'), lines.length, header.split(',').length]).toEqual([
      sha256,
      rows,
      20,
    ]);
    return [file.split('/')[0], lines.map((line) => line.split(','))];
  });
  return { summary, ...Object.fromEntries(lists) };
}

const reportOf = async (site, ...args) => readReport((await site.must('report', ...args)).trim());
const namesIn = (rows, root, column = NAME) => rows.map((row) => unescape(row[column]).slice(root.length + 1)).sort();

test('a report names each file once, byte for byte, and agrees with the counts', async () => {
  const names = [...ODD_NAMES, ...NOT_UTF8_NAMES];
  const site = new Site({
    ...Object.fromEntries(names.map((name) => [name, 'text'])),
    secret: 1,
    kept: 5,
    'out.tmp': 1,
  });
  writeTree(site.destination, { kept: 3 });
  setModes(site, 0, 'secret');
  site.setSystemKeys({ uid: 'acme', workerRecordMd5: true });
  await site.ferry('run', site.job({ overwriteMode: 'never', excludeRegex: '\\.tmp$', auditMode: 'detailed' }));

  const { summary, total_list, failed_list, skipped_list } = await reportOf(site, 'job');
  const { id, files } = await site.stat();
  expect(summary).toMatchObject({ state: 'failed', complete: true, files, filters: { excludeRegex: ['\\.tmp$'] } });
  expect(summary.verification).toEqual({ 'read-back': names.length });
  expect(summary.lists[0].file).toBe(`total_list/acme@${id}@1_total_list_0`);
  expect(namesIn(total_list, site.source)).toEqual([...names, 'secret', 'kept'].sort());
  expect(total_list.filter((row) => row[MD5] === createHash('md5').update('text').digest('hex'))).toHaveLength(
    names.length,
  );
  expect(failed_list).toMatchObject([
    { [STATUS]: 'failed', [COPY_SIZE]: '', [REASON]: expect.stringContaining('permission denied') },
  ]);
  expect(skipped_list).toMatchObject([{ [SIZE]: '5', [COPY_SIZE]: '3', [REASON]: 'exists-different' }]);
});

test('history, errors, retry --run and report --full follow a job over its runs, and clean keeps its reports', async () => {
  const site = home.site({ ...manyFiles(5, 1), 'locked/inner': 1, good: 1, clash: 1 });
  const locked = ['locked', ...Object.keys(manyFiles(5, 1))];
  writeTree(site.destination, { 'clash/inner': 1 });
  setModes(site, 0, ...locked);
  const job = site.job({ isIncremental: true });
  await site.ferry('run', job);
  const { groups } = JSON.parse(await site.must('errors', 'job', '--json'));
  expect(groups.map(({ count, cause }) => `${count} ${cause}`).sort()).toEqual([
    '1 cannot list …: permission denied (EACCES)',
    '1 cannot write …: a directory there has the same name',
    '5 cannot read …: permission denied (EACCES)',
  ]);
  expect(await site.must('errors', 'job')).toMatch(/5 × cannot read[^]*and 2 more\n {2}What to do: give/);

  setModes(site, 0o755, ...locked);
  await site.ferry('run', job);
  const full = await reportOf(site, 'job', '--full');
  expect(full.summary).toMatchObject({ state: 'failed', files: { total: 8, transferred: 7, failed: 1 } });
  expect(namesIn(full.total_list, site.source)).toEqual(filesIn(site.source).sort());
  expect((await reportOf(site, 'job')).total_list).toHaveLength(7);

  fs.rmSync(join(site.destination, 'clash'), { recursive: true });
  await site.must('retry', 'job', '--run', '1');
  // `wait` waits for the retry of run 1, but the job's result is still that of its newest run.
  expect((await site.ferry('wait', 'job')).code).toBe(1);
  expect((await site.must('history', 'job')).split('\n').slice(1, -1)).toEqual([
    expect.stringMatching(/^1 .* succeed +7 +1 +0 /),
    expect.stringMatching(/^2 .* failed +6 +1 +1 .*triggered; 1 of 8 files failed$/),
  ]);
  expect((await reportOf(site, 'job', '--full')).summary.files).toMatchObject({ total: 8, transferred: 8, failed: 0 });

  const { id } = await site.stat();
  await site.must('clean', 'job');
  await site.must('run', job);
  await site.must('report', 'job');
  expect(fs.readdirSync(join(site.workdir, 'reports', `job@${id}`)).sort()).toEqual(['1', '2', 'full']);
  expect(fs.readdirSync(join(site.workdir, 'catalogues')).join()).not.toContain(id);
});

test("retry --as makes a job of the failures alone, under its parent's limits", async () => {
  const site = new Site({ 'a/good': 1, 'a/secret': 1, 'b/locked/inner': 1 });
  setModes(site, 0, 'a/secret', 'b/locked');
  site.setSystemKeys({ jobNetFlowLimiter: 'job,000000:235959:9m' });
  await site.must('start');
  await site.ferry('run', site.job({ maxFilesPerSecond: 500 }));
  setModes(site, 0o755, 'a/secret', 'b/locked');
  await site.must('retry', 'job', '--as', 'child', '--set', 'priority=HIGH');
  await site.must('wait', 'child');
  expect(await site.stat('child')).toMatchObject({
    priority: 'HIGH',
    limitBytesPerSecond: 9 * MIB,
    files: { total: 2, transferred: 2 },
  });
  expect((await site.untilRun(() => true, 'child')).settings.maxFilesPerSecond).toBe(500);
  expect(snapshot(site.destination)).toEqual(snapshot(site.source));
  await site.must('wait', 'job');
  expect((await site.reportRows('skipped_list', '--full')).map((row) => row[REASON + 1])).toContain('delegated');
});

test.each([
  ['another overwrite policy', 'overwriteMode=never'],
  ['a filter', 'minAge=3600'],
])('what a child job leaves out under %s stays a failure of its parent', async (_, key) => {
  const site = new Site({ 'locked/inner': 'new' });
  writeTree(site.destination, { 'locked/inner': 'old' });
  setModes(site, 0, 'locked');
  await site.firstRun({ overwriteMode: 'always' });
  setModes(site, 0o755, 'locked');
  await site.must('retry', 'job', '--as', 'child', '--set', key);
  await site.must('wait', 'child');
  expect(textsIn(site.destination)).toEqual({ 'locked/inner': 'old' });
  expect((await site.stat()).state).toBe('failed');
});

test('a child job does not settle a directory on which its parent failed after the child was made', async () => {
  const site = new Site({ secret: 1, 'late/inner': 1 });
  setModes(site, 0, 'secret');
  await site.firstRun();
  await site.must('stop');
  await site.must('retry', 'job', '--as', 'child');
  await site.must('pause', 'child');
  setModes(site, 0, 'late');
  await site.must('start');
  await site.must('retry', 'job');
  await site.ferry('wait', 'job');
  setModes(site, 0o644, 'secret');
  await site.must('resume', 'child');
  await site.must('wait', 'child');
  expect((await site.stat()).state).toBe('failed');
  setModes(site, 0o755, 'late');
});

test('an audit fails what is missing or different, lists what is extra, and writes nothing', async () => {
  const site = home.site({
    same: 2 * MIB,
    flipped: 2 * MIB,
    short: 9,
    missing: 1,
    touched: 1,
    'empty/': '',
    'd/same': 1,
  });
  await site.must('run', site.job({ reportPush: true }));
  const audit = (keys) => site.ferry('run', site.job({ jobName: 'audit', jobType: 'audit', ...keys }));
  expect(await audit()).toMatchObject({
    code: 0,
    out: expect.stringContaining('6 files: 6 the same, 0 skipped, 0 failed\n'),
  });

  const flipped = seededBytes(2 * MIB, 'flipped');
  flipped[MIB + 5] ^= 1;
  writeTree(site.destination, { flipped, short: 8, extra: 3, 'd/extra': 1, 'more/deep/extra': 1 });
  const seconds = Number(fs.statSync(join(site.source, 'flipped'), { bigint: true }).mtimeNs / 1000n) / 1e6 + 5e-7;
  fs.utimesSync(join(site.destination, 'flipped'), seconds, seconds);
  fs.utimesSync(join(site.destination, 'touched'), 1e8, 1e8);
  for (const path of ['missing', 'empty']) fs.rmSync(join(site.destination, path), { recursive: true });
  const before = [snapshot(site.destination), fs.statSync(site.destination).mtimeMs];

  expect((await audit()).code).toBe(1);
  const { summary, total_list, failed_list, extra_list } = await reportOf(site, 'audit');
  expect(namesIn(failed_list, site.source)).toEqual(['empty', 'flipped', 'missing', 'short']);
  expect(namesIn(extra_list, site.destination, COPY_NAME)).toEqual(['d/extra', 'extra', 'more/deep/extra']);
  expect(summary.files).toMatchObject({ total: 7, transferred: 3, failed: 4, extra: 3 });
  expect(total_list.filter((row) => row[VERIFICATION] === 'compared')).toHaveLength(3);
  await audit({ auditMode: 'general' });
  expect(namesIn((await reportOf(site, 'audit')).failed_list, site.source)).toEqual([
    'empty',
    'missing',
    'short',
    'touched',
  ]);
  expect([snapshot(site.destination), fs.statSync(site.destination).mtimeMs]).toEqual(before);
});

test('reportPush has put the report at the destination when wait returns', async () => {
  const site = home.site(manyFiles(20, 1));
  await site.must('run', site.job({ reportPush: true }));
  const pushed = join(site.destination, 'aliyun_import_report', '0', (await site.stat()).id, '1');
  expect(readReport(pushed)).toMatchObject({
    summary: { state: 'succeed', complete: true },
    total_list: { length: 20 },
  });
});

test('check says what a run would do, and writes nothing', async () => {
  const site = new Site({ ...manyFiles(10, 100 * KIB), kept: 5, 'a.tmp': 1, old: 1 });
  fs.utimesSync(join(site.source, 'old'), 1e8, 1e8);
  const keys = {
    excludeRegex: '\\.tmp$',
    modifiedFrom: '2001-01-01',
    overwriteMode: 'never',
    maxBandwidth: '10k',
    schedule: 'daily 3',
  };
  const job = site.job(keys);
  const before = pathsIn(site.root);
  expect(await site.must('check', job)).toMatch(/Would copy: 11 files[^]*fits\nLeast time: 1 min 40 s\nNext runs:/);
  expect(pathsIn(site.root)).toEqual(before);

  writeTree(site.destination, { kept: 5 });
  expect(JSON.parse(await site.must('check', site.job(keys), '--json'))).toMatchObject({
    copied: { files: 10, bytes: 1000 * KIB },
    skipped: { exists: 1 },
    filtered: { 'excludeRegex=\\.tmp$': 1, modifiedFrom: 1 },
    leastSeconds: 100,
    examples: { length: 5 },
    nextRuns: { length: 5, 0: expect.stringContaining('T03:00:00') },
  });

  site.setSystemKeys({ poolReserve: '1000t' });
  setModes(site, 0, 'd0');
  const { code, err } = await site.ferry('check', site.job({ destOverflowPrefix: join(site.root, 'more') }));
  expect([code, err]).toEqual([1, expect.stringMatching(/do not fit.*\n.*1 path would fail.*permission denied/)]);
  expect(await site.ferry('check', site.job({ srcPrefix: '/no/such' }))).toMatchObject({
    code: 1,
    err: expect.stringContaining('/no/such/: no such file or directory (ENOENT); the nearest folder that exists is /'),
  });
});

test('logPush writes its logs, and an outage of the log service neither holds a job up nor loses a line', async () => {
  const sls = await startMockSls('key-id', 'hunter2');
  sls.isDown = true;
  const site = new Site({ 'a b': 4, kept: 1, secret: 1 });
  writeTree(site.destination, { kept: 1 });
  setModes(site, 0, 'secret');
  site.environment.SLS_SECRET = 'hunter2';
  site.setSystemKeys({
    uid: 7,
    region: 'cn-test',
    slsEndpoint: sls.endpoint,
    slsAccessKey: 'key-id',
    slsSecretKey: '${env:SLS_SECRET}',
  });
  await site.must('start');
  for (const [jobName, logPush] of Object.entries({ all: 'all', errors: 'errors', none: 'none' })) {
    await site.ferry('run', site.job({ jobName, logPush, overwriteMode: 'never' }));
  }
  const logs = Object.fromEntries(
    ['drs_import_success_log', 'drs_import_fail_log'].map((log) => [
      log,
      site.log(log).map((line) => JSON.parse(line)),
    ]),
  );
  const summarise = (records) =>
    records
      .map(({ JobName, Status, SrcObjectName }) => `${JobName} ${Status} ${SrcObjectName.split('/').at(-1)}`)
      .sort();
  expect(Object.values(logs).map(summarise)).toEqual([
    ['all skipped kept', 'all succeed a%20b'],
    ['all failed secret', 'errors failed secret'],
  ]);
  expect(logs.drs_import_success_log).toContainEqual(
    expect.objectContaining({ UserId: '7', Region: 'cn-test', DestObjectSize: 4 }),
  );

  await until('a refusal', () => sls.refusals > 0);
  await site.must('clean', '--all');
  await site.kill('tracker');
  await site.must('start');
  sls.isDown = false;
  const pushed = () => sls.projects['aliyun-oss-import-log-7-cn-test'];
  await until('the push', () => pushed()?.drs_import_fail_log?.length === 2);
  for (const [log, records] of Object.entries(logs)) expect(summarise(pushed()[log])).toEqual(summarise(records));
  expect(site.log('tracker.log').join()).toMatch(/HTTP status 503/);
  expect(sls.indexes.drs_import_fail_log).toMatchObject({ keys: { JobName: { type: 'text' } }, earlierLogs: 0 });
});
