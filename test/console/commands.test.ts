import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { Site, until } from '../support/site.ts';
import { KIB, manyFiles, MIB, snapshot, temporariesIn } from '../support/trees.ts';

const TIME = String.raw`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`;
const alivePids = async (site) => (await site.status()).daemons.filter((each) => each.alive).map((each) => each.pid);

test('console.sh copies the shipped example', async () => {
  const site = new Site();
  fs.cpSync('docs', join(site.root, 'docs'), { recursive: true });
  const env = { ...process.env, FERRY_HOME: site.home };
  execFileSync('bash', [resolve('console.sh'), 'run', resolve('conf/local_job.cfg')], { cwd: site.root, env });
  expect(snapshot(join(site.root, 'workdir/example-copy'))).toEqual(snapshot(join(site.root, 'docs')));
  expect((await site.stat('local_test')).files.transferred).toBeGreaterThan(0);
});

test("the runbook gives ossimport's lines, processes and log columns", async () => {
  const site = new Site({ a: 100, 'folder/b': 23 });
  expect(await site.must('deploy')).toContain('deploy success!');
  expect(await site.must('stat')).toMatch(/^no jobs is running or finished\.\n/);
  await site.must('start');
  const processes = execFileSync('ps', ['-efww'], { encoding: 'utf8' }).split('\n');
  const jars = processes.filter((line) => line.includes(site.home) && line.includes('jar'));
  expect(jars.map((line) => /ferry-(\w+) \(\1\.jar\)/.exec(line)[1]).sort()).toEqual(['master', 'tracker', 'worker']);

  expect(await site.must('submit', site.job())).toBe('submit job:job success!\n');
  await site.must('wait', 'job');
  expect((await site.must('stat')).split('\n').slice(0, 10)).toEqual([
    '-------------- job stats ---------------',
    '---------------- job stat ------------------',
    'JobName:job',
    'JobState:Succeed',
    'PendingTasks:0',
    'DispatchedTasks:0',
    'RunningTasks:0',
    expect.stringMatching(/^SucceedTasks:[1-9]$/),
    'FailedTasks:0',
    'ScanFinished:true',
  ]);
  const record = site.log('job_status.log').slice(-8);
  expect(record.map((line) => line.replace(new RegExp(`^\\[${TIME}\\] \\[INFO\\] `), ''))).toEqual([
    'JobName:job',
    'Pending Task Count:0',
    'Dispatched Task Count:0',
    expect.stringMatching(/^Succeed Task Count:/),
    'Failed Task Count:0',
    'Is Scan Finished:true',
    'JobState:succeed',
    'Phase:finished',
  ]);
  expect(site.log('jobsForSls_v1.log').at(-1)).toMatch(
    new RegExp(`^${TIME},[^,]+,local,local,job,1,NORMAL,${TIME},succeed,0,0,\\d,0,2,123,2,123,0,0,\\d+,1$`),
  );
  const paths = `${site.source}/a,${site.destination}/a`;
  expect(site.rows().find((row) => row[16] === '100')[0]).toMatch(
    new RegExp(
      `^${TIME},[^,]+:\\d+,local,${paths},job,1,\\d,${TIME},${TIME},1,succeed,,CRC32C:\\w{8},size\\+time,100$`,
    ),
  );
  const state = fs.readdirSync(site.workdir).filter((name) => name.endsWith('.sqlite'));
  expect(state.includes('ledger.sqlite')).toBe(site.database === undefined);
  for (const name of state) expect(fs.statSync(join(site.workdir, name)).mode & 0o777).toBe(0o600);
  expect(await site.must('retry', 'job')).toBe('job job has nothing to retry\n');
});

test('start and stop may be repeated, also at once, and another home is left alone', async () => {
  const site = new Site();
  const neighbour = new Site();
  await Promise.all([site.must('start'), site.must('start'), neighbour.must('start', 'worker')]);
  const pids = await alivePids(site);
  expect(pids).toHaveLength(3);
  expect(await site.must('start')).toContain('master is already running');
  expect(await alivePids(site)).toEqual(pids);
  await site.must('stop');
  expect(await site.must('stop')).toContain('worker was not running');
  expect(await alivePids(site)).toEqual([]);
  expect(await alivePids(neighbour)).toHaveLength(1);
});

test('run leaves daemons running that it did not start', async () => {
  const site = new Site({ file: 1 });
  await site.must('start', 'tracker');
  const pids = await alivePids(site);
  await site.must('run', site.job());
  expect(await alivePids(site)).toEqual(pids);
});

test('start --foreground ends with its daemons, and says when one died', async () => {
  const site = new Site();
  const first = site.ferry('start', '--foreground');
  await until('the daemons', () => first.outputSoFar().includes('tracker started'));
  first.child.kill('SIGTERM');
  expect((await first).code).toBe(0);

  const second = site.ferry('start', '--foreground');
  await until('the daemons', () => second.outputSoFar().includes('tracker started'));
  await site.kill('worker');
  expect(await second).toMatchObject({ code: 1, err: 'Error: the worker ended unexpectedly\n' });
  expect(await alivePids(site)).toEqual([]);
});

test('a used name is refused until the job is cleaned, and ids are not used again', async () => {
  const site = new Site({ file: 1 });
  expect((await site.ferry('submit', site.job())).err).toContain('daemons that are not running');
  const { id } = await site.stat();
  expect(await site.ferry('submit', site.job())).toMatchObject({
    code: 1,
    err: expect.stringMatching(/^Error: .*please clean it first\n$/),
  });
  expect((await site.ferry('wait', id, '--timeout', '0.1')).code).toBe(3);
  await site.must('clean', id);
  await site.must('submit', site.job());
  expect((await site.stat()).id).not.toBe(id);
});

test.each([[[]], [['master', 'worker', 'tracker']]])('clean after killing %j leaves no temporary', async (victims) => {
  const site = new Site({ large: 40 * MIB, ...manyFiles(100, 100 * KIB) });
  site.limitBandwidth(2 * MIB);
  await site.must('start');
  await site.must('submit', site.job({ taskObjectSizeLimit: '20m' }));
  await site.untilRun((run) => run.bytes.partial > 0);
  await site.kill(...victims);
  expect(await site.ferry('clean', '--all')).toEqual({ code: 0, out: 'clean job:job success!\n', err: '' });
  expect(temporariesIn(site.destination)).toEqual([]);
  expect((await site.status()).jobs).toEqual([]);
});

test.each([
  [['frobnicate'], "unknown command 'frobnicate'"],
  [['wait', 'nobody'], 'there is no job nobody'],
  [['wait', 'job', '--timeout', 'soon'], '--timeout takes seconds'],
  [['submit', 'missing.cfg'], 'there is no job file missing.cfg'],
  [['clean'], 'name the jobs'],
])('the wrong call %j exits with 2', async (args, message) => {
  const { code, err } = await new Site().ferry(...args);
  expect([code, err]).toEqual([2, expect.stringContaining(message)]);
  expect(err).not.toMatch(/^\s+at /m);
});

test('no secret reaches the ledger, a log or the console', async () => {
  const site = new Site({ file: 1 });
  const output = await site.must('run', site.job({ srcSecretKey: 'hunter2-secret' }));
  const refused = await site.ferry('submit', site.job(), '--set', 'destSecretKey=hunter2-secret');
  expect(refused.code).toBe(2);
  const stored = execFileSync('find', [site.workdir, '-type', 'f', '-exec', 'cat', '{}', '+'], { encoding: 'latin1' });
  expect(stored).toContain(site.source);
  expect(output + refused.err + stored).not.toContain('hunter2');
});
