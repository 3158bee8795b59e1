// The daemons go on while a command reads the ledger. Each test lets a run end or begin between two steps of a command.

import fs from 'node:fs';
import { join } from 'node:path';
import { expect, inject, onTestFinished, test, vi } from 'vitest';
import { loadValidContext } from '../../src/app/context.ts';
import { cleanJob } from '../../src/app/jobs/clean.ts';
import { cancelJob, finishJob, pauseJob, triggerJob } from '../../src/app/jobs/control.ts';
import { retryJob } from '../../src/app/jobs/retry.ts';
import { runJob } from '../../src/app/jobs/run.ts';
import { manageTrashAsShown } from '../../src/app/jobs/trash.ts';
import { waitForJob } from '../../src/app/jobs/wait.ts';
import { find } from '../../src/cli/commands/find.ts';
import * as programs from '../../src/process/programs.ts';
import { settingsOf } from '../support/settings.ts';
import { Site } from '../support/site.ts';
import { filesIn, writeTree } from '../support/trees.ts';

const SILENT_OBSERVER = { onProgress() {}, onBlocked() {}, onEnd() {} };

/** Unless the test starts the site's daemons, it alone decides when runs end and begin. */
async function contextOf(site) {
  const context = await loadValidContext({ homeDirectory: site.home, environment: {}, warn: expect.fail });
  context.home.prepare();
  return { ...context, ledger: await site.ledger() };
}

/** The job's first run is in progress, and a second one is queued. */
async function contextWithQueuedRun(keys) {
  const context = await contextOf(new Site());
  const jobId = await context.ledger.jobs.submit(settingsOf(keys), Date.now());
  await context.ledger.jobControl.trigger(jobId, { plannedMs: Date.now(), isLast: false }, Date.now());
  return context;
}

/** Ends the job's current run, and begins the next if one is queued. */
async function advance(ledger) {
  const [run] = await ledger.runs.latest('job');
  if (run.failure === undefined) await ledger.runs.fail(run.id, 'the source is gone');
  await ledger.jobControl.endRun(run.id, Date.now());
  await ledger.jobControl.beginDueRun(run.job.id, Date.now());
}

/** Lets `action` happen once, after the next call of the method has its result and before the caller sees it. */
function afterNextCall(object, method, action) {
  const spy = vi.spyOn(object, method).mockImplementation(async (...args) => {
    spy.mockRestore();
    const result = await object[method](...args);
    await action();
    return result;
  });
}

test.each([
  ['a job that then ends', {}],
  ['a job that makes more runs', { isIncremental: true }],
])('wait counts a queued run once if it begins meanwhile, in %s', async (_, keys) => {
  const context = await contextWithQueuedRun(keys);
  const { ledger } = context;
  afterNextCall(ledger.runs, 'latest', () => advance(ledger).then(() => advance(ledger)));
  const { summary } = await waitForJob(context, 'job', { observer: SILENT_OBSERVER, deadlineMs: 0 });
  expect(summary?.run.number).toBe(2);
});

test('wait gives no result of a run that was the last until finish added one', async () => {
  const context = await contextOf(new Site());
  const { ledger } = context;
  await ledger.jobs.submit(settingsOf(), Date.now());
  afterNextCall(ledger.runs, 'latest', () => finishJob(context, 'job').then(() => advance(ledger)));
  const { summary } = await waitForJob(context, 'job', { observer: SILENT_OBSERVER, deadlineMs: 0 });
  expect(summary?.run.number).toBeUndefined();
});

test('wait goes on to the last run if submit --replace has put another before it', async () => {
  const context = await contextOf(new Site());
  const { ledger } = context;
  const settings = settingsOf({ isIncremental: true });
  const jobId = await ledger.jobs.submit(settings, Date.now());
  await finishJob(context, 'job');
  afterNextCall(ledger.runs, 'latest', async () => {
    await ledger.jobControl.replace(jobId, () => settings, false, Date.now());
    for (let ended = 0; ended < 3; ended++) await advance(ledger);
  });
  const { summary } = await waitForJob(context, 'job', { observer: SILENT_OBSERVER, deadlineMs: 0 });
  expect(summary?.run.number).toBe(3);
});

test('wait does not go back to an earlier run if the later one is replaced', async () => {
  const context = await contextOf(new Site());
  const { ledger } = context;
  const jobId = await ledger.jobs.submit(settingsOf(), Date.now());
  afterNextCall(ledger.runs, 'latest', async () => {
    await triggerJob(context, 'job').then(() => advance(ledger));
    // A poll that finds run 2 in progress goes on to read which daemons are up.
    afterNextCall(ledger.members, 'all', async () => {
      await ledger.jobControl.replace(jobId, () => settingsOf({ isIncremental: true }), false, Date.now());
      await advance(ledger).then(() => advance(ledger));
    });
  });
  const { summary } = await waitForJob(context, 'job', { observer: SILENT_OBSERVER });
  expect(summary.run.number).toBe(3);
});

test('a pause lasts if one retried run ends and the next is reopened, and ends with the job', async () => {
  const context = await contextWithQueuedRun();
  const { ledger } = context;
  await advance(ledger).then(() => advance(ledger));
  await retryJob(context, 'job');
  await pauseJob(context, 'job');
  await advance(ledger);
  const [reopened] = await ledger.runs.latest('job');
  expect([reopened.number, reopened.state, reopened.job.scheduleState.hold]).toEqual([2, 'running', 'paused']);
  await advance(ledger);
  expect((await ledger.runs.latest('job'))[0].job.scheduleState.hold).toBeUndefined();
});

test.each([
  ['pause', pauseJob],
  ['cancel', cancelJob],
  ['clean', (context, name) => cleanJob(context, name, async () => true)],
])('%s waits for the transfers of a run that has begun meanwhile', async (_, command) => {
  const context = await contextWithQueuedRun();
  const { ledger } = context;
  let second;
  afterNextCall(ledger.runs, 'latest', async () => {
    await advance(ledger);
    [second] = await ledger.runs.latest('job');
  });
  const isBeingCopied = vi.spyOn(ledger, 'isBeingCopied');
  await command(context, 'job');
  expect(second.number).toBe(2);
  expect(isBeingCopied).toHaveBeenCalledWith(second.id);
});

test('the full report of clean ends with a run that began while clean asked its question', async () => {
  const context = await contextWithQueuedRun();
  await cleanJob(context, 'job', () => advance(context.ledger).then(() => true));
  const page = fs.readFileSync(join(context.home.reportsDirectory('job'), 'full/signoff.html'), 'utf8');
  expect(page).toContain('The cause: the job was cleaned');
});

test('run starts no second run if the one that it has submitted ends at once', async () => {
  const context = await contextOf(new Site());
  const { ledger } = context;
  afterNextCall(ledger.jobs, 'submitOrResume', () => advance(ledger));
  // Throwing here ends the command before it starts the daemons.
  const onStart = (start) => {
    throw start;
  };
  const running = runJob(context, { settings: settingsOf(), overrides: [] }, { observer: SILENT_OBSERVER, onStart });
  await expect(running).rejects.toEqual({ how: 'submitted', runNumber: 1 });
  expect(await ledger.runs.latest('job')).toMatchObject([{ number: 1 }]);
});

test('find vouches for no folder whose run ends while the records are printed', async () => {
  const site = new Site({ 'folder/old': 1 });
  await site.firstRun({ isIncremental: true });
  await site.must('stop');
  writeTree(site.source, { 'folder/new': 1 });
  await site.must('trigger', 'job');
  vi.stubEnv('FERRY_HOME', site.home);
  const write = vi.spyOn(process.stdout, 'write').mockImplementation((_, done) => {
    write.mockRestore();
    void site
      .must('start')
      .then(() => site.must('wait', 'job'))
      .then(() => done(), done);
  });
  const warnings = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => vi.unstubAllEnvs().restoreAllMocks());
  expect(await find('job', 'folder', {})).toBe(1);
  expect(warnings).toHaveBeenCalledWith(expect.stringContaining('its run has not ended'));
});

test('emptying the trash as it was shown deletes nothing that a run adds, or may add', async () => {
  const site = new Site({ first: 1, second: 2, kept: 3 });
  await site.firstRun({ isIncremental: true, onSourceDelete: 'trash', maxDeletePercent: 100 });
  const context = await contextOf(site);
  const { runs } = context.ledger;
  // The helper process that visits the trash can start only from the build.
  vi.spyOn(programs, 'programPath').mockImplementation((name) => join(inject('build'), `${name}.js`));
  onTestFinished(() => vi.restoreAllMocks());
  const trashed = () => filesIn(join(site.destination, '.ferry/trash')).map((path) => path.split('/').at(-1));
  fs.rmSync(join(site.source, 'first'));
  await site.nextRun();

  fs.rmSync(join(site.source, 'second'));
  writeTree(site.source, { closed: 1 });
  fs.chmodSync(join(site.source, 'closed'), 0);
  const makeFailingRun = () => site.must('trigger', 'job').then(() => site.ferry('wait', 'job'));
  // The count reads the runs once, and so does the emptying.
  afterNextCall(runs, 'ofJob', () => afterNextCall(runs, 'ofJob', makeFailingRun));
  expect(await manageTrashAsShown(context, 'job', 'empty', undefined, 1)).toMatchObject({ files: 1 });
  expect(trashed()).toEqual(['second']);

  await site.must('stop');
  await site.must('retry', 'job');
  await expect(manageTrashAsShown(context, 'job', 'empty', undefined, 1)).rejects.toThrow('may still add files');
  expect(trashed()).toEqual(['second']);
  await site.must('pause', 'job');
  fs.renameSync(site.destination, `${site.destination}-away`);
  await expect(manageTrashAsShown(context, 'job', 'empty', undefined, 0)).rejects.toThrow('count is not complete');
  fs.renameSync(`${site.destination}-away`, site.destination);
  await manageTrashAsShown(context, 'job', 'empty', undefined, 1);
  expect(trashed()).toEqual([]);
});
