import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Site, until } from '../support/site.ts';
import { filesIn, KIB, manyFiles, MIB, snapshot } from '../support/trees.ts';

// These tests assert only a minimum duration, so a slow machine cannot fail them. The benchmark measures how closely
// the rate follows a limit.
test.each([
  [
    'small files under a device window',
    manyFiles(750, 4 * KIB),
    { jobNetFlowLimiter: 'worker-level-netflow-policy,000000:235959:1m' },
  ],
  [
    'large files under a job window',
    { a: 1500 * KIB, b: 1500 * KIB },
    { jobNetFlowLimiter: 'job,000000:235959:1048576' },
  ],
  ['large files under the fixed cap', { a: 1500 * KIB, b: 1500 * KIB }, { 'workerMaxThroughput(KB/s)': 1024 }],
])('%s cannot end sooner than the limit allows', async (_, files, system) => {
  const site = new Site(files);
  site.setSystemKeys(system);
  await site.must('run', site.job({ taskObjectSizeLimit: '1m' }));
  await site.expectPerfectCopy();
  const { startedMs, endedMs } = await site.untilRun(() => true);
  expect(endedMs - startedMs).toBeGreaterThan(2700);
});

test('edits reach a file in flight: 0 holds it, a bad edit changes nothing, and no limit lets it go', async () => {
  const site = new Site({ large: 100 * MIB });
  site.limitBandwidth(2 * MIB);
  const running = site.ferry('run', site.job());
  await site.untilRun((run) => run.bytes.partial > 0);
  expect((await site.stat()).limitBytesPerSecond).toBe(2 * MIB);

  site.limitBandwidth(0);
  await until(
    'the hold',
    async () => running.outputSoFar().includes('held by a limit of 0') && (await site.stat()).tasks.running === 0,
  );
  const partialBytes = (await site.stat()).bytes.partial;
  site.setSystemKeys({ jobNetFlowLimiter: 'worker-level-netflow-policy,25:00:fast' });
  await until('the warning', () => site.log('worker.log').some((line) => line.includes('the last good value stays')));
  expect(await site.stat()).toMatchObject({ limitBytesPerSecond: 0, bytes: { partial: partialBytes } });

  site.setSystemKeys({});
  expect((await running).code).toBe(0);
  await site.expectPerfectCopy();
});

test('jobs run side by side, and one that is held keeps no other waiting', async () => {
  const site = new Site(manyFiles(200, KIB));
  site.setSystemKeys({ jobNetFlowLimiter: 'held,000000:235959:0;typo,000000:235959:1' });
  const jobs = ['held', 'one', 'two'].map((jobName) => site.job({ jobName, destPrefix: join(site.root, jobName) }));
  await site.must('submit', ...jobs);
  await site.must('start');
  for (const name of ['one', 'two']) {
    await site.must('wait', name);
    expect(snapshot(join(site.root, name))).toEqual(snapshot(site.source));
  }
  expect(filesIn(join(site.root, 'held'))).toEqual([]);
  expect((await site.status()).warnings).toEqual(['jobNetFlowLimiter names typo, which is no job']);
});

test('past maxRunningJobs, a job waits as starting', async () => {
  const site = new Site({ file: 1 });
  site.setSystemKeys({ maxRunningJobs: 1, jobNetFlowLimiter: 'first,000000:235959:0' });
  await site.must('submit', site.job({ jobName: 'first', destPrefix: join(site.root, 'first') }), site.job());
  await site.must('start');
  await site.untilRun((run) => run.scanFinished, 'first');
  expect((await site.stat()).phase).toBe('starting');
  await site.must('clean', 'first');
  await site.must('wait', 'job');
  await site.expectPerfectCopy();
});
