import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sharedHome } from '../support/shared-home.ts';
import { Site, until } from '../support/site.ts';
import { filesIn, KIB, manyFiles, MIB, snapshot, temporariesIn } from '../support/trees.ts';

const home = sharedHome();

const phases = async (site) => Object.fromEntries((await site.status()).jobs.map(({ name, phase }) => [name, phase]));
const jobsOf = (site, keysByName) =>
  Object.entries(keysByName).map(([jobName, keys]) =>
    site.job({ jobName, destPrefix: join(site.root, jobName), ...keys }),
  );

test('pause stops a file in its parts, keeps every byte across a restart, and update lifts its cap', async () => {
  const site = new Site({ large: 60 * MIB });
  const parts = { multipartUploadThreshold: '1m', multipartUploadPartSize: '20m', uploadThreadNumPerLargeFile: 3 };
  await site.must('start');
  await site.must('submit', site.job({ maxBandwidth: '3m', ...parts }));
  await site.untilRun((run) => run.bytes.partial > 0);
  await site.must('pause', 'job');
  const paused = await site.stat();
  expect(paused).toMatchObject({
    state: 'running',
    phase: 'paused',
    tasks: { running: 0 },
    limitBytesPerSecond: 3 * MIB,
  });
  const temporary = join(site.destination, temporariesIn(site.destination)[0]);
  const { ino } = fs.statSync(temporary);
  const [written, original] = [temporary, join(site.source, 'large')].map((path) => fs.readFileSync(path));
  const writtenKib = Array.from({ length: Math.floor(written.length / KIB) }).filter(
    (_, index) => written.readDoubleBE(index * KIB) !== 0,
  );
  expect(Math.abs(writtenKib.length * KIB - paused.bytes.partial)).toBeLessThan(8 * KIB);
  expect(written.subarray(0, KIB)).toEqual(original.subarray(0, KIB));

  await site.must('stop');
  await site.must('start');
  expect(await site.ferry('wait', 'job', '--timeout', '0')).toMatchObject({
    code: 3,
    out: expect.stringContaining('it was paused'),
  });
  await site.must('resume', 'job');
  await site.untilRun((run) => run.bytes.partial > paused.bytes.partial);
  await site.must('update', 'job', '--set', 'maxBandwidth=off');
  await site.must('wait', 'job');
  await site.expectPerfectCopy();
  expect(fs.statSync(join(site.destination, 'large')).ino).toBe(ino);
});

test('cancel ends a job as failed with no temporary left, and trigger begins it again', async () => {
  const site = new Site({ large: 30 * MIB });
  await site.must('start');
  await site.must('submit', site.job({ maxBandwidth: '2m' }));
  await site.untilRun((run) => run.bytes.partial > 0);
  await site.must('stop', 'tracker');
  await site.must('cancel', 'job');
  expect(await phases(site)).toEqual({ job: 'stopping' });
  await site.must('start');
  expect(await site.ferry('wait', 'job')).toMatchObject({ code: 1, err: expect.stringContaining('cancelled') });
  expect(await site.stat()).toMatchObject({ state: 'failed', phase: 'finished', bytes: { partial: 0 } });
  expect(filesIn(site.destination)).toEqual([]);
  expect(await site.ferry('retry', 'job')).toMatchObject({
    code: 1,
    err: expect.stringContaining('ferry trigger job starts a new run'),
  });

  await site.must('update', 'job', '--set', 'maxBandwidth=');
  await site.must('trigger', 'job');
  await site.must('wait', 'job');
  await site.expectPerfectCopy();
});

test('held jobs wait as created; a command on several reports each refusal, and goes on', async () => {
  const site = home.site({ file: 1 });
  await site.must(
    'submit',
    '--hold',
    '--priority',
    'low',
    ...jobsOf(site, { one: {}, two: {}, three: { schedule: 'daily 3' } }),
  );
  expect(await phases(site)).toEqual({ one: 'created', two: 'created', three: 'created' });
  expect(await site.ferry('resume', 'nobody', 'one')).toMatchObject({ code: 1, out: 'resume job:one success!\n' });
  await site.must('wait', 'one');
  expect(await site.ferry('pause', 'one')).toMatchObject({ code: 1, err: expect.stringContaining('has finished') });

  await site.must('update', '--all', '--priority', 'HIGH');
  expect(await site.must('cancel', '--all')).toBe('cancel job:two success!\ncancel job:three success!\n');
  expect((await site.status()).jobs.map(({ name, state, priority }) => `${name} ${state} ${priority}`)).toEqual([
    'one succeed LOW',
    'two failed HIGH',
    'three failed HIGH',
  ]);
  expect((await site.ferry('wait', 'three')).code).toBe(1);
  expect(fs.existsSync(join(site.root, 'two'))).toBe(false);
});

test.each([
  ['destPrefix=/elsewhere', 'destPrefix cannot change'],
  ['maxBandwith=1m', 'did you mean maxBandwidth'],
  ['maxFilesPerSecond=0', 'write off'],
  ['srcSecretKey=hunter2', 'pass a secret as'],
])('update --set %s changes nothing', async (override, message) => {
  const site = new Site();
  await site.must('submit', site.job());
  const refused = await site.ferry('update', 'job', '--set', 'priority=HIGH', '--set', override);
  expect(refused).toMatchObject({ code: 2, err: expect.stringContaining(message) });
  expect((await site.stat()).priority).toBe('NORMAL');
});

test('a HIGH job starts while a LOW one runs and takes its bandwidth, while a second LOW job waits', async () => {
  const site = new Site({ large: 400 * MIB });
  site.setSystemKeys({ maxRunningJobs: 1, 'workerMaxThroughput(KB/s)': 4096 });
  const [low, later, high] = jobsOf(site, {
    low: { priority: 'LOW' },
    later: { priority: 'LOW' },
    high: { priority: 'HIGH' },
  });
  await site.must('start');
  await site.must('submit', low, later);
  await site.untilRun((run) => run.bytes.partial > 0, 'low');
  await site.must('submit', high);
  const written = (name) => fs.statSync(join(site.root, name, temporariesIn(join(site.root, name))[0])).size;
  await site.untilRun((run) => run.bytes.partial > 0, 'high');
  const before = { low: written('low'), high: written('high') };
  await until('the HIGH job to go on', () => written('high') > before.high + 12 * MIB);
  expect(written('low') - before.low).toBeLessThan(6 * MIB);
  expect(await phases(site)).toEqual({ low: 'migrating', later: 'starting', high: 'migrating' });

  await site.must('pause', 'low', 'high');
  await site.untilRun((run) => run.bytes.partial > 0, 'later');
});

test('maxFilesPerSecond and concurrentTasks hold', async () => {
  const site = home.site(manyFiles(150, 1));
  const running = site.ferry('run', site.job({ maxFilesPerSecond: 50, concurrentTasks: 1, taskObjectCountLimit: 10 }));
  const dispatched = new Set();
  const { startedMs, endedMs } = await site.untilRun(
    (run) => dispatched.add(run.tasks.dispatched) && run.state === 'succeed',
  );
  expect((await running).code).toBe(0);
  expect(Math.max(...dispatched)).toBe(1);
  expect(endedMs - startedMs).toBeGreaterThan(2500);
});

test('under maxConcurrentTasks=1, a HIGH job takes the one task from a LOW job, and gives it back', async () => {
  const site = new Site({ a: 20 * MIB, b: 20 * MIB });
  site.setSystemKeys({ maxConcurrentTasks: 1 });
  const slow = { maxBandwidth: '1m', taskObjectSizeLimit: '1m' };
  const [low, high] = jobsOf(site, { low: { priority: 'LOW', ...slow }, high: { priority: 'HIGH', ...slow } });
  const running = async (wanted) => (await site.status()).jobs.map(({ tasks }) => tasks.running).join() === wanted;
  await site.must('start');
  await site.must('submit', low);
  await until('the LOW job', () => running('1'));
  await site.must('submit', high);
  await until('the HIGH job alone', () => running('0,1'));
  await site.must('update', '--all', '--set', 'maxBandwidth=off');
  for (const name of ['low', 'high']) {
    await site.must('wait', name);
    expect(snapshot(join(site.root, name))).toEqual(snapshot(site.source));
  }
});

test('a job waits outside its runWindow, until an update opens it', async () => {
  const site = home.site({ file: 1 });
  const hour = (later) => `${(new Date().getUTCHours() + later) % 24}:00`;
  const running = site.ferry('run', site.job({ runWindow: `${hour(3)}-${hour(4)}`, timeZone: 'UTC' }));
  await until('the console to say so', () => running.outputSoFar().includes('outside its runWindow'));
  expect(await phases(site)).toEqual({ job: 'paused' });
  await site.must('update', 'job', '--set', `runWindow=${hour(23)}-${hour(2)}`);
  expect((await running).code).toBe(0);
});

test('the master starts a scheduled run by itself, and maxRuns ends the job', async () => {
  const site = new Site({ file: 1 });
  const due = new Date(Math.ceil(Date.now() / 1000) * 1000 + 60_000);
  const job = site.job({
    schedule: `${due.getUTCSeconds()} ${due.getUTCMinutes()} * * * *`,
    timeZone: 'UTC',
    maxRuns: 1,
  });
  await site.must('submit', job);
  expect(await site.stat()).toMatchObject({ phase: 'created', nextRunAt: due.toISOString() });
  // The daemons' clock runs a minute ahead.
  site.environment.NODE_OPTIONS = '--import=data:text/javascript,{const{now}=Date;Date.now=()=>now()+61000}';
  await site.must('start');
  await site.must('wait', 'job');
  expect(await site.stat()).toMatchObject({ state: 'succeed', run: 1, nextRunAt: null });
  expect(JSON.parse(await site.must('history', 'job', '--json')).runs).toMatchObject([
    { plannedAt: due.toISOString() },
  ]);
});
