// The tracker daemon: it writes the logs, and only then gives a run its result.

import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { jobAfter } from '../../ledger/job-control.ts';
import { messageOf } from '../../model/ferry-error.ts';
import { resultOf, type Run } from '../../model/run.ts';
import { drsRecords, type DrsLog } from '../../output/logs/drs-lines.ts';
import { writeFailedTasks } from '../../output/logs/failed-tasks.ts';
import { fileLogLines } from '../../output/logs/file-log-lines.ts';
import { FileLog, type LogForm } from '../../output/logs/file-log.ts';
import { compressParts } from '../../output/logs/log-parts.ts';
import { StatusLogs } from '../../output/logs/status-logs.ts';
import { SlsPush } from '../../output/sls/sls-push.ts';
import type { Activity, DaemonLoop } from '../daemon-loop.ts';
import type { Daemon } from '../daemon.ts';
import { DashboardSwitch } from './dashboard-switch.ts';
import { Notifier } from './notifier.ts';
import { PRUNED_EVERY_RUNS, pruneRuns } from './pruning.ts';
import { RateMeter } from './rate-meter.ts';
import { ReportPushes } from './report-push.ts';

/** What is not sent by then goes after the next start. */
const LAST_PUSH_MS = 2000;

export class Tracker implements DaemonLoop {
  readonly pollIntervalMs = 500;
  readonly #daemon: Daemon;
  readonly #fileLogs: readonly FileLog[];
  readonly #statusLogs: StatusLogs;
  readonly #reportPushes: ReportPushes;
  readonly #sls: SlsPush;
  readonly #notifier: Notifier;
  readonly #dashboard: DashboardSwitch;
  readonly #meters = new Map<number, RateMeter>();
  #chores: Promise<void> = Promise.resolve();

  constructor(daemon: Daemon) {
    const { home, ledger, system } = daemon;
    const drsLog = (log: DrsLog, note: LogForm['note']): FileLog =>
      new FileLog(join(home.logDirectory, log), ledger, {
        note,
        isPushedOnly: true,
        linesOf: (run, batch) =>
          Buffer.from(
            drsRecords(log, system.settings, run, batch)
              .map((record) => `${JSON.stringify(record)}\n`)
              .join(''),
          ),
      });
    this.#daemon = daemon;
    this.#fileLogs = [
      new FileLog(join(home.logDirectory, 'fileStatusForSls_v1.log'), ledger, {
        note: 'file-log',
        linesOf: fileLogLines,
      }),
      drsLog('drs_import_success_log', 'success-log'),
      drsLog('drs_import_fail_log', 'fail-log'),
    ];
    this.#statusLogs = new StatusLogs(home.logDirectory);
    this.#reportPushes = new ReportPushes(daemon);
    this.#sls = new SlsPush(daemon);
    this.#notifier = new Notifier(daemon);
    this.#dashboard = new DashboardSwitch(daemon);
    for (const log of this.#fileLogs) this.#compressInBackground(log);
  }

  async runOnce(): Promise<Activity> {
    const { home, ledger, sleeper } = this.#daemon;
    await this.#dashboard.follow();
    // These are read first: whatever they say has then been logged by the time that it is acted on.
    const forgottenIds = await ledger.jobs.forgottenIds();
    const stoppingIds = await this.#stoppingIds();
    const runs = await ledger.runs.unfinished();
    for (const log of this.#fileLogs) if (await log.catchUp()) this.#compressInBackground(log);
    await writeFailedTasks(home, ledger);
    void this.#sls.catchUp();

    for (const run of runs) await this.#follow(run, run.failure !== undefined && stoppingIds.get(run.id) !== false);
    await this.#followWaiting(runs);
    for (const jobId of forgottenIds) {
      if (!(await this.#sls.hasUnsent(jobId)) && !(await ledger.jobs.purgeSome(jobId))) sleeper.wake();
    }
    return runs.length + forgottenIds.length === 0 ? 'idle' : 'busy';
  }

  async stop(): Promise<void> {
    await this.runOnce().catch((error: unknown) => this.#daemon.log.error(messageOf(error)));
    await Promise.race([this.#sls.catchUp(), sleep(LAST_PUSH_MS)]);
  }

  abandon(): Promise<void> {
    return this.#dashboard.close();
  }

  /** For each run that was cut short, whether a worker may still record outcomes for it. */
  async #stoppingIds(): Promise<Map<number, boolean>> {
    const { ledger } = this.#daemon;
    const stopping = new Map<number, boolean>();
    for (const { id, failure, job } of await ledger.runs.unfinished()) {
      if (failure !== undefined) stopping.set(id, job.lifecycle === 'live' && (await ledger.isBeingCopied(id)));
    }
    return stopping;
  }

  async #follow(run: Run, isStopping: boolean): Promise<void> {
    const { ledger, log, wakeup } = this.#daemon;
    await this.#measure(run);
    const nowMs = Date.now();
    const state = isStopping ? undefined : resultOf(run);
    if (state === undefined) {
      this.#reportPushes.forget(run.id);
      await this.#notifier.follow(run);
      return this.#statusLogs.follow(run, nowMs);
    }
    const bytesPerSecond = Math.round((run.bytes.transferred * 1000) / Math.max(1, nowMs - run.startedMs));
    const otherOutstandingRuns = await this.#supersedeEarlierRuns(run);
    const ended = { ...run, state, bytesPerSecond, otherOutstandingRuns, endedMs: nowMs, job: jobAfter(run, nowMs) };
    if (this.#reportPushes.isAwaited(ended)) return;
    await this.#statusLogs.end(ended, nowMs);
    await this.#daemon.queue.clear(run.id);
    await ledger.jobControl.endRun(run.id, nowMs);
    this.#meters.delete(run.id);
    this.#reportPushes.forget(run.id);
    await this.#notifier.end(ended);
    wakeup.notify('console', 'master');
    if (run.number % PRUNED_EVERY_RUNS === 0)
      this.#inBackground(`prune the runs of ${run.settings.name}`, () => pruneRuns(ledger, run.job.id));
    const { transferred, skipped, failed } = run.files;
    log.info(
      `job ${run.settings.name} ended run ${run.number} as ${state}: ${transferred} transferred, ${skipped} skipped, ${failed} failed`,
    );
  }

  /** Returns how many of the job's other runs still have outstanding failures. */
  async #supersedeEarlierRuns(run: Run): Promise<number> {
    const { home, ledger } = this.#daemon;
    // A report's push keeps a run here for many passes, and begins only after this has been done.
    if (run.otherOutstandingRuns === 0 || this.#reportPushes.hasBegun(run.id)) return run.otherOutstandingRuns;
    await ledger.supersedeEarlierRuns(run);
    await writeFailedTasks(home, ledger);
    return (await ledger.runs.get(run.id))?.otherOutstandingRuns ?? 0;
  }

  /** Jobs between runs are still active, and one of them may end with no run, by `cancel`. */
  async #followWaiting(unfinished: readonly Run[]): Promise<void> {
    const { runs } = this.#daemon.ledger;
    const waiting = await runs.betweenRuns();
    for (const run of waiting) await this.#statusLogs.follow(run, Date.now());
    for (const jobId of this.#statusLogs.followedJobIds) {
      if ([...unfinished, ...waiting].some(({ job }) => job.id === jobId)) continue;
      const [last] = await runs.latest(jobId);
      if (last === undefined) this.#statusLogs.forget(jobId);
      else if (last.state !== 'running') await this.#statusLogs.end(last, Date.now());
    }
    if (waiting.length > 0 || unfinished.some((run) => resultOf(run) === undefined)) {
      await this.#statusLogs.followAll(() => runs.latest(), Date.now());
    }
  }

  async #measure(run: Run): Promise<void> {
    const meter = this.#meters.get(run.id) ?? new RateMeter();
    this.#meters.set(run.id, meter);
    const rate = meter.sample(run.bytes.transferred + run.bytes.partial, performance.now());
    if (rate !== undefined && rate !== run.bytesPerSecond) await this.#daemon.ledger.runs.setRate(run.id, rate);
  }

  #compressInBackground({ path }: FileLog): void {
    this.#inBackground(`compress an old part of ${path}`, () => compressParts(path));
  }

  #inBackground(what: string, chore: () => Promise<void>): void {
    this.#chores = this.#chores
      .then(chore)
      .catch((error: unknown) => this.#daemon.log.error(`cannot ${what}: ${messageOf(error)}`));
  }
}
