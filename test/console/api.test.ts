import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { dashboardOf, TOKEN } from '../support/dashboard.ts';
import { httpProxy } from '../support/http-proxy.ts';
import { stopAfterTest } from '../support/server-lifetime.ts';
import { Site, until } from '../support/site.ts';
import { KIB, manyFiles, MIB, snapshot, textsIn } from '../support/trees.ts';

test('a job is checked, submitted, controlled and reported through the API, and clean removes its metrics', async () => {
  const site = new Site({ ...manyFiles(20, KIB), closed: 1 });
  fs.chmodSync(join(site.source, 'closed'), 0);
  const { callApi, startOutput, url } = await dashboardOf(site);
  expect(startOutput).toContain(`dashboard: ${url}`);
  const config = fs.readFileSync(site.job(), 'utf8');

  expect(await callApi('POST /api/jobs', { config: `${config}auditMod=simple` })).toMatchObject({
    status: 400,
    body: { errors: ['input:5: unknown key auditMod; did you mean auditMode?'] },
  });
  expect((await callApi('POST /api/check', { config })).body.output).toContain('Would copy: 21 files, 20.0 KiB');
  expect((await callApi('POST /api/jobs', { config, hold: true })).status).toBe(200);
  expect((await callApi('POST /api/jobs', { config })).status).toBe(409);
  expect((await callApi('PATCH /api/jobs/job', { priority: 'HIGH', maxBandwidth: '9m' })).status).toBe(200);
  expect((await callApi('PATCH /api/jobs/job', { srcPrefix: '/elsewhere' })).status).toBe(400);
  expect((await callApi('GET /api/jobs/job')).body).toMatchObject({
    held: true,
    priority: 'HIGH',
    limitBytesPerSecond: 9 * MIB,
  });
  await callApi('POST /api/jobs/job/resume');
  expect((await site.ferry('wait', 'job')).code).toBe(1);
  expect((await callApi('GET /api/jobs/job/errors?run=1')).body.groups).toMatchObject([
    { count: 1, examples: [`${site.source}/closed`] },
  ]);

  fs.chmodSync(join(site.source, 'closed'), 0o644);
  await callApi('POST /api/jobs/job/retry');
  await site.must('wait', 'job');
  expect(snapshot(site.destination)).toEqual(snapshot(site.source));
  expect((await callApi('GET /api/status')).body).toMatchObject({ ...(await site.status()), readOnly: false });
  expect((await callApi('GET /api/jobs/job/runs')).body.runs).toMatchObject([{ run: 1, state: 'succeed' }]);
  const [list] = (await callApi('GET /api/jobs/job/reports/1')).body.lists;
  const { body: csv } = await callApi(`GET /api/jobs/job/reports/1/${list.file}`);
  expect([list.rows, createHash('sha256').update(csv).digest('hex')]).toEqual([21, list.sha256]);
  for (const path of [
    'job/reports/1/../../../ledger.sqlite',
    'job/reports/1/..%2F..%2F..%2Flogs%2Fmaster.log',
    '--all',
  ])
    expect((await callApi(`GET /api/jobs/${path}`)).status, path).toBe(404);

  const { body: metrics } = await callApi('GET /metrics');
  expect(metrics.split('\n')).toEqual(
    expect.arrayContaining([
      'ferry_job_files{name="job",kind="transferred"} 21',
      'ferry_job_state{name="job",state="succeed"} 1',
      'ferry_daemons{role="worker"} 1',
    ]),
  );
  await site.must('clean', 'job');
  expect((await callApi('GET /metrics')).body).not.toContain('name="job"');
  await site.must('stop', 'worker');
  expect(await callApi('GET /healthz', undefined, {})).toMatchObject({ status: 503, body: { missing: ['worker'] } });
});

test('without a token it is read-only and on loopback; with one, every route needs it', async () => {
  const site = new Site({ file: 1 });
  const { callApi, configure, port } = await dashboardOf(site, {});
  await site.must('submit', site.job(), '--hold');
  const statusOf = async (...request) => (await callApi(...request).catch(() => ({}))).status;
  expect(await statusOf('GET /api/status')).toBe(200);
  expect(await statusOf('POST /api/jobs/job/resume')).toBe(403);
  for (const headers of [{ host: `rebound.example:${port}` }, { 'sec-fetch-site': 'cross-site' }])
    expect(await statusOf('GET /api/status', undefined, headers)).toBe(403);
  configure({ httpListen: `0.0.0.0:${port}` });
  const { out, err } = await site.ferry('start');
  expect([out, err]).toEqual([
    expect.stringContaining(`http://127.0.0.1:${port}/`),
    expect.stringContaining('127.0.0.1 only'),
  ]);

  configure({ httpToken: TOKEN });
  await until('the token to count', async () => (await statusOf('GET /api/status')) === 401);
  const [right, wrong] = [TOKEN, `${TOKEN}x`].map((token) => ({ authorization: `Bearer ${token}` }));
  for (const line of ['GET /metrics', 'GET /api/jobs/job', 'GET /%61pi/status', 'POST /api/jobs/job/resume'])
    expect([await statusOf(line), await statusOf(line, undefined, wrong)], line).toEqual([401, 401]);
  expect(await site.stat()).toMatchObject({ held: true });
  expect(
    await callApi('POST /api/check', undefined, {
      ...right,
      'content-type': 'application/json',
      'content-length': MIB + 1,
    }),
  ).toMatchObject({
    status: 413,
    body: { errors: ['the request is over 1.0 MiB, the limit'] },
  });
  expect((await callApi('GET /')).headers['content-security-policy']).toContain("frame-ancestors 'none'");
  expect(site.log('tracker.log').join()).not.toContain(TOKEN);
});

test('notifyCommand is run for an interruption, a failure and a success, and its own failure stops nothing', async () => {
  const site = new Site({ ...manyFiles(300, 4 * KIB), closed: 1 });
  const eventsFile = join(site.home, 'events');
  const notifyCommand = `"cat" >>"${eventsFile}"; test "$FERRY_EVENT" != "failed"`;
  const events = () =>
    fs.existsSync(eventsFile) ? fs.readFileSync(eventsFile, 'utf8').split('\n').slice(0, -1).map(JSON.parse) : [];
  fs.chmodSync(join(site.source, 'closed'), 0);
  site.setSystemKeys({ notifyCommand });
  await site.must('start');
  await site.must('submit', site.job({ maxBandwidth: '50k' }));
  await site.untilRun((run) => run.files.transferred > 0);
  fs.renameSync(site.destination, join(site.root, 'away'));
  await until('the first', () => events().length === 1);
  fs.renameSync(join(site.root, 'away'), site.destination);
  await site.must('update', 'job', '--set', 'maxBandwidth=off');
  await until('the logged failure', () =>
    site.log('tracker.log').join().includes('notifyCommand for job job (failed) exited with 1'),
  );
  fs.chmodSync(join(site.source, 'closed'), 0o644);
  await site.must('retry', 'job');
  await until('the last', () => events().length === 3);
  expect(events()).toMatchObject([
    { event: 'interrupted', name: 'job', phase: 'interrupted', cause: expect.stringContaining(site.destination) },
    { event: 'failed', state: 'failed', files: { failed: 1 } },
    { event: 'succeed', state: 'succeed', files: { transferred: 301 } },
  ]);
});

test('without httpToken, no route shows file names or writes a report', async () => {
  const site = new Site({ file: 1 });
  const { callApi } = await dashboardOf(site, {});
  await site.must('run', site.job());
  const statusOf = async (path) => (await callApi(`GET /api/jobs/job${path}`)).status;
  const paths = ['', '/runs', '/errors', '/reports/1', '/reports/1/summary.json'];
  paths.push('/settings', '/files?path=file', '/changes', '/trash', '/deletions', '/deletions.list');
  expect(await Promise.all(paths.map(statusOf))).toEqual([200, 200, ...Array(9).fill(403)]);
  expect(fs.existsSync(join(site.workdir, 'reports'))).toBe(false);
});

test('a change answers with the lines of the console, and relative paths start at the home', async () => {
  const site = new Site({ file: 1 });
  const { callApi } = await dashboardOf(site);
  const config = `\uFEFFjobName=job\nsrcType=local\nsrcPrefix=../source\ndestPrefix=../destination\n`;
  const answer = async (...request) => {
    const { status, body } = await callApi(...request);
    return [status, { output: body.output, warnings: body.warnings, errors: body.errors }];
  };
  const lines = (output, warnings = [], errors = []) => ({ output, warnings, errors });

  expect(await answer('POST /api/jobs', { config, hold: true })).toEqual([
    200,
    lines(['submit job:job success!', 'It starts with ferry resume job']),
  ]);
  expect((await site.stat()).source).toBe(`${site.source}/`);
  expect(await answer('POST /api/jobs/job/trigger')).toEqual([
    200,
    lines(['trigger job:job success!'], ['the run waits for ferry resume job']),
  ]);
  expect(await answer('PATCH /api/jobs/job', { priority: 'x', maxBandwidth: 'y' })).toEqual([
    400,
    lines([], [], [expect.stringContaining('priority'), expect.stringContaining('maxBandwidth')]),
  ]);
  expect(await answer('POST /api/jobs/job/cancel')).toEqual([200, lines(['cancel job:job success!'])]);
  expect(await answer('POST /api/jobs/job/resume')).toEqual([409, lines([], [], [expect.any(String)])]);
  expect(await answer('GET /api/jobs/job/errors?run=9')).toEqual([
    400,
    { errors: [expect.stringContaining('no run 9')] },
  ]);
});

test('a call that hangs delays no action, answers 500 if its process dies, and ends with its client or the tracker', async () => {
  const site = new Site({ file: 1 });
  const { callApi, url } = await dashboardOf(site);
  await site.must('submit', site.job(), '--hold');
  const silent = await stopAfterTest(httpProxy(0, () => new Promise(() => {})));
  const bucket = { srcType: 's3', srcDomain: `http://${silent.address}`, srcBucket: 'bucket', srcPrefix: 'data/' };
  const config = fs.readFileSync(
    site.job({ ...bucket, jobName: 'hung', srcAccessKey: 'a', srcSecretKey: 'b' }),
    'utf8',
  );
  const [tracker] = await site.daemons('tracker');
  const processTable = () => execFileSync('ps', ['-eo', 'pid=,ppid=,args='], { encoding: 'utf8' });
  const checkPids = (parent) =>
    Array.from(processTable().matchAll(new RegExp(`^ *(\\d+) +${parent} ferry-api check`, 'gm')), ([, pid]) =>
      Number(pid),
    );

  const leaving = new AbortController();
  const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' };
  const left = fetch(`${url}api/check`, {
    method: 'POST',
    headers,
    body: JSON.stringify({ config }),
    signal: leaving.signal,
  });
  await until('the check to begin', () => checkPids(tracker.pid).length === 1);
  leaving.abort();
  await expect(left).rejects.toThrow('aborted');
  await until('the check to end with its client', () => checkPids(tracker.pid).length === 0);

  const checks = [1, 2].map(() => callApi('POST /api/check', { config }).catch(() => 'disconnected'));
  await until('both checks to begin', () => checkPids(tracker.pid).length === 2);
  expect((await callApi('POST /api/jobs/job/resume')).status).toBe(200);
  const [killed, survivor] = checkPids(tracker.pid);
  process.kill(killed, 'SIGKILL');
  expect(await Promise.race(checks)).toMatchObject({ status: 500, body: { errors: ['check ended unexpectedly'] } });

  expect(await site.ferry('stop', 'tracker')).toEqual({ code: 0, out: 'tracker stopped\n', err: '' });
  await until('the other check to end', () => !checkPids('\\d+').includes(survivor));
});

test('fields are data, all mistakes come at once, and a confirmation counts only for what it was shown', async () => {
  const site = new Site({ 'Lot #4/kept': 1, 'Lot #4/gone': 2 });
  const { callApi } = await dashboardOf(site);
  const srcPrefix = join(site.source, 'Lot #4');
  const keys = { jobName: 'job', srcType: 'local', srcPrefix, destPrefix: site.destination, isIncremental: 'true' };
  const mistakesOf = async (body) => (await callApi('POST /api/jobs', body)).body.mistakes.map(({ key }) => key);

  expect(await mistakesOf({ config: 'jobType=audit', keys: { ...keys, jobType: 'import' } })).toEqual(['jobType']);
  expect((await callApi('POST /api/jobs', { keys: { ...keys, onSourceDelete: 'trash' }, contact: true })).status).toBe(
    200,
  );
  const wrong = { ...keys, srcPrefix: `${srcPrefix}x`, destPrefix: join(srcPrefix, 'kept', 'below') };
  expect(await mistakesOf({ keys: wrong, contact: true })).toEqual(['jobName', 'srcPrefix', 'destPrefix']);
  await site.must('wait', 'job');
  expect((await callApi('GET /api/jobs/job/settings')).body.keys).toMatchObject({ srcPrefix: `${srcPrefix}/` });

  fs.rmSync(srcPrefix + '/gone');
  fs.rmSync(srcPrefix + '/kept');
  expect((await callApi('POST /api/actions/trigger', { jobs: ['j*', 'nobody'] })).body).toMatchObject({
    output: ['trigger job:job success!'],
    errors: [expect.stringContaining('there is no job nobody')],
  });
  await site.untilInterrupted(/to the trash/);
  const { cause, decision } = (await callApi('GET /api/jobs/job')).body;
  expect([decision, (await callApi('GET /api/jobs/job/deletions.list')).body.split('\n').sort()]).toEqual([
    'deletions',
    ['', 'gone', 'kept'],
  ]);
  expect((await callApi('POST /api/jobs/job/accept', { cause: cause.replace('2 files', '1 file') })).status).toBe(409);
  expect(textsIn(site.destination)).toHaveProperty('gone');
  expect((await callApi('POST /api/jobs/job/accept', { cause })).status).toBe(200);
  await site.must('wait', 'job');

  expect((await callApi('POST /api/jobs/job/trash/empty', { files: 1 })).status).toBe(409);
  expect((await callApi('POST /api/jobs/job/trash/restore', { files: 2 })).body).toMatchObject({ files: 2, bytes: 3 });
  expect(Object.keys(textsIn(site.destination)).sort()).toEqual(['gone', 'kept']);
});
