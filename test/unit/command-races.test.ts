// The daemons go on while a command reads the ledger. Each test lets a run end or begin between two steps of a command.

import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { loadValidContext } from '../../src/app/context.ts';
import { cleanJob } from '../../src/app/jobs/clean.ts';
import { cancelJob, pauseJob } from '../../src/app/jobs/control.ts';
import { runJob } from '../../src/app/jobs/run.ts';
import { waitForJob } from '../../src/app/jobs/wait.ts';
import { settingsOf } from '../support/settings.ts';
import { Site } from '../support/site.ts';

const SILENT_OBSERVER = { onProgress() {}, onBlocked() {}, onEnd() {} };

/** No daemon runs in this home, so the test decides when runs end and begin. */
async function contextWithoutDaemons() {
  const site = new Site();
  const context = await loadValidContext({ homeDirectory: site.home, environment: {}, warn: expect.fail });
  context.home.prepare();
  return { ...context, ledger: await site.ledger() };
}

/** The job's first run is in progress, and a second one is queued. */
async function contextWithQueuedRun(keys) {
  const context = await contextWithoutDaemons();
  const jobId = await context.ledger.jobs.submit(settingsOf(keys), Date.now());
  await context.ledger.jobControl.trigger(jobId, { plannedMs: Date.now(), isLast: false }, Date.now());
  return context;
}

/** Ends the job's current run, and begins the next if one is queued. */
async function advance(ledger) {
  const [run] = await ledger.runs.latest('job');
  await ledger.runs.fail(run.id, 'the source is gone');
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
  const context = await contextWithoutDaemons();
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
