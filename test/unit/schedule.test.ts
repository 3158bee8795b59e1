import { describe, expect, onTestFinished, test } from 'vitest';
import { expandMacros } from '../../src/config/schedule/macros.ts';
import { momentOf } from '../../src/config/schedule/moments.ts';
import { nextStartMs, upcomingStarts } from '../../src/config/schedule/next-run.ts';
import { admissible } from '../../src/daemons/master/admission.ts';
import { Ledger } from '../../src/ledger/ledger.ts';
import { isActive, jobStateOf, phaseOf } from '../../src/model/run.ts';
import { newScheduleState } from '../../src/model/schedule-state.ts';
import { settingsOf } from '../support/settings.ts';
import { scratchDirectory } from '../support/trees.ts';

const utc = (text) => Date.parse(`${text}Z`);
const formatMinute = (timeMs) => timeMs && new Date(timeMs).toISOString().slice(0, 16);

test.each([
  ['hourly', '2026-05-01T08:05', '2026-05-01T09:00 2026-05-01T10:00'],
  ['0 0 * * * *', '2026-05-01T23:05', '2026-05-02T00:00 2026-05-02T01:00'],
  ['0 30 0/3 * * ?', '2026-05-01T19:00', '2026-05-01T21:30 2026-05-02T00:30 2026-05-02T03:30'],
  ['0 0 1/12 * * ?', '2026-05-01T00:00', '2026-05-01T01:00 2026-05-01T13:00 2026-05-02T01:00'],
  ['0 0 12 * * MON-FRI', '2026-05-01T11:00', '2026-05-01T12:00 2026-05-04T12:00'],
  ['0 0 12 1-15 * SAT,SUN', '2026-05-04T00:00', '2026-05-09T12:00 2026-05-10T12:00 2026-06-06T12:00'],
  ['0 30 8 1,15 * *', '2026-05-02T00:00', '2026-05-15T08:30 2026-06-01T08:30'],
  ['0 0 0 L * ?', '2026-01-31T01:00', '2026-02-28T00:00 2026-03-31T00:00'],
  ['0 0 0 29 2 *', '2026-01-01T00:00', '2028-02-29T00:00 2032-02-29T00:00'],
  ['Daily  10', '2026-05-01T10:01', '2026-05-02T10:00 2026-05-03T10:00'],
  ['weekly mon, WED，fri 10', '2026-05-01T11:00', '2026-05-04T10:00 2026-05-06T10:00 2026-05-08T10:00'],
])('%s from %s starts at %s', (schedule, from, starts) => {
  const wanted = starts.split(' ');
  expect(
    upcomingStarts(settingsOf({ schedule, timeZone: 'UTC' }), newScheduleState(utc(from)), wanted.length).map(
      formatMinute,
    ),
  ).toEqual(wanted);
});

test.each([
  ['America/New_York', '2026-03-07', '07:30 07:30 06:30'],
  ['America/New_York', '2026-10-31', '06:30 07:30 07:30'],
  ['Europe/Vienna', '2025-10-25', '00:30 00:30 01:30'],
])('in %s, a daily run at 02:30 comes once on each day from %s', (timeZone, day, times) => {
  const starts = upcomingStarts(
    settingsOf({ schedule: 'daily 2:30', timeZone }),
    newScheduleState(utc(`${day}T00:00`)),
    3,
  );
  const days = [0, 1, 2].map((later) => formatMinute(utc(`${day}T00:00`) + later * 86_400_000).slice(0, 10));
  expect(starts.map(formatMinute)).toEqual(times.split(' ').map((time, index) => `${days[index]}T${time}`));
});

test.each(['2025-10-25T22:00', '2026-03-28T22:00'])(
  'hourly starts move on through the change of clocks after %s',
  (from) => {
    const starts = upcomingStarts(
      settingsOf({ schedule: 'hourly', timeZone: 'Europe/Vienna' }),
      newScheduleState(utc(from)),
      8,
    );
    for (const [index, startMs] of starts.slice(1).entries())
      expect([1, 2]).toContain((startMs - starts[index]) / 3_600_000);
    expect(starts).toHaveLength(8);
  },
);

test.each([
  ['*${dateformat(yyyyMMdd,-1,DAY)}*', '*20171015*'],
  ['${timestamp(-10, MINUTE)}', '1508115000000'],
  ['${timestamp(dateformat(yyyyMMdd))}', '1508083200000'],
  ['${timestamp()}', '1508115600000'],
  ["${dateformat('dt='yyyy-MM-dd/HH, +1, hours)}/${dateformat(EEE, d MMM yy)}", 'dt=2017-10-16/10/Mon, 16 Oct 17'],
])('at 09:00 on 2017-10-16 in UTC+8, %s is %s', (macro, text) => {
  expect(expandMacros(macro, utc('2017-10-16T01:00'), settingsOf({ timeZone: 'UTC+8' }).timeZone)).toBe(text);
});

test("March 31 less a month is February's last day", () => {
  expect(expandMacros('${dateformat(MM-dd, -1, MONTH)}', utc('2024-03-31T12:00'), 'UTC')).toBe('02-29');
});

test.each([
  '${dateformat(YYYYMMdd)}',
  '${dateformat(yyyyMMDD)}',
  '${dateformat(yyyy, -1)}',
  '${dateformat(log-yyyy)}',
  '${timestamp()',
])('%s is refused', (macro) =>
  expect(() => expandMacros(macro, 0, 'UTC')).toThrow(expect.objectContaining({ kind: 'usage' })),
);

test.each([
  '2024-05-01 08:00:00',
  '2024/5/1 8:00',
  '2024.05.01  08:00:00',
  '2024年5月1日 08：00',
  '2024年5月1日8时00分',
  '1 May 2024 8:00',
  'May 1st, 2024 08:00',
  'Wed, 01 May 2024 00:00:00 GMT',
  '20240501080000',
  '2024-05-01T08:00',
  '2024-05-01T00:00:00Z',
  '2024-05-01 02:00:00 +02:00',
  '1714521600',
  '1714521600000',
])('%s in Shanghai is one moment', (text) =>
  expect(momentOf(text, 'Asia/Shanghai').startMs).toBe(utc('2024-05-01T00:00')),
);

/**
 * Submits a job to a real ledger, which is opened again for each step, as after a restart. A time such as `01T08:00` is
 * a day and an hour of May 2026.
 */
async function jobAt(submittedAt, keys) {
  const directory = scratchDirectory();
  const at = (time) => utc(`2026-05-${time}`);
  let ledger = await Ledger.open({ directory });
  onTestFinished(() => ledger.close());
  const id = await ledger.jobs.submit(settingsOf({ timeZone: 'UTC', ...keys }), at(submittedAt));
  const latest = async () => {
    await ledger.close();
    ledger = await Ledger.open({ directory });
    return (await ledger.runs.latest(id))[0];
  };
  return {
    at,
    latest,
    next: () => latest().then(({ job }) => formatMinute(nextStartMs(job.settings, job.scheduleState))?.slice(8)),
    /** Starts a run if one is due at this time. Resolves with the run that is in progress, if any. */
    async tick(time) {
      await ledger.jobControl.beginDueRun(id, at(time));
      return latest().then((run) => (run.state === 'running' ? run : undefined));
    },
    async end(time) {
      const run = await latest();
      await ledger.runs.fail(run.id, 'ended by the test');
      await ledger.jobControl.endRun(run.id, at(time));
    },
    trigger: (time, isLast = false) => ledger.jobControl.trigger(id, { plannedMs: at(time), isLast }, at(time)),
  };
}

describe('on a set clock,', () => {
  test('a start inside a run is skipped, and starts missed while down run once', async () => {
    const job = await jobAt('01T08:05', { schedule: 'hourly' });
    expect(await job.tick('01T08:59')).toBeUndefined();
    expect(phaseOf(await job.latest(), 0)).toBe('created');
    expect(await job.tick('01T09:00')).toMatchObject({ number: 1 });
    await job.end('01T12:30');
    expect(await job.next()).toBe('01T13:00');
    expect(await job.tick('03T07:10')).toMatchObject({ number: 2 });
    await job.end('03T07:20');
    expect(await job.tick('03T07:21')).toBeUndefined();
    expect(await job.next()).toBe('03T08:00');
  });

  test('a job with macros makes up each missed start, oldest first', async () => {
    const job = await jobAt('01T08:05', { schedule: 'daily 2', srcPrefix: '/from/${dateformat(dd,-1,DAY)}' });
    const prefixes = [];
    while (true) {
      const run = await job.tick('04T12:00');
      if (run === undefined) break;
      prefixes.push(run.settings.source.prefix);
      await job.end('04T12:00');
    }
    expect(prefixes).toEqual(['/from/01/', '/from/02/', '/from/03/']);
  });

  test("an interval counts from a run's end, and repeatCount includes the first run but no trigger", async () => {
    const job = await jobAt('01T08:00', { isIncremental: true, incrementalModeInterval: 3600, repeatCount: 2 });
    await job.end('01T10:15');
    expect(await job.next()).toBe('01T11:15');
    await job.trigger('01T10:30');
    await job.end('01T10:40');
    expect(await job.tick('01T11:39')).toBeUndefined();
    expect(jobStateOf(await job.latest())).toBe('running');
    expect(await job.tick('01T11:40')).toMatchObject({ number: 3 });
    await job.end('01T12:00');
    expect([await job.next(), jobStateOf(await job.latest())]).toEqual([undefined, 'failed']);
    await job.trigger('02T00:00');
    expect(await job.latest()).toMatchObject({ number: 4, state: 'running' });
  });

  test('startAt and maxRuns bound a schedule', () => {
    const settings = settingsOf({ schedule: 'daily 10', startAt: '2026-06-01 10:00:00', maxRuns: 2, timeZone: 'UTC' });
    expect(upcomingStarts(settings, newScheduleState(utc('2026-05-01T00:00')), 5).map(formatMinute)).toEqual([
      '2026-06-01T10:00',
      '2026-06-02T10:00',
    ]);
  });

  test('finish adds one run after the current one, which leaves no file for later', async () => {
    const job = await jobAt('01T08:00', { isIncremental: true, minAge: 600 });
    await job.trigger('01T09:00', true);
    await job.end('01T10:00');
    expect(await job.tick('01T10:00')).toMatchObject({ number: 2, settings: { filters: { minAge: 0 } } });
    await job.end('01T11:00');
    expect(await job.tick('09T00:00')).toBeUndefined();
  });

  test("runWindow holds each day in the job's zone, but not for a triggered run", async () => {
    const job = await jobAt('01T08:00', { runWindow: '22:00-06:00', timeZone: 'Asia/Shanghai' });
    const run = { ...(await job.latest()), admitted: true };
    const times = ['01T13:59', '01T14:00', '01T21:59', '01T22:00', '02T16:00'];
    expect(times.map((time) => isActive(run, job.at(time)))).toEqual([false, true, true, false, true]);
    expect(phaseOf(run, job.at('01T13:59'))).toBe('paused');
    expect(isActive({ ...run, isTriggered: true }, job.at('01T13:59'))).toBe(true);
  });
});

test('a job is admitted if fewer than the maximum run at its priority or higher, oldest first', async () => {
  const base = await (await jobAt('01T08:00', {})).latest();
  const admitted = (max, ...jobs) => {
    const runs = jobs.map((job, id) => ({
      ...base,
      id,
      admitted: job.endsWith('*'),
      settings: { priority: job.replace('*', '') },
    }));
    return admissible(runs, max, 0).map(({ id }) => id);
  };
  expect(admitted(1, 'LOW*', 'LOW', 'HIGH', 'HIGH')).toEqual([2]);
  expect(admitted(1, 'LOW', 'NORMAL')).toEqual([1]);
  expect(admitted(2, 'HIGH*', 'LOW', 'LOW')).toEqual([1]);
});
