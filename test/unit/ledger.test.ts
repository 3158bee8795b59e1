import fs from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import Sqlite from 'better-sqlite3';
import { describe, expect, onTestFinished, test } from 'vitest';
import { encodeTask, encodeWithCounts } from '../../src/ledger/codecs/task-records.ts';
import { Ledger } from '../../src/ledger/ledger.ts';
import { openQueue } from '../../src/ledger/queue/open.ts';
import { basicOutcome } from '../../src/model/outcome.ts';
import { fileLogLines } from '../../src/output/logs/file-log-lines.ts';
import { FileLog } from '../../src/output/logs/file-log.ts';
import { compressParts } from '../../src/output/logs/log-parts.ts';
import { scanStepOf } from '../support/scan-step.ts';
import { settingsOf } from '../support/settings.ts';
import { Site } from '../support/site.ts';
import { scratchDirectory } from '../support/trees.ts';

const ENTRIES = ['a', 'b', 'c', 'd'].map((path) => ({ path, kind: 'file', sizeBytes: 10, mtimeUs: 0 }));
const LOG_FORMAT = { cursorKey: 'file-log', linesOf: fileLogLines };

const transferred = (...indices) =>
  encodeWithCounts(
    ENTRIES,
    indices.map((index) => basicOutcome(index, ENTRIES[index], 'done', '', 0)),
  );

/** Creates a ledger with one task, which a worker has claimed. */
async function ledgerWithClaimedTask() {
  const site = new Site();
  const directory = site.workdir;
  const ledger = await site.ledger();
  const [{ id: runId }] = await ledger.runs.latest(await ledger.jobs.submit(settingsOf(), 0));
  await ledger.scans.commit(runId, scanStepOf({ tasks: [encodeTask(ENTRIES)] }), 'master');
  const [taskId] = await ledger.tasks.dispatch(runId, 1);
  const { lease } = await ledger.attempts.claim(taskId, 'first');
  return { site, location: { directory, url: site.database?.url }, directory, ledger, runId, lease };
}

test('every write with a lost lease is refused, and changes nothing', async () => {
  const { ledger, runId, lease } = await ledgerWithClaimedTask();
  await ledger.attempts.record(lease, transferred(0));
  expect(await ledger.attempts.claim(lease.taskId, 'second')).toBeUndefined();
  await ledger.attempts.releaseUnknown(lease.taskId, 'first');
  const second = await ledger.attempts.claim(lease.taskId, 'second');
  expect(second).toMatchObject({ recorded: [{ round: 0 }], recovery: { uncleanEpochs: [lease.epoch] } });

  const before = await ledger.runs.get(runId);
  const lost = { kind: 'refused' };
  await expect(ledger.attempts.record(lease, transferred(1))).rejects.toMatchObject(lost);
  await expect(ledger.attempts.storeIntent(lease, transferred(1).batch)).rejects.toMatchObject(lost);
  await expect(ledger.attempts.checkpoint(lease, 1, { offsetBytes: 5 })).rejects.toMatchObject(lost);
  expect(await ledger.attempts.release(lease, {})).toBe(false);
  expect(await ledger.runs.get(runId)).toEqual(before);

  await ledger.attempts.record(second.lease, transferred(1, 2, 3));
  expect(await ledger.runs.get(runId)).toMatchObject({ files: { total: 4, transferred: 4 }, tasks: { succeed: 1 } });
  expect(await ledger.attempts.claim(lease.taskId, 'third')).toBeUndefined();
});

test("another address of a file server outdates the run's pass, which other settings do not", async () => {
  const ledger = await new Site().ledger();
  const at = (port) =>
    settingsOf({ srcType: 'ftp', srcDomain: `127.0.0.1:${port}`, srcAccessKey: 'u', srcSecretKey: 'p' });
  const jobId = await ledger.jobs.submit(at(1), 0);
  const isOutdatedBy = async (settings) => {
    await ledger.jobControl.update(jobId, () => settings, 0);
    return (await ledger.runs.latest(jobId))[0].pass.isOutdated;
  };
  expect(await isOutdatedBy({ ...at(1), maxBandwidth: 1 })).toBe(false);
  expect(await isOutdatedBy(at(2))).toBe(true);
});

test('a task cannot have more outcomes than entries', async () => {
  const { ledger, runId, lease } = await ledgerWithClaimedTask();
  await ledger.attempts.record(lease, transferred(0, 1, 2));
  await expect(ledger.attempts.record(lease, transferred(2, 3))).rejects.toThrow('more outcomes than entries');
  expect((await ledger.runs.get(runId)).files.transferred).toBe(3);
});

test('a phase waits for the tasks of the phase before it, and for a deferred one too', async () => {
  const { ledger, runId, lease } = await ledgerWithClaimedTask();
  const [top] = await ledger.scans.pendingDirectories(runId, { afterId: 0, lastId: 100 }, 1);
  const entry = { path: 'folder', kind: 'directory', sizeBytes: 0, mtimeUs: 0 };
  const found = [{ parentId: top.id, entry, needsMetadata: true, isListed: true }];
  await ledger.scans.commit(runId, scanStepOf({ found, listedIds: [top.id] }), 'master');
  await ledger.scans.finishSome(runId, false);
  expect(await ledger.runs.get(runId)).toMatchObject({ scanFinished: true, tasks: { pending: 1 } });
  expect(await ledger.tasks.dispatch(runId, 10)).toEqual([lease.taskId]);

  await ledger.attempts.release(lease, {}, true);
  expect(await ledger.tasks.dispatch(runId, 10)).toEqual([lease.taskId]);

  const second = await ledger.attempts.claim(lease.taskId, 'second');
  await ledger.attempts.record(second.lease, transferred(0, 1, 2, 3));
  const [next] = await ledger.tasks.dispatch(runId, 10);
  expect(await ledger.attempts.claim(next, 'second')).toMatchObject({ kind: 'directory-metadata' });
});

test('a lease ends with its run', async () => {
  const { ledger, runId, lease } = await ledgerWithClaimedTask();
  await ledger.runs.fail(runId, 'cancelled');
  await ledger.jobControl.endRun(runId, 0);
  await expect(ledger.attempts.record(lease, transferred(0))).rejects.toMatchObject({ kind: 'refused' });
});

test('a ledger of a newer format is refused', async () => {
  const { site, location } = await ledgerWithClaimedTask();
  const newer = 'insert into formats values (999)';
  if (site.database) site.sql(newer);
  else new Sqlite(join(location.directory, 'ledger.sqlite')).exec(newer).close();
  await expect(Ledger.open(location)).rejects.toThrow(/its format is 999.*upgrade ferry/);
});

test('the queue hands each task to one worker, oldest first, until it comes back', async () => {
  const { location, ledger } = await ledgerWithClaimedTask();
  const queue = await openQueue(location, ledger);
  onTestFinished(() => queue.close());
  const take = () => queue.take(1, 'worker');
  await queue.offer(1, [10, 7]);
  await queue.offer(2, [3]);
  expect(await take()).toBe(7);
  await queue.offer(1, [7, 10]);
  expect([await take(), await take()]).toEqual([10, undefined]);
  await queue.offer(1, [11]);
  await queue.giveBack(1, 10);
  expect(await queue.take(1, 'other')).toBe(10);
  await queue.finish(1, 7, 'worker');
  await queue.finish(1, 10, 'worker');
  await queue.giveBack(1, 7);
  expect(await queue.holdings(1)).toEqual([{ taskId: 10, holder: 'other' }]);
  await queue.clear(1);
  expect([await queue.holdings(1), await take(), await queue.take(2, 'worker')]).toEqual([[], undefined, 3]);
});

describe('the file log', () => {
  const pathsIn = (text) =>
    String(text)
      .split('\n')
      .slice(0, -1)
      .map((line) => line.split(',')[3])
      .join(' ');

  test.each([
    ['half a line', (lines) => lines.subarray(0, 30)],
    ['whole lines', (lines) => lines],
    ['the zeros of a power cut', (lines) => Buffer.concat([lines.subarray(0, 30), Buffer.alloc(4096)])],
  ])('completes a batch of which a crash left %s', async (_, leftByCrash) => {
    const { directory, ledger, lease } = await ledgerWithClaimedTask();
    const path = join(directory, 'files.log');
    await ledger.attempts.record(lease, transferred(0));
    await new FileLog(path, ledger, LOG_FORMAT).catchUp();
    const cursor = await ledger.keyValues.get('file-log');
    await ledger.attempts.record(lease, transferred(1, 2));
    await new FileLog(path, ledger, LOG_FORMAT).catchUp();
    const whole = fs.readFileSync(path);
    expect(pathsIn(whole)).toBe('/from/a /from/b /from/c');

    await ledger.keyValues.set('file-log', cursor);
    fs.truncateSync(path, cursor.offsetBytes);
    fs.appendFileSync(path, leftByCrash(whole.subarray(cursor.offsetBytes)));
    await new FileLog(path, ledger, LOG_FORMAT).catchUp();
    expect(fs.readFileSync(path, 'utf8')).toBe(String(whole));
  });

  test('keeps every line in compressed parts that sort by age', async () => {
    const { ledger, lease } = await ledgerWithClaimedTask();
    const logs = scratchDirectory();
    const log = new FileLog(join(logs, 'files.log'), ledger, LOG_FORMAT, 1);
    for (const index of [0, 1, 2, 3]) {
      await ledger.attempts.record(lease, transferred(index));
      expect(await log.catchUp()).toBe(true);
      await compressParts(join(logs, 'files.log'));
    }
    const parts = fs
      .readdirSync(logs)
      .sort()
      .map((name) => gunzipSync(fs.readFileSync(join(logs, name))));
    expect(parts.map(pathsIn)).toEqual(['/from/a', '/from/b', '/from/c', '/from/d']);
  });

  test('goes on in a log that someone has emptied', async () => {
    const { directory, ledger, lease } = await ledgerWithClaimedTask();
    const path = join(directory, 'files.log');
    for (const index of [0, 1]) {
      fs.writeFileSync(path, '');
      await ledger.attempts.record(lease, transferred(index));
      await new FileLog(path, ledger, LOG_FORMAT).catchUp();
    }
    expect(pathsIn(fs.readFileSync(path))).toBe('/from/b');
  });
});
