import fs from 'node:fs';
import { getPriority } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ledgerBreakpoint } from '../support/ledger-breakpoint.ts';
import { Site, until } from '../support/site.ts';
import { filesIn, isTemporary, KIB, manyFiles, MIB, temporariesIn } from '../support/trees.ts';

const ALL_ROLES = ['master', 'worker', 'tracker'];
const VICTIMS = [[['master']], [['worker']], [['tracker']], [ALL_ROLES]];

async function startAndSubmit(site, keys) {
  await site.must('start');
  await site.must('submit', site.job(keys));
}

async function expectRecovery(site) {
  await site.must('start');
  await site.must('wait', 'job');
  await site.expectPerfectCopy();
  expect(new Set(site.rows().map((row) => row[11]))).toEqual(new Set(['1']));
}

describe('kill -9', () => {
  test.each(VICTIMS)('of %j during the scan', async (victims) => {
    // The scan's first step ends inside the first directory, which has no cursor from which the listing could continue.
    const site = new Site(manyFiles(2600, 10, 1300));
    const hangs = victims.includes('master');
    const breakpoint = await ledgerBreakpoint(
      site,
      'before update of files_total on runs when new.files_total > 1500',
      { hangs },
    );
    await startAndSubmit(site, { taskObjectCountLimit: 500 });
    await site.untilRun((run) => run.files.total > 0);
    if (hangs) await breakpoint.untilHit();
    await site.kill(...victims);
    expect(await site.stat()).toMatchObject({ scanFinished: false });
    breakpoint.remove();
    await expectRecovery(site);
  });

  test.each(VICTIMS)('of %j during a task of small files', async (victims) => {
    const site = new Site(manyFiles(600, 4 * KIB));
    site.limitBandwidth(100 * KIB);
    await startAndSubmit(site);
    await site.untilRun((run) => run.files.transferred > 0);
    await site.kill(...victims);
    expect((await site.stat()).files.transferred).toBeLessThan(600);
    site.setSystemKeys({});
    await expectRecovery(site);
  });

  test.each(VICTIMS)('of %j during a large file, which continues from its checkpoint', async (victims) => {
    const site = new Site({ large: 40 * MIB });
    site.limitBandwidth(2 * MIB);
    await startAndSubmit(site, { auditMode: 'detailed' });
    await site.untilRun((run) => run.bytes.partial > 0);
    await site.kill(...victims);
    expect(fs.existsSync(join(site.destination, 'large'))).toBe(false);
    // Keep the temporary open, so that the file system cannot give its inode number to another file.
    const temporary = fs.openSync(join(site.destination, temporariesIn(site.destination)[0]), 'r');
    site.setSystemKeys({});
    await expectRecovery(site);
    expect(fs.statSync(join(site.destination, 'large')).ino).toBe(fs.fstatSync(temporary).ino);
    fs.closeSync(temporary);
  });

  test('of the worker with temporaries synced, and none renamed', async () => {
    const site = new Site(manyFiles(200, KIB));
    const breakpoint = await ledgerBreakpoint(site, 'before insert on intents');
    await startAndSubmit(site);
    await until('a temporary', () => temporariesIn(site.destination).some((path) => !path.includes('probe')));
    await breakpoint.untilHit();
    await site.kill('worker');
    expect(filesIn(site.destination).filter((path) => !isTemporary(path))).toEqual([]);
    breakpoint.remove();
    await expectRecovery(site);
  });

  test('of the worker with files renamed and not recorded turns none of them into a skip', async () => {
    const site = new Site(manyFiles(200, KIB));
    const breakpoint = await ledgerBreakpoint(site, 'before insert on outcomes when exists (select 1 from intents)');
    await startAndSubmit(site, { isSkipExistFile: true });
    // The worker hangs after its first group of files, which can hold any of them.
    await until('a file with its real name', () => filesIn(site.destination).some((path) => !isTemporary(path)));
    await breakpoint.untilHit();
    await site.kill('worker');
    expect((await site.stat()).files.transferred).toBe(0);
    breakpoint.remove();
    await expectRecovery(site);
  });

  test('of the tracker with lines written and their cursor not saved', async () => {
    const site = new Site(manyFiles(200, KIB));
    const breakpoint = await ledgerBreakpoint(
      site,
      "before update on notes when new.name = 'file-log' and new.value not like '%Bytes_:0,%'",
    );
    await startAndSubmit(site);
    await until('log lines', () => site.rows().length > 0);
    await breakpoint.untilHit();
    await site.kill('tracker');
    breakpoint.remove();
    await expectRecovery(site);
  });

  test('of one daemon after another, at seeded moments', async () => {
    const site = new Site({ ...manyFiles(1500, 4 * KIB), large: 12 * MIB });
    site.setSystemKeys({ workerRecordMd5: true, 'workerMaxThroughput(KB/s)': 3000 });
    await startAndSubmit(site, { taskObjectCountLimit: 100, taskObjectSizeLimit: '1m' });
    const kills = fc.tuple(fc.subarray(ALL_ROLES, { minLength: 1 }), fc.nat(700));
    for (const [victims, afterMs] of fc.sample(kills, { seed: 1, numRuns: 8 })) {
      await sleep(afterMs);
      await site.kill(...victims);
      await site.must('start');
    }
    await expectRecovery(site);
  });
});

test('stop saves a large file, and Ctrl-C leaves a job that the same command finishes', async () => {
  const site = new Site({ large: 40 * MIB });
  site.limitBandwidth(2 * MIB);
  const running = site.ferry('run', site.job());
  await site.untilRun((run) => run.bytes.partial > 0);
  running.child.kill('SIGINT');
  expect((await running).code).toBe(130);
  const { daemons, jobs } = await site.status();
  expect(daemons.filter((daemon) => daemon.alive)).toEqual([]);
  expect(jobs[0].bytes.partial).toBe(fs.statSync(join(site.destination, temporariesIn(site.destination)[0])).size);

  site.setSystemKeys({});
  expect(await site.must('run', site.job())).toContain('goes on from where it stopped');
  await site.expectPerfectCopy();
});

test('the master and the worker have a lower CPU priority than the console and the dashboard, also without root capabilities', async () => {
  const site = new Site({});
  if (process.getuid() === 0) site.launcher = ['setpriv', '--bounding-set=-sys_admin,-sys_nice'];
  await site.must('start');
  const pids = await Promise.all(ALL_ROLES.map(async (role) => (await site.daemons(role))[0].pid));
  expect(pids.map(getPriority)).toEqual([5, 5, 0].map((more) => Math.min(19, getPriority() + more)));
  if (!fs.existsSync('/proc/self/autogroup')) return;
  const sessionNiceOf = (pid) => Number(/nice (\d+)/.exec(fs.readFileSync(`/proc/${pid}/autogroup`, 'utf8'))[1]);
  expect(pids.map(sessionNiceOf)).toEqual([5, 5, 0]);
});

test('a daemon that crashes is started again, unless it was stopped meanwhile, and one that is killed stays down', async () => {
  const site = new Site(manyFiles(50, KIB));
  const stat = (pid) => (fs.existsSync(`/proc/${pid}`) ? fs.readFileSync(`/proc/${pid}/stat`, 'utf8') : ') Z');
  const supervisorOf = ({ pid }) => Number(/\) \w (\d+)/.exec(stat(pid))[1]);
  const untilEnded = (pid) => until('the supervisor to end', () => stat(pid).includes(') Z'));
  await site.must('start');
  const [[master], [worker], [tracker]] = await Promise.all(
    ['master', 'worker', 'tracker'].map((role) => site.daemons(role)),
  );
  const [masterSupervisor, trackerSupervisor] = [master, tracker].map(supervisorOf);

  process.kill(worker.pid, 'SIGABRT');
  await site.must('submit', site.job());
  await site.must('wait', 'job');
  await site.expectPerfectCopy();
  expect(site.log('worker.log').join()).toContain('the worker crashed, and is started again');

  await site.kill('master');
  await untilEnded(masterSupervisor);
  process.kill(trackerSupervisor, 'SIGSTOP');
  process.kill(tracker.pid, 'SIGABRT');
  await site.must('stop', 'tracker');
  process.kill(trackerSupervisor, 'SIGCONT');
  await untilEnded(trackerSupervisor);
  expect(await site.daemons('master', 'tracker')).toEqual([]);
});
