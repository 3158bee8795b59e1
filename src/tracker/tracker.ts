// The tracker daemon: it writes the logs, and only then gives a run its result.

import { runDaemon, type Daemon, type Duty } from '../daemon/daemon.ts';
import { messageOf } from '../model/ferry-error.ts';
import { resultOf, type Run } from '../model/run.ts';
import { dropEarlierFailedTasks, writeFailedTasks } from './failed-tasks.ts';
import { FileLog, fileLogPath } from './file-log.ts';
import { compressParts } from './log-parts.ts';
import { RateMeter } from './rate-meter.ts';
import { StatusLogs } from './status-logs.ts';

class Tracker implements Duty {
  readonly idleMs = 500;
  readonly #daemon: Daemon;
  readonly #fileLog: FileLog;
  readonly #statusLogs: StatusLogs;
  readonly #meters = new Map<number, RateMeter>();
  #compression: Promise<void> = Promise.resolve();

  constructor(daemon: Daemon) {
    this.#daemon = daemon;
    this.#fileLog = new FileLog(fileLogPath(daemon.home.logDirectory), daemon.ledger);
    this.#statusLogs = new StatusLogs(daemon.home.logDirectory);
    this.#compressInBackground();
  }

  async pass(): Promise<void> {
    const { home, ledger, alarm } = this.#daemon;
    // These are read first: whatever they say has then been logged by the time that it is acted on.
    const forgottenIds = await ledger.jobs.forgottenIds();
    const runs = await ledger.runs.unfinished();
    if (await this.#fileLog.catchUp()) this.#compressInBackground();
    await writeFailedTasks(home, ledger);

    for (const run of runs) await this.#follow(run);
    if (runs.some((run) => resultOf(run) === undefined))
      await this.#statusLogs.followAll(() => ledger.runs.latest(), Date.now());
    for (const jobId of forgottenIds) if (!(await ledger.jobs.purgeSome(jobId))) alarm.wake();
  }

  async stop(): Promise<void> {
    await this.pass().catch((error: unknown) => this.#daemon.log.error(messageOf(error)));
  }

  async #follow(run: Run): Promise<void> {
    const { home, ledger, log, bell } = this.#daemon;
    if (!this.#meters.has(run.id)) await dropEarlierFailedTasks(home, ledger, run);
    const nowMs = Date.now();
    const state = resultOf(run);
    if (state === undefined) {
      await this.#measure(run);
      return this.#statusLogs.follow(run, nowMs);
    }
    const bytesPerSecond = Math.round((run.bytes.transferred * 1000) / Math.max(1, nowMs - run.startedMs));
    await this.#statusLogs.end({ ...run, state, bytesPerSecond }, nowMs);
    await ledger.runs.end(run.id, nowMs);
    this.#meters.delete(run.id);
    bell.ring('console', 'master');
    const { transferred, skipped, failed } = run.files;
    log.info(
      `job ${run.settings.name} ended run ${run.number} as ${state}: ${transferred} transferred, ${skipped} skipped, ${failed} failed`,
    );
  }

  async #measure(run: Run): Promise<void> {
    const meter = this.#meters.get(run.id) ?? new RateMeter();
    this.#meters.set(run.id, meter);
    const rate = meter.sample(run.bytes.transferred + run.bytes.partial, performance.now());
    if (rate !== undefined && rate !== run.bytesPerSecond) await this.#daemon.ledger.runs.setRate(run.id, rate);
  }

  #compressInBackground(): void {
    const { home, log } = this.#daemon;
    this.#compression = this.#compression
      .then(() => compressParts(fileLogPath(home.logDirectory)))
      .catch((error: unknown) => log.error(`cannot compress an old part of the file log: ${messageOf(error)}`));
  }
}

await runDaemon('tracker', (daemon) => new Tracker(daemon));
