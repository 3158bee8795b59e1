import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, inject, onTestFinished, test } from 'vitest';
import { httpProxy } from '../support/http-proxy.ts';
import { MockOss } from '../support/mock-oss.ts';
import { stopAfterTest } from '../support/server-lifetime.ts';
import { Site, until } from '../support/site.ts';
import { destinationKeys, folderWith, ossStore, sourceKeys } from '../support/test-stores.ts';
import { KIB, manyFiles, MIB, snapshot } from '../support/trees.ts';

test('copy draws a bar on a terminal, Ctrl-C leaves a job that resumes, and the last lines say what was done', async () => {
  const site = new Site({ ...manyFiles(200, 4 * KIB), large: 4 * MIB });
  execFileSync('mkfifo', [join(site.source, 'pipe')]);
  const command = `exec ${process.execPath} ${inject('build')}/console.js copy source destination --set maxBandwidth=100k`;
  const terminal = spawn('script', ['--quiet', '--return', '--command', command, '/dev/null'], {
    cwd: site.root,
    env: { ...process.env, FERRY_HOME: site.home, TERM: 'xterm' },
  });
  onTestFinished(() => void terminal.kill('SIGKILL'));
  let screen = '';
  terminal.stdout.setEncoding('utf8').on('data', (text) => (screen += text));
  const frame =
    /\[[#-]{24}\] +\d+% {2}copy-\w{8}\r\n {2}[1-9]\d* of 202 files, .* of 4\.8 MiB\r\n.*\/s, limit 100\.0 KiB\/s, about .* left, waits for a limit\r\n/;
  await until('a whole frame', () => frame.test(screen));
  terminal.stdin.write('\u0003');
  expect(await once(terminal, 'close')).toEqual([130, null]);
  // The three lines of the frame and the cursor's own line are erased before the last message.
  expect(screen).toMatch(/(.\[2K.\[1A){3}.\[2K.\[Gjob copy-\w{8} is not finished; the same command goes on/);

  const { code, out, err } = await site.ferry('copy', `${site.source}/`, site.destination, '--set', 'maxBandwidth=off');
  expect((await site.status()).jobs).toMatchObject([{ limitBytesPerSecond: null }]);
  expect([code, err]).toEqual([0, expect.stringContaining('lacks entries that were skipped: 1 special')]);
  expect(out).toMatch(/goes on from where it stopped\n/);
  expect(out).toMatch(
    / {2}Skipped: 1 special\n {2}Verified: 201 by size and time\nFor a list of every file: ferry report copy-\w{8}\nVerdict: identical.*left out: 1 special file.*\n$/,
  );
  expect(out).not.toContain('\u001b');
  fs.rmSync(join(site.source, 'pipe'));
  expect(snapshot(site.destination)).toEqual(snapshot(site.source));
  expect(site.rows()).toHaveLength(201);
});

test('stat --watch gives plain lines to a pipe, and ends with the job that it names', async () => {
  const site = new Site(manyFiles(10, KIB));
  site.limitBandwidth(0);
  await site.must('start');
  await site.must('submit', site.job());
  await site.untilRun((run) => run.scanFinished);
  const plain = site.ferry('stat', 'job', '--watch');
  const json = site.ferry('stat', 'job', '--watch', '--json');
  await until('a line of each', () => plain.outputSoFar() !== '' && json.outputSoFar() !== '');
  site.setSystemKeys({});
  expect((await plain).out).toMatch(
    /^job: 0 of 10 files, 0 B of 10.0 KiB, 0 B\/s, limit 0 B\/s, waits for a limit\n[^]*JobState:Succeed/,
  );
  const states = (await json).out
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line).jobs[0].state);
  expect([states[0], states.at(-1)]).toEqual(['running', 'succeed']);
});

test.each(['scan', 'source', 'destination'])('stat names the %s when it is the bottleneck', async (slow) => {
  const oss = await stopAfterTest(new MockOss().start());
  const bucket = ossStore(oss);
  const files = manyFiles(500, 10);
  if (slow !== 'destination') await bucket.put(files);
  const isSlow = ({ url }) => (slow === 'scan' ? /prefix=data%2Fd/.test(url) : /\/f\d+$/.test(url));
  const proxy = await stopAfterTest(
    httpProxy(new URL(oss.keys.Domain).port, async (request, pass) => {
      if (isSlow(request)) await new Promise((done) => slow !== 'scan' && setTimeout(done, 3000));
      return pass();
    }),
  );
  const viaProxy = { Domain: `http://${proxy.address}` };
  const site = new Site();
  await site.must('start');
  await site.must(
    'submit',
    site.job(
      slow === 'destination'
        ? { ...sourceKeys(folderWith(files)), ...destinationKeys(bucket, viaProxy) }
        : sourceKeys(bucket, viaProxy),
    ),
  );
  // The listing of the top folder creates a task. The scan is not the bottleneck until a worker has taken that task.
  await site.untilRun((run) => (slow === 'scan' ? run.tasks.succeed > 0 : run.scanFinished && run.bottleneck));
  expect(await site.must('stat')).toContain(`WaitsFor:the ${slow}\n`);
});

test('copy takes a bucket by its address, with the credentials of the environment', async () => {
  const oss = await stopAfterTest(new MockOss().start());
  const site = new Site({ 'a b': 10 });
  const bucket = ossStore(oss);
  const { Domain, Region, AccessKey, SecretKey, Bucket } = bucket.keys;
  site.environment = {
    OSS_ENDPOINT: Domain,
    OSS_REGION: Region,
    OSS_ACCESS_KEY_ID: AccessKey,
    OSS_ACCESS_KEY_SECRET: SecretKey,
  };
  const args = ['copy', 'source', `oss://${Bucket}/data`];
  site.limitBandwidth(0);
  const first = site.ferry(...args);
  await until('the job to be held', () => first.outputSoFar().includes('held by a limit'));
  first.child.kill('SIGINT');
  await first;
  oss.token = 'fresh';
  site.environment.OSS_SESSION_TOKEN = oss.token;
  site.setSystemKeys({});
  expect(await site.must(...args)).toContain('goes on from where it stopped');
  expect(await bucket.readFiles()).toEqual({ 'a b': fs.readFileSync(join(site.source, 'a b')) });
});

test.each([
  [['.', '/tmp/elsewhere'], 'would keep its records inside the source'],
  [['sftp://me:hush@127.0.0.1/data', 'copy'], "--set 'srcSecretKey=${env:NAME}'"],
  [['source', 'gopher://host/'], 'gopher:// is not a store'],
  [['source', 'me@nas:/backup'], 'an address is written as in sftp://'],
  [['source', 's3:/bucket/x'], 'an address is written as in sftp://'],
  [['', 'copy'], 'a path is empty'],
])('copy %j is refused', async (args, message) => {
  const site = new Site();
  const { code, err } = await site.ferry('copy', ...args);
  expect([code, err, fs.existsSync(site.workdir)]).toEqual([2, expect.stringContaining(message), false]);
  expect(err).not.toContain('hush');
});

test('init writes the examples and keeps edits, and import.sh runs local_job.cfg', async () => {
  const site = new Site({ file: 1 });
  const job = fs.readFileSync(site.job({ jobName: 'local_job' }), 'utf8');
  await site.must('init');
  expect(fs.readdirSync(join(site.home, 'conf'))).toEqual(fs.readdirSync('conf'));
  expect(fs.readFileSync(join(site.home, 'conf', 'local_job.cfg'), 'utf8')).toBe(job);
  execFileSync('bash', [resolve('import.sh')], { cwd: site.root, env: { ...process.env, FERRY_HOME: site.home } });
  await site.expectPerfectCopy({ name: 'local_job' });
});

test('each command has help with an example of itself, and a row in the manual', async () => {
  const site = new Site();
  const commands = Array.from((await site.must('--help')).matchAll(/^ {2}(?!help)([a-z]+)/gm), ([, name]) => name);
  expect(commands).toContain('copy');
  for (const command of commands) {
    expect(await site.must(command, '--help')).toContain(`Example: ferry ${command}`);
    expect(fs.readFileSync('docs/commands.md', 'utf8')).toMatch(new RegExp(`^\\| [^|]*\`${command}\\b`, 'm'));
  }
});
