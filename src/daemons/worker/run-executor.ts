import { setTimeout as sleep } from 'node:timers/promises';
import { MountWatch } from '../../app/isolated/mount-watch.ts';
import type { TaskCaps } from '../../ledger/attempts.ts';
import type { Share } from '../../limits/shares.ts';
import { FerryError, messageOf } from '../../model/ferry-error.ts';
import { isLocalToLocal, storesKeyOf } from '../../model/job.ts';
import type { Member } from '../../model/member.ts';
import type { Pools } from '../../model/pools.ts';
import type { Run } from '../../model/run.ts';
import { DEFAULT_TASK_ENTRIES, type Attempt } from '../../model/task.ts';
import { MIB } from '../../model/units.ts';
import type { SpareProcess } from '../../process/spare-process.ts';
import type { StoreConfig } from '../../stores/open.ts';
import type { Daemon } from '../daemon.ts';
import { BottleneckTracker } from './bottleneck-tracker.ts';
import type { CopierApi, ShardResult, WorkerApi } from './copier-api.ts';
import { CopierPool } from './copier-pool.ts';
import { ableAmong, OutageTracker } from './outage-tracker.ts';
import { reclaim } from './reclaim.ts';
import { RunRateLimiter, type WorkerRateLimiters } from './run-rate-limiter.ts';

const SLICE_BYTES = 256 * MIB;
/** How long slices get to save their progress, before a hung one is killed. */
const YIELD_TIMEOUT_MS = 10_000;
const RECLAIM_MS = 2000;

/** What the worker knows of a run in one pass. */
export interface Orders {
  readonly run: Run;
  readonly share: Share;
  /** The other workers. */
  readonly peers: readonly Member[];
}

/** The worker's work on one run: it takes the run's tasks, has them copied, and backs off while a store is in trouble. */
export class RunExecutor {
  readonly trouble: OutageTracker;
  readonly #daemon: Daemon;
  readonly #run: Run;
  readonly #ends: StoreConfig;
  readonly #rations: RunRateLimiter;
  readonly #pool: CopierPool;
  readonly #watch: MountWatch;
  readonly #bottleneck = new BottleneckTracker();
  readonly #attempts = new Map<Promise<void>, number>();
  #share: Share | undefined;
  /** With other workers to do the work, this one takes no task before it has seen the stores from its own machine. */
  #sight: 'due' | 'looking' | 'clear';
  /** Slices are on their way out after trouble, and what they still record says nothing about its being over. */
  #isBackingOff = false;
  #isStopping = false;
  #reclaimedMs = -Infinity;

  constructor(
    daemon: Daemon,
    run: Run,
    ends: StoreConfig,
    rations: WorkerRateLimiters,
    spare: SpareProcess<CopierApi>,
  ) {
    this.#daemon = daemon;
    this.#run = run;
    this.#ends = ends;
    this.#rations = new RunRateLimiter(run.id, rations, daemon.ledger.rateLimits);
    this.#pool = new CopierPool(() => spare.take(run.settings.name, this.#api()));
    this.trouble = new OutageTracker(daemon, run);
    this.#watch = new MountWatch(run.settings, (cause) => (cause ? this.trouble.note(cause) : this.#clearTrouble()));
    this.#sight = daemon.ledger.isShared ? 'due' : 'clear';
  }

  /** False once the stores that its threads have open are no longer those that the run names. */
  isFitFor({ settings, profiles }: Run, pools: Pools): boolean {
    const keyOf = (ends: Pick<Run, 'settings' | 'profiles'> & Pick<StoreConfig, 'pools'>): string =>
      JSON.stringify([storesKeyOf(ends.settings), ends.profiles, ends.pools]);
    return keyOf({ settings, profiles, pools }) === keyOf(this.#ends);
  }

  /** Takes as many tasks as the share allows. */
  async work({ run, share, peers }: Orders): Promise<void> {
    const rates = this.#rations.refresh();
    const isFirstPass = this.#share === undefined;
    const before = this.#share ?? share;
    this.#share = share;
    this.#pool.resize(share);
    this.#pool.setRates(rates);
    this.#watch.check(this.#pool.silentMs);
    const { maxConcurrentTasks } = this.#daemon.system.settings;
    const caps = peers.length > 0 && maxConcurrentTasks ? { inAll: maxConcurrentTasks, ofRun: share.tasks } : undefined;
    // Or the first worker to ask would take all of a run's last tasks, and the others would idle. Pending tasks do
    // not count: the master keeps ahead of the workers, so at that point they are stamps, which wait for the last file.
    const inPlay = Math.min(run.tasks.dispatched, run.settings.concurrentTasks ?? Infinity, caps?.ofRun ?? Infinity);
    const able = ableAmong(peers, run) + 1;
    const fair = able === 1 ? share.tasks : Math.min(share.tasks, Math.max(1, Math.ceil(inPlay / able)));

    const isHeld = rates.bytes === 0 || share.tasks === 0;
    const isOverShare =
      share.maxConcurrency !== Infinity && (share.slots < before.slots || share.maxConcurrency < before.maxConcurrency);
    // An attempt that has recorded its last outcome is still here, and no longer among the run's tasks.
    const isOverTasks = Math.min(this.#attempts.size, run.tasks.dispatched) > (run.scanFinished ? fair : share.tasks);
    if (isHeld || isOverShare || isOverTasks) this.#pool.yieldAll();
    if (this.#isBackingOff && this.#attempts.size === 0) {
      // The next try starts afresh, with no connection, cached state or failed sync from before.
      this.#pool.kill();
      this.#isBackingOff = false;
    }
    await this.trouble.record(run, peers);
    await this.#bottleneck.record(this.#daemon.ledger, run);
    if (performance.now() - this.#reclaimedMs > RECLAIM_MS) {
      await reclaim(this.#daemon, run.id, new Set(this.#attempts.values()));
      this.#reclaimedMs = performance.now();
    }
    if (isFirstPass && !isHeld && this.#sight === 'clear' && gainsByWarmUp(run)) this.#pool.warmUp(this.#ends);
    if (this.#sight === 'due' && this.#mayTake()) void this.#look();
    while (!isHeld && this.#sight === 'clear' && this.#attempts.size < fair && this.#mayTake()) {
      if (!(await this.#beginNext(share, caps))) return;
    }
  }

  /** `isAbrupt` saves nothing. */
  async stop(isAbrupt: boolean): Promise<void> {
    this.#isStopping = true;
    this.#watch.stop();
    if (!isAbrupt) {
      this.#pool.yieldAll();
      await Promise.race([Promise.all(this.#attempts.keys()), sleep(YIELD_TIMEOUT_MS, undefined, { ref: false })]);
    }
    this.#pool.yieldAll();
    this.#pool.kill();
    await Promise.all(this.#attempts.keys());
  }

  #mayTake(): boolean {
    if (this.trouble.cause === undefined) return this.#pool.hasFreeSlot;
    return !this.#isBackingOff && this.#attempts.size === 0 && this.trouble.mayRetry;
  }

  async #look(): Promise<void> {
    this.#sight = 'looking';
    const cause = await this.#pool.look(this.#ends);
    this.#sight = 'clear';
    if (cause !== undefined) this.#backOff(cause);
    this.#daemon.sleeper.wake();
  }

  /** False if there is no task to be had. */
  async #beginNext(share: Share, caps: TaskCaps | undefined): Promise<boolean> {
    const { ledger, queue, name, system } = this.#daemon;
    const runId = this.#run.id;
    const taskId = await queue.take(runId, name);
    if (taskId === undefined) return false;
    const attempt = await ledger.attempts.claim(taskId, name, caps);
    if (attempt === undefined) return queue.finish(runId, taskId, name).then(() => true);
    if (attempt === 'crowded') return queue.giveBack(runId, taskId).then(() => false);

    const wanted = Math.ceil(Math.max(attempt.entryCount / DEFAULT_TASK_ENTRIES, attempt.sizeBytes / SLICE_BYTES));
    const parts = Math.min(wanted, attempt.entryCount, share.slots);
    const order = { ...this.#ends, jobId: this.#run.job.id, attempt, parts, maxConcurrency: share.maxConcurrency };
    const slices = Array.from({ length: parts }, async (_, part) => {
      const result = await this.#pool.copy({
        ...order,
        part,
        recordsMd5: system.settings.workerRecordMd5,
        hasRivals: ledger.isShared,
      });
      if (result.outage !== undefined) this.#backOff(result.outage);
      return result;
    });
    const work = this.#end(attempt, slices).finally(() => {
      this.#attempts.delete(work);
      this.#daemon.sleeper.wake();
    });
    this.#attempts.set(work, taskId);
    return true;
  }

  async #end({ lease, isDeferred }: Attempt, slices: readonly Promise<ShardResult>[]): Promise<void> {
    const { ledger, queue, wakeup, name } = this.#daemon;
    const runId = this.#run.id;
    const results = await Promise.all(slices);
    const shortage = results.find((result) => result.shortage !== undefined)?.shortage;
    // A deferred task is dispatched only when no other is left, so nothing is held up by waiting for it.
    if (shortage !== undefined && isDeferred) this.#backOff(shortage);
    await this.#daemon.retryUntilDone(async () => {
      const cleanup = {
        cleanedEarlierEpochs: results.every((result) => result.cleanedEarlierEpochs),
        mayHaveLeftTemporaries: results.some((result) => result.mayHaveLeftTemporaries),
      };
      const isUnfinished = await ledger.attempts.release(lease, cleanup, shortage !== undefined);
      if (!isUnfinished && shortage === undefined) this.#clearTrouble();
      const staysQueued = isUnfinished && shortage === undefined;
      await (staysQueued ? queue.giveBack(runId, lease.taskId) : queue.finish(runId, lease.taskId, name));
      if (staysQueued) wakeup.notify('worker');
    });
    wakeup.notify('master', 'tracker');
  }

  #backOff(cause: string): void {
    if (this.#isBackingOff || this.#isStopping) return;
    this.#isBackingOff = true;
    if (this.#daemon.ledger.isShared) this.#sight = 'due';
    this.#pool.yieldAll();
    this.trouble.note(cause);
  }

  #clearTrouble(): void {
    if (!this.#isBackingOff) this.trouble.clear();
  }

  #api(): WorkerApi {
    const { attempts } = this.#daemon.ledger;
    return {
      grant: (ration) => this.#rations.grant(ration),
      leaseGuard: () => this.#daemon.membership.leaseRemainingMs(),
      storeIntent: (lease, batch) => inLedger(() => attempts.storeIntent(lease, batch)),
      record: (lease, outcomes, waited) =>
        inLedger(async () => {
          this.#bottleneck.hear(waited);
          await attempts.record(lease, outcomes);
          if (outcomes.counts.transferredBytes > 0) this.#clearTrouble();
        }),
      checkpoint: (lease, index, checkpoint, waited) =>
        inLedger(async () => {
          this.#bottleneck.hear(waited);
          const gainedBytes = await attempts.checkpoint(lease, index, checkpoint);
          if (gainedBytes > 0) this.#clearTrouble();
        }),
    };
  }
}

/** A far server's login takes as long as the scan's first listing. A catch-up run may find nothing to copy. */
function gainsByWarmUp({ settings, job, tasks }: Run): boolean {
  return !isLocalToLocal(settings) && !job.scheduleState.hasScanned && tasks.dispatched === 0;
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
