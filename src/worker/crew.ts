import { setTimeout as sleep } from 'node:timers/promises';
import type { Daemon } from '../daemon/daemon.ts';
import { FerryError, messageOf } from '../model/ferry-error.ts';
import type { Pools } from '../model/pools.ts';
import type { Run } from '../model/run.ts';
import { DEFAULT_TASK_ENTRIES, type Attempt } from '../model/task.ts';
import { MIB } from '../model/units.ts';
import { troubleDelayMs } from '../runtime/concurrency.ts';
import type { SpareProcess } from '../runtime/spare-process.ts';
import type { Ends } from '../stores/stores.ts';
import type { Bandwidth } from '../throttle/bandwidth.ts';
import type { CopierApi, Ration, SliceResult, WorkerApi } from './copier-api.ts';
import { CopierPool } from './copier-pool.ts';
import type { Share } from './shares.ts';

const SLICE_BYTES = 256 * MIB;
/** How long slices get to save their progress, before a hung one is killed. */
const YIELD_TIMEOUT_MS = 10_000;

export type Rations = Readonly<Record<Ration, Bandwidth>>;

interface Trouble {
  readonly cause: string;
  readonly failuresInARow: number;
  readonly retryAtMs: number;
}

/** The worker's work on one run: it takes the run's tasks, has them copied, and backs off while a store is in trouble. */
export class Crew {
  readonly #daemon: Daemon;
  readonly #run: Run;
  readonly #ends: Ends;
  readonly #rations: Rations;
  readonly #pool: CopierPool;
  readonly #attempts = new Set<Promise<void>>();
  #share: Share | undefined;
  #trouble: Trouble | undefined;
  /** Slices are on their way out after trouble, and what they still record says nothing about its being over. */
  #isBackingOff = false;
  #isStopping = false;

  constructor(daemon: Daemon, run: Run, ends: Ends, rations: Rations, spare: SpareProcess<CopierApi>) {
    this.#daemon = daemon;
    this.#run = run;
    this.#ends = ends;
    this.#rations = rations;
    this.#pool = new CopierPool(() => spare.take(run.settings.name, this.#api()));
    if (run.copyTrouble !== undefined) this.#trouble = { cause: run.copyTrouble, failuresInARow: 0, retryAtMs: 0 };
  }

  /** False once the stores that its threads have open are no longer those that the run names. */
  isFitFor({ settings, anchors }: Run, pools: Pools): boolean {
    const keyOf = (ends: Partial<Ends>): string =>
      JSON.stringify([
        ends.settings?.source,
        ends.settings?.destination,
        ends.settings?.destOverflowPrefix,
        ends.anchors,
        ends.pools,
      ]);
    return keyOf({ settings, anchors, pools }) === keyOf(this.#ends);
  }

  /** Takes as many tasks as the share allows. */
  async work(share: Share, dispatchedTasks: number): Promise<void> {
    const rate = this.#rations.bytes.rateOf(this.#run.id);
    const before = this.#share ?? share;
    this.#share = share;
    this.#pool.resize(share);
    this.#pool.setRates({ bytes: rate, files: this.#rations.files.rateOf(this.#run.id) });
    const isHeld = rate === 0 || share.tasks === 0;
    const isOverShare = share.maxLanes !== Infinity && (share.slots < before.slots || share.maxLanes < before.maxLanes);
    // An attempt that has recorded its last outcome is still here, and no longer among the run's tasks.
    const isOverTasks = Math.min(this.#attempts.size, dispatchedTasks) > share.tasks;
    if (isHeld || isOverShare || isOverTasks) this.#pool.yieldAll();

    if (this.#isBackingOff && this.#attempts.size === 0) {
      // The next try starts afresh, with no connection, cached state or failed sync from before.
      this.#pool.kill();
      this.#isBackingOff = false;
    }
    while (!isHeld && this.#attempts.size < share.tasks && this.#mayTake()) {
      const taskId = await this.#daemon.queue.take(this.#run.id, this.#daemon.name);
      if (taskId === undefined) return;
      await this.#begin(taskId, share);
    }
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    this.#pool.yieldAll();
    await Promise.race([Promise.all(this.#attempts), sleep(YIELD_TIMEOUT_MS, undefined, { ref: false })]);
    this.#pool.kill();
    await Promise.all(this.#attempts);
  }

  #mayTake(): boolean {
    if (this.#trouble === undefined) return this.#pool.hasFreeSlot;
    return !this.#isBackingOff && this.#attempts.size === 0 && performance.now() >= this.#trouble.retryAtMs;
  }

  async #begin(taskId: number, share: Share): Promise<void> {
    const { ledger, queue, name, system } = this.#daemon;
    const attempt = await ledger.attempts.claim(taskId, name);
    if (attempt === undefined) return queue.finish(taskId);

    const wanted = Math.ceil(Math.max(attempt.entryCount / DEFAULT_TASK_ENTRIES, attempt.sizeBytes / SLICE_BYTES));
    const parts = Math.min(wanted, attempt.entryCount, share.slots);
    const order = { ...this.#ends, jobId: this.#run.job.id, attempt, parts, maxLanes: share.maxLanes };
    const slices = Array.from({ length: parts }, async (_, part) => {
      const result = await this.#pool.copy({ ...order, part, recordsMd5: system.settings.workerRecordMd5 });
      if (result.trouble !== undefined && !this.#isStopping) await this.#backOff(result.trouble);
      return result;
    });
    const work = this.#end(attempt, slices).finally(() => {
      this.#attempts.delete(work);
      this.#daemon.alarm.wake();
    });
    this.#attempts.add(work);
  }

  async #end({ lease }: Attempt, slices: readonly Promise<SliceResult>[]): Promise<void> {
    const { ledger, queue, bell } = this.#daemon;
    const results = await Promise.all(slices);
    await this.#daemon.insist(async () => {
      const isUnfinished = await ledger.attempts.release(lease, {
        sweptEarlierEpochs: results.every((result) => result.sweptEarlierEpochs),
        mayHaveLeftTemporaries: results.some((result) => result.mayHaveLeftTemporaries),
      });
      if (!isUnfinished) await this.#clearTrouble();
      await (isUnfinished ? queue.giveBack(lease.taskId) : queue.finish(lease.taskId));
    });
    bell.ring('master', 'tracker');
  }

  async #backOff(cause: string): Promise<void> {
    if (this.#isBackingOff) return;
    const isNews = cause !== this.#trouble?.cause;
    const failuresInARow = (this.#trouble?.failuresInARow ?? 0) + 1;
    this.#trouble = { cause, failuresInARow, retryAtMs: performance.now() + troubleDelayMs(failuresInARow) };
    this.#isBackingOff = true;
    this.#pool.yieldAll();
    if (!isNews) return;
    this.#daemon.log.error(`job ${this.#run.settings.name} is interrupted: ${cause}`);
    await this.#daemon.insist(() => this.#daemon.ledger.runs.setTrouble(this.#run.id, 'copy', cause));
    this.#daemon.bell.ring('tracker', 'console');
  }

  async #clearTrouble(): Promise<void> {
    if (this.#trouble === undefined || this.#isBackingOff) return;
    await this.#daemon.ledger.runs.setTrouble(this.#run.id, 'copy', undefined);
    this.#trouble = undefined;
    this.#daemon.log.info(`job ${this.#run.settings.name} goes on`);
    this.#daemon.alarm.wake();
  }

  #api(): WorkerApi {
    const { attempts } = this.#daemon.ledger;
    return {
      grant: (ration) => this.#rations[ration].grant(this.#run.id),
      intend: (lease, batch) => inLedger(() => attempts.intend(lease, batch)),
      record: (lease, outcomes) =>
        inLedger(async () => {
          await attempts.record(lease, outcomes);
          if (outcomes.tally.transferredBytes > 0) await this.#clearTrouble();
        }),
      checkpoint: (lease, index, checkpoint) =>
        inLedger(async () => {
          const gainedBytes = await attempts.checkpoint(lease, index, checkpoint);
          if (gainedBytes > 0) await this.#clearTrouble();
        }),
    };
  }
}

/** A ledger that cannot be written interrupts the job. It must not fail the file that happened to need it. */
async function inLedger(change: () => Promise<void>): Promise<void> {
  try {
    await change();
  } catch (error) {
    if (error instanceof FerryError) throw error;
    throw new FerryError('unavailable', `cannot write the ledger: ${messageOf(error)}`, { cause: error });
  }
}
