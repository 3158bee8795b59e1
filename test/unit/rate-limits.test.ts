import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { flowLimiter } from '../../src/config/flow-limiter.ts';
import { minimumSeconds } from '../../src/limits/minimum-time.ts';
import { sharesOf } from '../../src/limits/shares.ts';
import { ThreadRateLimiter } from '../../src/limits/thread-rate-limiter.ts';
import { DEVICE_POLICY, deviceRate, jobRate, rateInForce } from '../../src/limits/windows.ts';
import { WorkerRateLimiter } from '../../src/limits/worker-rate-limiter.ts';
import { sharedAbortController } from '../../src/util/concurrency.ts';
import { KIB, MIB } from '../support/trees.ts';

const limitsOf = (text, workerBytesPerSecond = 0) => ({ windows: flowLimiter(text), workerBytesPerSecond });
const timeAt = (time) => new Date(`2026-05-01T${time}`).getTime();

describe('windows', () => {
  const DAY = `${DEVICE_POLICY},080000:200000:52428800,200000:235959:104857600`;
  test.each([
    [DAY, '07:59:59', Infinity],
    [DAY, '08:00:00', 50 * MIB],
    [DAY, '19:59:59', 50 * MIB],
    [DAY, '20:00:00', 100 * MIB],
    [DAY, '23:59:59.999', 100 * MIB],
    [DAY, '00:00:00', Infinity],
    ['job,220000:060000:5', '23:00:00', 5],
    ['job,220000:060000:5', '05:59:59', 5],
    ['job,220000:060000:5', '06:00:00', Infinity],
    ['other,000000:235959:5', '12:00:00', Infinity],
    ['job,000000:235959:9,110000:130000:0', '12:00:00', 0],
    [`job,000000:235959:9;${DEVICE_POLICY},000000:235959:7`, '12:00:00', 7],
    [' JOB ， 000000：235959：2k ；', '12:00:00', 2 * KIB],
  ])('%s at %s gives %d', (text, time, rate) =>
    expect(rateInForce(limitsOf(text), { name: 'Job' }, timeAt(time))).toBe(rate),
  );

  test('hold on the second day as on the first', () => {
    const limits = limitsOf('job,070000:233000:5');
    const rates = Array.from({ length: 48 }, (_, hour) =>
      rateInForce(limits, { name: 'job' }, new Date(2026, 4, 1, hour).getTime()),
    );
    expect(rates).toEqual(rates.map((_, hour) => (hour % 24 < 7 ? Infinity : 5)));
  });

  test('the fixed cap holds outside every window, and inside a looser one', () => {
    for (const time of ['03:00:00', '12:00:00'])
      expect(rateInForce(limitsOf(DAY, KIB), { name: 'job' }, timeAt(time))).toBe(KIB);
  });

  test.each([
    ['job', 'needs a name and a window'],
    ['080000:200000:5,200000:220000:5', 'needs a name and a window'],
    ['job,08:00:00:20:00:00:5', 'is not a window'],
    ['job,80000:200000:5', 'not a time of day'],
    ['job,080000:250000:5', 'not a time of day'],
    ['job,080000:080000:5', 'ends as it starts'],
    ['job,080000:200000:-1', 'is not a size'],
  ])('%s is refused', (text, message) => expect(() => flowLimiter(text)).toThrow(message));
});

describe('bandwidth, on a fake clock,', () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());

  /** Simulates three threads for each job. Each thread has four transfers that take pieces of one size for ever. */
  function traffic(jobs, pieceBytes) {
    const bandwidth = new WorkerRateLimiter(Date.now);
    const moved = Object.fromEntries(jobs.map((job) => [job, 0]));
    const { signal } = sharedAbortController();
    const threads = jobs.flatMap((job) =>
      [1, 2, 3].map(() => [job, new ThreadRateLimiter(() => bandwidth.grant(job))]),
    );
    let isMoving = false;
    const consume = async ([job, byteLimiter]) => {
      for (;;) {
        const bytes = await byteLimiter.take(pieceBytes, signal);
        moved[job] += bytes;
      }
    };
    /** Applies the limits, and returns each job's rate over the next ten seconds. */
    return async (text) => {
      const limits = limitsOf(text);
      const demandOf = (name) => ({
        id: name,
        rank: name === 'low' ? 2 : 1,
        perSecond: jobRate(limits, { name }, Date.now()),
      });
      bandwidth.apply(deviceRate(limits, Date.now()), jobs.map(demandOf));
      for (const [job, byteLimiter] of threads) byteLimiter.setRate(bandwidth.rateOf(job));
      if (!isMoving) for (const thread of threads) [1, 2, 3, 4].forEach(() => void consume(thread));
      isMoving = true;
      for (const job of jobs) moved[job] = 0;
      await vi.advanceTimersByTimeAsync(10_000);
      return jobs.map((job) => moved[job] / 10);
    };
  }

  const expectNear = (rates, wanted) =>
    rates.forEach((rate, job) => expect(Math.abs(rate - wanted[job])).toBeLessThanOrEqual(wanted[job] * 0.02));

  test.each([
    [4 * KIB, 1000],
    [4 * KIB, 10 * MIB],
    [512 * KIB, 1000],
    [512 * KIB, 500 * MIB],
  ])('moves pieces of %d bytes at %d a second', async (pieceBytes, rate) => {
    expectNear(await traffic(['job'], pieceBytes)(`job,000000:235959:${rate}`), [rate]);
  });

  test('follows each change at once, and carries no balance over', async () => {
    const measure = traffic(['job'], 512 * KIB);
    for (const rate of [500 * MIB, KIB, 0, MIB]) expectNear(await measure(`job,000000:235959:${rate}`), [rate]);
  });

  test("shares the device's limit evenly, and gives the others what a job may not use", async () => {
    const measure = traffic(['one', 'two'], 64 * KIB);
    const device = `${DEVICE_POLICY},000000:235959:10m`;
    expectNear(await measure(device), [5 * MIB, 5 * MIB]);
    expectNear(await measure(`${device};one,000000:235959:1m`), [MIB, 9 * MIB]);
  });

  test('serves a higher priority first, and a lower one with what that leaves', async () => {
    const measure = traffic(['low', 'one'], 64 * KIB);
    const device = `${DEVICE_POLICY},000000:235959:10m`;
    expect((await measure(device))[1]).toBeGreaterThan(9.8 * MIB);
    expectNear(await measure(`${device};one,000000:235959:6m`), [4 * MIB, 6 * MIB]);
  });
});

test("a child job has its parent's windows until it has its own", () => {
  const child = { name: 'child', parentName: 'job' };
  expect(rateInForce(limitsOf('job,000000:235959:5'), child, 0)).toBe(5);
  expect(rateInForce(limitsOf('job,000000:235959:5;child,000000:235959:9'), child, 0)).toBe(9);
});

test.each([
  ['', {}, 0],
  ['job,000000:235959:1000', {}, 86_400],
  ['job,000000:235959:0', {}, Infinity],
  ['job,000000:180000:10', {}, 6 * 3600],
  ['job,000000:235959:1000', { runWindow: { startSecond: 12 * 3600, endSecond: 0 } }, 86_400 + 12 * 3600],
  ['', { maxFilesPerSecond: 10 }, 100],
])('from noon, under %j and %j, the least time is %d s', (text, settings, seconds) => {
  const work = { files: 1000, bytes: 86_400_000 };
  expect(minimumSeconds(limitsOf(text), { name: 'job', ...settings }, work, timeAt('12:00:00'))).toBe(seconds);
});

describe('shares of a worker', () => {
  const demand = (rank, tasks = Infinity) => ({ rank, tasks, isLimited: false });
  const tasksOf = (demands, supply, turn = 0) =>
    sharesOf(demands, { cores: 4, ...supply }, turn).map(({ tasks }) => tasks);

  test('go by priority, then evenly, and unset leave each run a task', () => {
    expect(tasksOf([demand(1), demand(1)])).toEqual([4, 4]);
    expect(tasksOf([demand(2), demand(0), demand(1)])).toEqual([1, 6, 1]);
    expect(tasksOf([demand(2), demand(0, 3)])).toEqual([5, 3]);
    expect(tasksOf(Array(10).fill(demand(1)))).toEqual(Array(10).fill(1));
  });

  test('under maxConcurrentTasks, the excess waits, and equals take turns', () => {
    expect(tasksOf([demand(2), demand(0)], { maxConcurrentTasks: 3 })).toEqual([0, 3]);
    const turns = [0, 1].map((turn) => tasksOf([demand(1), demand(1)], { maxConcurrentTasks: 1 }, turn));
    expect(turns).toEqual([
      [1, 0],
      [0, 1],
    ]);
  });

  test('one task may use every thread', () => {
    expect(sharesOf([demand(1, 1)], { cores: 4 }, 0)).toMatchObject([{ tasks: 1, threads: 4, slots: 8 }]);
  });

  test('never have more files in flight than workerTaskThreadNum', () => {
    for (const runCount of [1, 2, 3, 10]) {
      for (const workerTaskThreadNum of [1, 2, 7, 60]) {
        const shares = sharesOf(Array(runCount).fill(demand(1)), { cores: 4, workerTaskThreadNum }, 0);
        expect(shares.reduce((sum, share) => sum + share.slots * share.maxConcurrency, 0)).toBeLessThanOrEqual(
          workerTaskThreadNum,
        );
        expect(shares[0].slots * shares[0].maxConcurrency).toBeGreaterThan(0);
      }
    }
  });
});
