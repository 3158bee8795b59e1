// The worker daemon: it copies the tasks that the queue hands it, within the limits.

import { availableParallelism } from 'node:os';
import { limitsOf, poolsOf } from '../../config/system-file.ts';
import { PROBING, sharesOf, type Demand } from '../../limits/shares.ts';
import { deviceRate, jobRate, type Limits } from '../../limits/windows.ts';
import { WorkerRateLimiter } from '../../limits/worker-rate-limiter.ts';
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

/** How long a run keeps what does not divide evenly among its equals. */
const TURN_MS = 10_000;

export class Worker implements DaemonLoop {
  /** A window opens on the second, and nothing rings for that. */
  readonly pollIntervalMs = 500;
  readonly #daemon: Daemon;
  readonly #rations: WorkerRateLimiters = {
    bytes: new WorkerRateLimiter(() => performance.now()),
    files: new WorkerRateLimiter(() => performance.now()),
  };
  readonly #crews = new Map<number, RunExecutor>();
  readonly #leaving = new Map<number, Promise<void>>();
  readonly #spare = new SpareProcess<CopierApi>('copier', Math.min(READY_THREADS, availableParallelism()));
  #notedLimits: string | undefined;

  constructor(daemon: Daemon) {
    this.#daemon = daemon;
  }

  async runOnce(): Promise<Activity> {
    const { ledger, system, membership, name } = this.#daemon;
    const troubles = [...this.#crews].flatMap(([id, { trouble }]) => (trouble.cause ? [[id, trouble.cause]] : []));
    await membership.report(Object.fromEntries(troubles));
    const limits = limitsOf(system.settings);
    const pools = poolsOf(system.settings);
    await this.#note(limits);

    const unfinished = await ledger.runs.unfinished();
    const runs = unfinished.filter((run) => isActive(run, Date.now()));
    if (this.#crews.size === 0) this.#spare.prepare();
    for (const [runId, crew] of this.#crews) {
      if (!runs.some((run) => run.id === runId && crew.isFitFor(run, pools))) this.#dismiss(runId);
    }
    this.#ration(runs, limits);

    // A run that is held or interrupted leaves its share to the others, and keeps only enough to try again.
    const troubleOf = (run: Run): string | undefined =>
      run.scanOutage ?? (this.#crews.has(run.id) ? this.#crews.get(run.id)?.trouble.cause : run.copyOutage);
    const busy = runs.filter((run) => troubleOf(run) === undefined && this.#rations.bytes.rateOf(run.id) > 0);
    const supply = { ...system.settings, cores: availableParallelism() };
    const shares = sharesOf(
      busy.map((run) => this.#demandOf(run)),
      supply,
      Math.floor(Date.now() / TURN_MS),
    );
    const members = ledger.isShared && runs.length > 0 ? await ledger.members.all() : [];
    const peers = workersAmong(members).filter((member) => member.name !== name);
    for (const run of runs) {
      const { id, settings, profiles } = run;
      if (profiles === undefined || this.#leaving.has(id)) continue;
      const crew =
        this.#crews.get(id) ??
        new RunExecutor(this.#daemon, run, { settings, profiles, pools }, this.#rations, this.#spare);
      this.#crews.set(id, crew);
      await crew.work({ run, share: shares[busy.indexOf(run)] ?? PROBING, peers });
    }
    return unfinished.length === 0 ? 'idle' : 'busy';
  }

  async stop(isAbrupt = false): Promise<void> {
    for (const runId of this.#crews.keys()) this.#dismiss(runId, isAbrupt);
    await Promise.all(this.#leaving.values());
  }

  abandon(): Promise<void> {
    return this.stop(true);
  }

  #ration(runs: readonly Run[], limits: Limits): void {
    const nowMs = Date.now();
    const claims = (rateOf: (run: Run) => number): Parameters<WorkerRateLimiter['apply']>[1] =>
      runs.map((run) => ({ id: run.id, rank: priorityRankOf(run.settings), perSecond: rateOf(run) }));
    this.#rations.bytes.apply(
      deviceRate(limits, nowMs),
      claims(({ settings }) => jobRate(limits, settings, nowMs)),
    );
    this.#rations.files.apply(
      Infinity,
      claims(({ settings }) => settings.maxFilesPerSecond ?? Infinity),
    );
  }

  #demandOf({ id, settings, scanFinished, tasks }: Run): Demand {
    const { bytes, files } = this.#rations;
    return {
      rank: priorityRankOf(settings),
      tasks: Math.min(settings.concurrentTasks ?? Infinity, scanFinished ? tasks.pending + tasks.dispatched : Infinity),
      isLimited: Math.min(bytes.rateOf(id), files.rateOf(id)) !== Infinity,
    };
  }

  #dismiss(runId: number, isAbrupt = false): void {
    const stopped = this.#crews.get(runId)?.stop(isAbrupt) ?? Promise.resolve();
    this.#crews.delete(runId);
    const left = stopped.finally(() => {
      this.#leaving.delete(runId);
      this.#daemon.sleeper.wake();
    });
    this.#leaving.set(runId, left);
  }

  async #note(limits: Limits): Promise<void> {
    const text = JSON.stringify(limits);
    if (text !== this.#notedLimits) await this.#daemon.ledger.keyValues.set('limits', limits);
    this.#notedLimits = text;
  }
}
