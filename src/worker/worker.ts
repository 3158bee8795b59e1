// The worker daemon: it copies the tasks that the queue hands it, within the limits.

import { availableParallelism } from 'node:os';
import { limitsOf } from '../config/system-file.ts';
import { runDaemon, type Daemon, type Duty } from '../daemon/daemon.ts';
import { isWorkable } from '../model/run.ts';
import { SpareProcess } from '../runtime/spare-process.ts';
import { Bandwidth } from '../throttle/bandwidth.ts';
import type { Limits } from '../throttle/windows.ts';
import type { CopierApi } from './copier-api.ts';
import { Crew } from './crew.ts';
import { shareOf } from './shares.ts';

class Worker implements Duty {
  /** A window opens on the second, and nothing rings for that. */
  readonly idleMs = 500;
  readonly #daemon: Daemon;
  readonly #bandwidth = new Bandwidth(() => performance.now());
  readonly #crews = new Map<number, Crew>();
  readonly #leaving = new Map<number, Promise<void>>();
  readonly #spare = new SpareProcess<CopierApi>('copier', Math.min(2, availableParallelism()));
  #notedLimits: string | undefined;

  constructor(daemon: Daemon) {
    this.#daemon = daemon;
  }

  async pass(): Promise<void> {
    const { ledger, queue, system } = this.#daemon;
    if (this.#notedLimits === undefined) await queue.reclaim();
    const limits = limitsOf(system.settings);
    await this.#note(limits);

    const runs = (await ledger.runs.unfinished()).filter(isWorkable);
    if (this.#crews.size === 0) this.#spare.prepare();
    for (const runId of this.#crews.keys()) if (!runs.some((run) => run.id === runId)) this.#dismiss(runId);
    this.#bandwidth.apply(
      limits,
      runs.map((run) => run.settings.name),
      Date.now(),
    );

    // A run that is held or interrupted leaves its share to the others, and keeps only enough to try again.
    const busy = runs.filter((run) => run.copyTrouble === undefined && this.#bandwidth.rateOf(run.settings.name) > 0);
    for (const run of runs) {
      if (run.anchors === undefined || this.#leaving.has(run.id)) continue;
      const crew = this.#crews.get(run.id) ?? new Crew(this.#daemon, run, run.anchors, this.#bandwidth, this.#spare);
      this.#crews.set(run.id, crew);
      const share = busy.includes(run)
        ? shareOf(busy.indexOf(run), busy.length, availableParallelism(), system.settings.workerTaskThreadNum)
        : shareOf(0, 1, 1, 1);
      await crew.work(share);
    }
  }

  async stop(): Promise<void> {
    for (const runId of this.#crews.keys()) this.#dismiss(runId);
    await Promise.all(this.#leaving.values());
  }

  #dismiss(runId: number): void {
    const stopped = this.#crews.get(runId)?.stop() ?? Promise.resolve();
    this.#crews.delete(runId);
    this.#leaving.set(
      runId,
      stopped.finally(() => this.#leaving.delete(runId)),
    );
  }

  async #note(limits: Limits): Promise<void> {
    const text = JSON.stringify(limits);
    if (text !== this.#notedLimits) await this.#daemon.ledger.notes.set('limits', limits);
    this.#notedLimits = text;
  }
}

await runDaemon('worker', (daemon) => new Worker(daemon));
