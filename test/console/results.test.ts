// Tests how the results of all of a job's runs combine into the result of the job.

import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sharedHome } from '../support/shared-home.ts';
import { Site, until } from '../support/site.ts';
import { filesIn, writeTree } from '../support/trees.ts';

const home = sharedHome();

const DAY = '${dateformat(yyyyMMdd,0,DAY)}';
const NEVER = '0 0 2 29 2 *';

/**
 * Makes three daily runs of a job, and then finishes the job. A file fails in the first run, the source folder of the
 * second is missing, and the third succeeds.
 */
async function afterThreeDailyRuns() {
  const site = new Site({ '20240501/closed': 1, '20240501/open': 1, '20240503/file': 1 });
  fs.chmodSync(join(site.source, '20240501/closed'), 0);
  const events = join(site.root, 'events');
  site.setSystemKeys({ notifyCommand: `echo $FERRY_EVENT >>${events}` });
  const today = new Date().toISOString().slice(0, 10).replaceAll('-', '');
  const tomorrow = new Date(Date.now() + 86_400_000).toISOString().slice(0, 10).replaceAll('-', '');
  writeTree(site.source, { [`${today}/`]: '', [`${tomorrow}/`]: '' });
  const keys = {
    srcPrefix: `${site.source}/${DAY}`,
    destPrefix: `${site.destination}/${DAY}`,
    schedule: NEVER,
    timeZone: 'UTC',
  };
  await site.must('start');
  await site.must('submit', site.job(keys));
  const codes = [];
  for (const day of [1, 2, 3]) {
    await site.must('trigger', 'job', '--at', `2024-05-0${day}`);
    codes.push((await site.ferry('wait', 'job')).code);
  }
  expect(codes).toEqual([1, 1, 0]);
  expect((await site.stat()).warnings).toEqual([expect.stringContaining('2 earlier runs have failures')]);
  await site.must('finish', 'job');
  return { site, ended: await site.ferry('wait', 'job'), events };
}

test('failed daily runs keep a job from succeeding, everywhere, until one retry has copied them all', async () => {
  const { site, ended, events } = await afterThreeDailyRuns();
  const cause = '2 earlier runs have failures that no later run has mended';
  expect(ended).toMatchObject({ code: 1, err: expect.stringContaining(cause) });
  expect(await site.stat()).toMatchObject({ state: 'failed', runState: 'succeed', cause });
  expect(await site.summary()).toMatchObject({ state: 'failed', cause });
  expect(await site.summary('--full')).toMatchObject({ state: 'failed', complete: false });
  expect(site.log('job_status.log').findLast((line) => line.includes('JobState'))).toContain('JobState:failed');
  await until('the last notification', () => fs.readFileSync(events, 'utf8') === 'failed\nfailed\nsucceed\nfailed\n');
  expect(await site.must('errors', 'job')).toMatch(/Run 2 itself failed: .*20240502[^]*20240501\/closed/);
  const lists = () => filesIn(join(site.workdir, 'master')).filter((path) => path.endsWith('error.list'));
  expect(lists()).toHaveLength(1);

  fs.chmodSync(join(site.source, '20240501/closed'), 0o600);
  writeTree(site.source, { '20240502/late': 1 });
  await site.must('retry', 'job');
  await site.must('wait', 'job');
  expect([filesIn(site.destination).sort(), lists()]).toEqual([filesIn(site.source).sort(), []]);
  expect(await site.summary('--full')).toMatchObject({ state: 'succeed', complete: true, files: { transferred: 4 } });
});

test('resume --accept dismisses failed daily runs, and the full report still lists what failed', async () => {
  const { site } = await afterThreeDailyRuns();
  expect(await site.must('resume', 'job', '--accept')).toContain('run 1, 2');
  await site.must('wait', 'job');
  expect(await site.summary('--full')).toMatchObject({ state: 'succeed', complete: false, files: { failed: 1 } });
  expect(await site.must('retry', 'job')).toContain('nothing to retry');
});

test('a file that failed and is then deleted is no longer outstanding, and cannot be dismissed before', async () => {
  const site = home.site({ closed: 1, open: 1 });
  fs.chmodSync(join(site.source, 'closed'), 0);
  expect(await site.firstRun({ isIncremental: true })).toMatchObject({ code: 1 });
  expect(await site.ferry('resume', 'job', '--accept')).toMatchObject({ code: 1 });
  fs.rmSync(join(site.source, 'closed'));
  expect(await site.nextRun('finish')).toMatchObject({ state: 'succeed' });
  expect(await site.summary('--full')).toMatchObject({
    state: 'succeed',
    files: { failed: 0 },
    skips: { vanished: 1 },
  });
});

test('running the same job file again withdraws no failure, also with a relative prefix', async () => {
  const site = home.site({ hidden: 1 });
  const path = join(site.source, 'hidden');
  fs.utimesSync(path, 1e9, 1e9);
  fs.chmodSync(path, 0);
  const file = site.job({ srcPrefix: 'source/', modifiedBefore: '2020-01-01' });
  expect(await site.ferry('run', file)).toMatchObject({ code: 1 });
  fs.chmodSync(path, 0o644);
  fs.writeFileSync(path, 'edited, so that the filter hides it');
  expect(await site.ferry('run', file)).toMatchObject({ code: 1 });
  expect(await site.stat()).toMatchObject({ state: 'failed', outstandingRuns: 1 });
});

test('a file that failed stays outstanding while a time filter hides it', async () => {
  const site = home.site({ hidden: 1, mended: 1 });
  const setAll = (mode) => ['hidden', 'mended'].forEach((name) => fs.chmodSync(join(site.source, name), mode));
  for (const name of ['hidden', 'mended']) fs.utimesSync(join(site.source, name), 1e9, 1e9);
  setAll(0);
  await site.firstRun({ isIncremental: true, repeatCount: 1, minAge: 3600 });
  setAll(0o644);
  fs.writeFileSync(join(site.source, 'hidden'), 'edited');
  await site.must('trigger', 'job');
  expect(await site.ferry('wait', 'job')).toMatchObject({ code: 1 });
  expect(JSON.parse(await site.must('errors', 'job', '--json')).groups).toMatchObject([
    { examples: [`${site.source}/hidden`] },
  ]);
  expect(await site.nextRun('finish')).toMatchObject({ state: 'succeed' });
});

test("summary.json has the console's warnings, and several reports can be written at once", async () => {
  const site = home.site({ file: 1 });
  fs.symlinkSync('file', join(site.source, 'link'));
  const { err } = await site.ferry('run', site.job({ symlinks: 'skip' }));
  await Promise.all(Array.from({ length: 6 }, () => site.must('report', 'job')));
  expect((await site.summary()).warnings.map((warning) => `Warning: ${warning}\n`)).toEqual([err]);
  expect(fs.readdirSync(join(site.workdir, 'reports/job'))).toEqual(['1']);
});

test.each([{ isAuditAfterImport: false }, { lastModify: 1 }])(
  'an audit job with %o still compares content',
  async (keys) => {
    const site = home.site({ file: 'right' });
    writeTree(site.destination, { file: 'wrong' });
    const { code, err } = await site.ferry('run', site.job({ jobType: 'audit', ...keys }));
    expect([code, err]).toEqual([1, expect.stringContaining('the copy has other content')]);
  },
);

test('a job file that is corrected and run again can succeed', async () => {
  const site = home.site({ file: 1, 'closed/': '' });
  fs.chmodSync(join(site.source, 'closed'), 0);
  expect(await site.ferry('run', site.job({ srcPrefix: `${site.source}-typo` }))).toMatchObject({ code: 1 });
  expect(await site.ferry('run', site.job())).toMatchObject({ code: 1 });
  await site.must('run', site.job({ excludeRegex: '/closed/' }));
  expect(await site.summary('--full')).toMatchObject({ state: 'succeed', complete: true, files: { failed: 0 } });
});
