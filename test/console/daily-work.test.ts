// The commands that answer an operator's daily questions: list, show, find, changes, and what a run would do.

import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sharedHome } from '../support/shared-home.ts';
import { Site } from '../support/site.ts';
import { inodesIn, pathsIn, textsIn, utf8, writeTree } from '../support/trees.ts';

const home = sharedHome();
const linesOf = (text) => text.split('\n').slice(0, -1).sort();
const found = async (site, path) => {
  const { code, out } = await site.ferry('find', 'job', path, '--json');
  return { code, files: JSON.parse(out).files };
};
const pathsFound = async (site, path) => (await found(site, path)).files.map((file) => file.path);

test('check --list foretells what changes then reports, and find follows each copy', async () => {
  const site = home.site({ 'a/edited': 'old', 'a/renamed': 'r', 'a/deleted': 'd', kept: 'k' });
  writeTree(site.destination, { kept: 'was here', extra: 'x' });
  const job = site.job({ isIncremental: true, onSourceDelete: 'trash', onExtra: 'trash' });
  expect(linesOf(await site.must('check', job, '--list'))).toEqual([
    'added\ta/deleted',
    'added\ta/edited',
    'added\ta/renamed',
    'replaced\tkept',
    'trashed\textra',
  ]);
  expect(textsIn(site.destination)).toEqual({ kept: 'was here', extra: 'x' });
  await site.must('run', job);

  writeTree(site.source, { 'a/edited': 'newer', 'b/new\tname': 'n' });
  fs.renameSync(join(site.source, 'a/renamed'), join(site.source, 'b/moved'));
  fs.rmSync(join(site.source, 'a/deleted'));
  const expected = ['added\tb/new%09name', 'moved\tb/moved\ta/renamed', 'replaced\ta/edited', 'trashed\ta/deleted'];
  expect(linesOf(await site.must('check', job, '--list'))).toEqual(expected);
  await site.nextRun();
  expect(linesOf(await site.must('changes', 'job'))).toEqual(expected);
  expect(linesOf(await site.must('changes', 'job', '--run', '1'))).toContain('trashed\textra');

  await site.nextRun('finish');
  const copyOf = (path, run) => ({
    path,
    hasCopy: true,
    copy: { location: join(site.destination, path), run, verification: 'size+time' },
  });
  const everything = {
    code: 0,
    files: [copyOf('kept', 1), copyOf('a/edited', 2), copyOf('b/moved', 1), copyOf('b/new%09name', 2)],
  };
  expect(await found(site, '*')).toMatchObject(everything);
  for (const gone of ['a/deleted', 'a/renamed', 'edited'])
    expect(await found(site, gone)).toEqual({ code: 1, files: [] });
  // The catalogue is only an index, which a standby machine does not have.
  fs.rmSync(join(site.workdir, 'catalogues'), { recursive: true });
  expect(await found(site, '*')).toMatchObject(everything);
});

test('find takes whole paths, folders and wildcards, and fails if any match has no copy', async () => {
  const site = home.site({
    'x.csv': 1,
    'd/y.csv': 1,
    'd/e/z.csv': 1,
    'd2/[1].txt': 1,
    [utf8('d2/中.txt')]: 1,
    closed: 1,
  });
  fs.chmodSync(join(site.source, 'closed'), 0);
  await site.firstRun({ pack: 'tar' });
  const cases = {
    '*.csv': ['x.csv', 'd/y.csv', 'd/e/z.csv'],
    'd/*.csv': ['d/y.csv'],
    'd/**/*.csv': ['d/y.csv', 'd/e/z.csv'],
    './d/': ['d/y.csv', 'd/e/z.csv'],
    'd2/[1].txt': ['d2/[1].txt'],
    'd?/?.txt': ['d2/中.txt'],
    [`${site.source}/x.csv`]: ['x.csv'],
    [`${site.destination}/*.csv`]: ['x.csv'],
  };
  const results = await Promise.all(Object.keys(cases).map((typed) => pathsFound(site, typed)));
  expect(results).toEqual(Object.values(cases));

  const [{ copy }] = (await found(site, 'x.csv')).files;
  expect(fs.readFileSync(copy.location).subarray(copy.packOffset).toString('latin1')).toContain('x.csv');
  const { code, out } = await site.ferry('find', 'job', '*c*');
  expect([code, out]).toEqual([
    1,
    expect.stringMatching(/closed\n {2}No copy: it failed in run 1: .*permission denied/),
  ]);
});

test('find vouches for no copy that is gone or outdated, and for no folder with files that were left out', async () => {
  const site = home.site({
    'd/a1.txt': 1,
    'd/a[1].txt': 2000,
    gone: 1,
    cut: 9,
    grown: 1,
    deleted: 1,
    ousted: 1,
    split: 1,
  });
  for (const name of ['link', 'filled', 'still-link']) fs.symlinkSync('cut', join(site.source, name));
  await site.firstRun({ maxSize: '1k' });
  for (const name of ['gone', 'link', 'ousted']) fs.rmSync(join(site.destination, name));
  fs.mkdirSync(join(site.destination, 'ousted'));
  fs.truncateSync(join(site.destination, 'cut'), 1);
  for (const name of ['deleted', 'split', 'filled']) fs.rmSync(join(site.source, name));
  writeTree(site.source, { grown: 2000, 'split/part': 1, filled: 1 });
  const codes = {
    'd/a1.txt': 0,
    deleted: 0,
    'd/*': 0,
    d: 1,
    'd/a[1].txt': 1,
    gone: 1,
    link: 1,
    ousted: 1,
    cut: 1,
    grown: 1,
    split: 1,
    filled: 1,
    'still-link': 0,
  };
  const results = await Promise.all(Object.keys(codes).map(async (path) => [path, (await found(site, path)).code]));
  expect(Object.fromEntries(results)).toEqual(codes);
});

test('a source folder that is added during the last run is copied, and none can be dropped', async () => {
  const site = home.site({ slow: 100_000 });
  const second = join(site.root, 'second');
  writeTree(second, { more: 1 });
  await site.must('submit', site.job({ maxBandwidth: '1k', importSince: 1 }));
  await site.untilRun((run) => run.scanFinished);
  await site.must('update', 'job', '--set', `srcOverflowPrefix=${second}`, '--set', 'maxBandwidth=');
  await site.must('wait', 'job');
  expect(pathsIn(site.destination)).toEqual(['more', 'slow']);
  expect((await found(site, 'more')).files[0].source).toBe(join(second, 'more'));
  for (const [keys, refused] of [
    [{ importSince: 1 }, 'srcOverflowPrefix must start with'],
    [{ srcOverflowPrefix: second }, 'importSince must stay'],
  ])
    expect((await site.ferry('submit', '--replace', site.job(keys))).err).toContain(refused);
});

test('a source folder that was added before a cancel is copied after a retry', async () => {
  const site = home.site({ closed: 1 });
  fs.chmodSync(join(site.source, 'closed'), 0);
  writeTree(join(site.root, 'second'), { more: 1 });
  await site.firstRun({ isIncremental: true });
  await site.must('update', 'job', '--set', `srcOverflowPrefix=${join(site.root, 'second')}`);
  await site.must('cancel', 'job');
  fs.chmodSync(join(site.source, 'closed'), 0o644);
  await site.must('retry', 'job');
  await site.untilRun((run) => run.number === 2 && run.state === 'succeed');
  expect(pathsIn(site.destination)).toEqual(['closed', 'more']);
});

test('submit --replace keeps the runs and the finish that are queued', async () => {
  const site = home.site({ '2020-01-01/a': 1, '2020-01-02/b': 1 });
  const job = site.job({ pathFilter: '${dateformat(yyyy-MM-dd)}', schedule: '0 0 0 * * *' });
  await site.must('submit', job, '--hold');
  for (const day of ['2020-01-01', '2020-01-02']) await site.must('trigger', 'job', '--at', day);
  await site.must('finish', 'job');
  await site.must('submit', '--replace', job);
  await site.untilRun((run) => run.number === 3 && run.state !== 'running');
  expect(await site.stat()).toMatchObject({ phase: 'finished' });
  expect(pathsIn(site.destination)).toEqual(expect.arrayContaining(['2020-01-01/a', '2020-01-02/b']));
});

test('show gives a job file that means the same job, and no secret', async () => {
  const site = new Site();
  const bucket = { destType: 's3', destDomain: 'http://127.0.0.1:9', destBucket: 'bucket', destPrefix: 'a \\u0023 b/' };
  const keys = {
    ...bucket,
    destAccessKey: 'me',
    excludeRegex: ['\\.tmp$', '^/x'],
    runWindow: '22:00-24:00',
    maxBandwidth: '400Mbps',
    minSize: '1k',
  };
  await site.must(
    'submit',
    '--hold',
    site.job({ ...keys, destSecretKey: 'hush-hush', schedule: 'daily 10', startAt: '2031-05-01' }),
  );
  await site.must('update', 'job', '--priority', 'LOW');
  const shown = await site.must('show', 'job');
  expect(shown).not.toContain('hush');
  expect(shown.split('\n')).toEqual(expect.arrayContaining(['priority=LOW', 'excludeRegex=\\.tmp$', 'minSize=1k']));

  fs.writeFileSync(join(site.root, 'shown.cfg'), `${shown}destSecretKey=hush-hush\n`);
  expect(await site.ferry('submit', '--hold', 'shown.cfg', '--set', 'jobName=twin')).toMatchObject({
    code: 0,
    err: '',
  });
  const [original, twin] = await (await site.ledger()).runs.latest();
  expect({ ...twin.settings, name: 'job' }).toEqual(original.settings);
});

test('submit --replace keeps the history between the same ends, also in mid-run, and starts over between others', async () => {
  const site = home.site({ 'a.txt': 10, 'b.log': 10, 'slow.bin': 400_000 });
  await site.must('run', site.job({ fileFilter: '*.txt' }));
  const before = inodesIn(site.destination);
  const planned = await site.must('check', site.job(), '--list');
  expect(planned.trim().split('\n').sort()).toEqual(['added\tb.log', 'added\tslow.bin']);
  await site.must('submit', '--replace', site.job({ maxBandwidth: '1k' }));
  await site.untilRun((run) => run.number === 2 && run.scanFinished);
  await site.must('submit', '--replace', site.job());
  await site.must('wait', 'job');
  expect(await site.stat()).toMatchObject({ run: 3, state: 'succeed', sourceMayBeDeleted: true });
  expect(inodesIn(site.destination)).toMatchObject(before);
  site.expectMirror();

  const { id } = await site.stat();
  expect(await site.must('submit', '--replace', site.job({ destPrefix: join(site.root, 'other') }))).toContain(
    'it was cleaned',
  );
  await site.must('wait', 'job');
  expect(await site.stat()).toMatchObject({ id: expect.not.stringMatching(id), run: 1, files: { transferred: 3 } });
});

test('a failure that a new filter leaves out counts until a run has used that filter', async () => {
  const site = home.site({ good: 1, closed: 1, large: 2000, tiny: 0 });
  fs.chmodSync(join(site.source, 'closed'), 0);
  await site.firstRun({ minSize: 1, maxSize: '1k' });
  const { err } = await site.ferry('update', 'job', '--set', 'excludeRegex=closed$');
  expect(err).toContain('applies from the next run, and none is planned; to make one: ferry finish job');
  expect((await site.stat()).state).toBe('failed');
  expect(await site.nextRun('finish')).toMatchObject({
    state: 'succeed',
    leftOut: { filtered: 3 },
    sourceMayBeDeleted: false,
  });
  expect(pathsIn(site.destination)).toEqual(['good']);
});

test('list, wait and report take several jobs, and say what each waits for', async () => {
  const site = new Site({ file: 100_000 });
  const job = (jobName, keys) => site.job({ jobName, destPrefix: join(site.root, jobName), ...keys });
  const hour = (new Date().getUTCHours() + 12) % 24;
  const elsewhen = { runWindow: `${hour}:00-${hour}:30`, timeZone: 'UTC' };
  site.setSystemKeys({ maxRunningJobs: 1 });
  await site.must('start');
  await site.must(
    'submit',
    job('day-slow', { maxBandwidth: '1k' }),
    job('day-queued'),
    job('window', elsewhen),
    job('later', { startAt: '2099-01-01' }),
  );
  await site.untilRun((run) => run.scanFinished, 'day-slow');
  const { jobs } = JSON.parse(await site.must('list', '--json'));
  expect(jobs.map(({ waitingFor }) => waitingFor)).toEqual([null, 'slot', 'window', 'schedule']);
  expect(await site.must('list', 'LAT*')).toMatch(
    /^Name.*\nlater +waiting for its next run +unchecked +- +- +2099-01-01 00:00:00\n$/,
  );

  expect((await site.ferry('wait', 'day-*', '--timeout', '0')).code).toBe(3);
  expect((await site.ferry('wait', 'night-*')).code).toBe(2);
  await site.must('update', '*-queued', '*-slow', '--set', 'maxBandwidth=off');
  await site.must('wait', 'day-*');
  expect(linesOf(await site.must('report', 'day-*')).map((folder) => folder.split('/').at(-2))).toEqual([
    'day-queued',
    'day-slow',
  ]);
  await site.must('cancel', '*');
  expect((await site.ferry('wait', '--all')).code).toBe(1);
});

test('the sign-off page allows deleting the source only when the verdict does, and names its lists by their SHA-256', async () => {
  const site = home.site({ file: 1, '<b>/log': 1 });
  const signOff = async (...options) => {
    const folder = (await site.must('report', 'job', ...options)).trim();
    return { folder, page: fs.readFileSync(join(folder, 'signoff.html'), 'utf8') };
  };
  await site.firstRun({ excludeRegex: '<b>/' });
  const partial = await signOff();
  expect(partial.page).toMatch(
    /Deleting the source would lose[^]*Folders, with all that they hold: the path matches the excluded pattern &lt;b/,
  );
  expect(partial.page).not.toMatch(/may be deleted|<b>|<script|src=|href=/);

  await site.must('finish', 'job', '--set', 'excludeRegex=');
  await site.must('wait', 'job');
  const { folder, page } = await signOff('--full');
  expect(page).toMatch(/The destination equals the source.*may be deleted/);
  for (const file of pathsIn(folder).filter((path) => !/\/$|signoff/.test(path)))
    expect(page).toContain(
      `${file}\n${createHash('sha256')
        .update(fs.readFileSync(join(folder, file)))
        .digest('hex')}`,
    );
  expect((await signOff('--run', '1')).page).toMatch(/record of an earlier run.*Do not delete/);
});

test('each command that errors suggests gets the file copied', async () => {
  const site = home.site({ file: 'mine' });
  const other = join(site.root, 'other');
  writeTree(other, { file: 'theirs' });
  await site.must('run', site.job({ jobName: 'first', srcPrefix: other }));
  await site.firstRun();
  const advice = await site.must('errors', 'job');
  for (const command of [/ferry (update job --set overwriteMode=always)/, /Then: ferry (.*)/])
    await site.must(...command.exec(advice)[1].split(' '));
  await site.must('wait', 'job');
  expect(textsIn(site.destination)).toEqual({ file: 'mine' });
});

test('update gives each warning once', async () => {
  const site = home.site();
  await site.must('submit', '--hold', site.job());
  const { code, err } = await site.ferry('update', 'job', '--set', 'restoreArchived=true');
  expect([code, err.match(/this source has no archive/g)?.length]).toEqual([0, 1]);
});
