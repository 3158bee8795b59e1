// The master daemon: it admits runs, has them scanned, and keeps a window of each one's tasks in the queue.

import { availableParallelism } from 'node:os';
import { runDaemon, type Daemon, type Duty } from '../daemon/daemon.ts';
import { isWorkable, resultOf, type Run } from '../model/run.ts';
import { SpareProcess } from '../runtime/spare-process.ts';
import { RunScan } from './run-scan.ts';
import type { ScannerApi } from './scanner-api.ts';

/** Twice what a worker copies at once, so that it never waits for the master. */
const WINDOW_TASKS = 4 * Math.min(8, availableParallelism());

class Master implements Duty {
  readonly idleMs = 1000;
  readonly #daemon: Daemon;
  readonly #scans = new Map<number, RunScan>();
  readonly #spare = new SpareProcess<ScannerApi>('scanner', 1);

  constructor(daemon: Daemon) {
    this.#daemon = daemon;
  }

  async pass(): Promise<void> {
    const { ledger, queue } = this.#daemon;
    // Before the runs are read, so that a scan that has just ended is not started again from older news.
    for (const [runId, scan] of this.#scans) if (scan.isOver) this.#scans.delete(runId);
    const unfinished = await ledger.runs.unfinished();
    await this.#admit(unfinished);
    if (unfinished.length === 0) this.#spare.prepare();

    const runs = unfinished.filter(isWorkable);
    for (const [runId, scan] of this.#scans) if (!runs.some((run) => run.id === runId)) scan.stop();
    for (const run of runs) {
      if (!run.scanFinished && !this.#scans.has(run.id))
        this.#scans.set(run.id, new RunScan(this.#daemon, run, this.#spare));
      await queue.offer(run.id, await ledger.tasks.dispatch(run.id, WINDOW_TASKS));
    }
  }

  async stop(): Promise<void> {
    for (const scan of this.#scans.values()) scan.stop();
  }

  async #admit(unfinished: readonly Run[]): Promise<void> {
    const { ledger, system, log, alarm, bell } = this.#daemon;
    const freeSlots = system.settings.maxRunningJobs - unfinished.filter(isWorkable).length;
    const waiting = unfinished.filter((run) => !run.admitted && run.jobLife === 'live' && resultOf(run) === undefined);
    for (const run of waiting.slice(0, Math.max(0, freeSlots))) {
      await ledger.runs.admit(run.id);
      log.info(`job ${run.settings.name} begins run ${run.number}`);
      alarm.wake();
      bell.ring('tracker');
    }
  }
}

await runDaemon('master', (daemon) => new Master(daemon));
