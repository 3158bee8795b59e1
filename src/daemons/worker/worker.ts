// The worker daemon. It takes tasks from the queue and copies them, within the limits.

import { availableParallelism } from 'node:os';
import { limitsOf, poolsOf } from '../../config/system-file.ts';
import { MINIMAL_SHARE, sharesOf, type Demand } from '../../limits/shares.ts';
import { deviceRate, jobRate, type Limits } from '../../limits/windows.ts';
import { WorkerRateLimiter, type RateDemand } from '../../limits/worker-rate-limiter.ts';
import { priorityRankOf } from '../../model/job.ts';
import { workersAmong } from '../../model/member.ts';
import { isActive, type Run } from '../../model/run.ts';
import { SpareProcess } from '../../process/spare-process.ts';
import type { Activity, DaemonLoop } from '../daemon-loop.ts';
import type { Daemon } from '../daemon.ts';
import type { CopierApi } from './copier-api.ts';
import { READY_THREADS } from './copier-pool.ts';
import { RunExecutor } from './run-executor.ts';
import type { WorkerRateLimiters } from './run-rate-limiter.ts';

/** If a worker cannot be divided evenly among runs, the remainder goes to the next run after this time. */
const ROTATION_MS = 10_000;

export class Worker implements DaemonLoop {
  /** Poll twice a second: bandwidth windows start by the clock and send no wake-up. */
  readonly pollIntervalMs = 500;
  readonly #daemon: Daemon;
  readonly #rateLimiters: WorkerRateLimiters = {
    bytes: new WorkerRateLimiter(() => performance.now()),
    files: new WorkerRateLimiter(() => performance.now()),
  };
  readonly #executors = new Map<number, RunExecutor>();
  /** The executors that are still stopping, by run id. A run gets no new executor until its old one has stopped. */
  readonly #stopping = new Map<number, Promise<void>>();
  readonly #spare = new SpareProcess<CopierApi>('copier', Math.min(READY_THREADS, availableParallelism()));
  #savedLimitsJson: string | undefined;

  constructor(daemon: Daemon) {
    this.#daemon = daemon;
  }

  async runOnce(): Promise<Activity> {
    const { ledger, system, membership, name } = this.#daemon;
    await membership.reportOutages(this.#outagesByRun());
    const limits = limitsOf(system.settings);
    const pools = poolsOf(system.settings);
    await this.#saveLimits(limits);

    const unfinished = await ledger.runs.unfinished();
    const runs = unfinished.filter((run) => isActive(run, Date.now()));
    if (this.#executors.size === 0) this.#spare.prepare();
    for (const [runId, executor] of this.#executors) {
      if (!runs.some((run) => run.id === runId && executor.matches(run, pools))) this.#stopExecutor(runId);
    }
    this.#applyRateLimits(runs, limits);

    // A run with an outage, or with a limit of 0, leaves its share to the others. It keeps only enough to retry.
    const ableToCopy = runs.filter(
      (run) => this.#outageOf(run) === undefined && this.#rateLimiters.bytes.rateOf(run.id) > 0,
    );
    const supply = { ...system.settings, cores: availableParallelism() };
    const shares = sharesOf(
      ableToCopy.map((run) => this.#demandOf(run)),
      supply,
      Math.floor(Date.now() / ROTATION_MS),
    );
    const members = ledger.isShared && runs.length > 0 ? await ledger.members.all() : [];
    const peers = workersAmong(members).filter((member) => member.name !== name);
    for (const run of runs) {
      const { id, settings, profiles } = run;
      if (profiles === undefined || this.#stopping.has(id)) continue;
      const executor =
        this.#executors.get(id) ??
        new RunExecutor(this.#daemon, run, { settings, profiles, pools }, this.#rateLimiters, this.#spare);
      this.#executors.set(id, executor);
      await executor.work({ run, share: shares[ableToCopy.indexOf(run)] ?? MINIMAL_SHARE, peers });
    }
    return unfinished.length === 0 ? 'idle' : 'busy';
  }

  stop(): Promise<void> {
    return this.#stopAll({ isAbrupt: false });
  }

  abandon(): Promise<void> {
    return this.#stopAll({ isAbrupt: true });
  }

  async #stopAll({ isAbrupt }: { isAbrupt: boolean }): Promise<void> {
    for (const runId of this.#executors.keys()) this.#stopExecutor(runId, isAbrupt);
    await Promise.all(this.#stopping.values());
  }

  #outagesByRun(): Record<number, string> {
    const outages: Record<number, string> = {};
    for (const [runId, executor] of this.#executors) {
      if (executor.outage.cause) outages[runId] = executor.outage.cause;
    }
    return outages;
  }

  /** For a run that this worker works on, its own record of a copy outage is newer than the ledger's. */
  #outageOf(run: Run): string | undefined {
    const executor = this.#executors.get(run.id);
    return run.scanOutage ?? (executor === undefined ? run.copyOutage : executor.outage.cause);
  }

  #applyRateLimits(runs: readonly Run[], limits: Limits): void {
    const nowMs = Date.now();
    const demands = (rateOf: (run: Run) => number): RateDemand[] =>
      runs.map((run) => ({ id: run.id, rank: priorityRankOf(run.settings), perSecond: rateOf(run) }));
    this.#rateLimiters.bytes.apply(
      deviceRate(limits, nowMs),
      demands(({ settings }) => jobRate(limits, settings, nowMs)),
    );
    this.#rateLimiters.files.apply(
      Infinity,
      demands(({ settings }) => settings.maxFilesPerSecond ?? Infinity),
    );
  }

  #demandOf({ id, settings, scanFinished, tasks }: Run): Demand {
    const { bytes, files } = this.#rateLimiters;
    return {
      rank: priorityRankOf(settings),
      tasks: Math.min(settings.concurrentTasks ?? Infinity, scanFinished ? tasks.pending + tasks.dispatched : Infinity),
      isLimited: Math.min(bytes.rateOf(id), files.rateOf(id)) !== Infinity,
    };
  }

  #stopExecutor(runId: number, isAbrupt = false): void {
    const stopped = this.#executors.get(runId)?.stop(isAbrupt) ?? Promise.resolve();
    this.#executors.delete(runId);
    const removed = stopped.finally(() => {
      this.#stopping.delete(runId);
      this.#daemon.sleeper.wake();
    });
    this.#stopping.set(runId, removed);
  }

  /** Stores the limits in the ledger when they change, so that the status can show them. */
  async #saveLimits(limits: Limits): Promise<void> {
    const json = JSON.stringify(limits);
    if (json !== this.#savedLimitsJson) await this.#daemon.ledger.keyValues.set('limits', limits);
    this.#savedLimitsJson = json;
  }
}
