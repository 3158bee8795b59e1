import { setTimeout as sleep } from 'node:timers/promises';
import { MountWatch } from '../../app/isolated/mount-watch.ts';
import type { ShardResult } from '../../execute/task-shard.ts';
import type { TaskCaps } from '../../ledger/attempts.ts';
import type { Share } from '../../limits/shares.ts';
import { FerryError, messageOf } from '../../model/ferry-error.ts';
import { isLocalToLocal, restartKeyOf } from '../../model/job.ts';
import type { Member } from '../../model/member.ts';
import type { Pools } from '../../model/pools.ts';
import type { Run } from '../../model/run.ts';
import { DEFAULT_TASK_ENTRIES, type Attempt } from '../../model/task.ts';
import { MIB } from '../../model/units.ts';
import type { SpareProcess } from '../../process/spare-process.ts';
import type { StoreConfig } from '../../stores/open.ts';
import type { Daemon } from '../daemon.ts';
import { BottleneckTracker } from './bottleneck-tracker.ts';
import type { CopierApi, WorkerApi } from './copier-api.ts';
import { CopierPool } from './copier-pool.ts';
import { countWithoutOutage, OutageTracker } from './outage-tracker.ts';
import { reclaim } from './reclaim.ts';
import { RivalWatch } from './rival-watch.ts';
import { RunRateLimiter, type WorkerRateLimiters } from './run-rate-limiter.ts';

/** A task gets one more shard for each so many bytes. */
const SHARD_BYTES = 256 * MIB;
/** How long shards get to save their progress. After that, the copier is taken to be hung and is killed. */
const STOP_TIMEOUT_MS = 10_000;
const RECLAIM_INTERVAL_MS = 2000;
const RESTORE_WARNING =
  'the source has archived objects; the run asks for them, and copies each once it has been restored';

/** What the worker knows about a run in one pass of its loop. */
export interface RunSnapshot {
  readonly run: Run;
  readonly share: Share;
  /** The other workers. */
  readonly peers: readonly Member[];
}

/** One worker's work on one run. It takes the run's tasks, has the copier execute them, and backs off during an outage. */
export class RunExecutor {
  readonly outage: OutageTracker;
  readonly #daemon: Daemon;
  readonly #run: Run;
  readonly #storeConfig: StoreConfig;
  readonly #rateLimiter: RunRateLimiter;
  readonly #pool: CopierPool;
  readonly #mountWatch: MountWatch;
  readonly #rivals: RivalWatch;
  readonly #bottleneck = new BottleneckTracker();
  /** The attempts in progress, each with the id of its task. */
  readonly #attempts = new Map<Promise<void>, number>();
  #share: Share | undefined;
  /** The pass in which the copier was started. */
  #passNumber: number;
  /** In a fleet, a worker checks the stores from its own machine before it takes a task that another could do. */
  #storeCheck: 'due' | 'running' | 'passed';
  /** Shards are stopping after an outage. What they still record does not show that the outage is over. */
  #isBackingOff = false;
  #isStopping = false;
  #reclaimedAtMs = -Infinity;

  constructor(
    daemon: Daemon,
    run: Run,
    storeConfig: StoreConfig,
    limiters: WorkerRateLimiters,
    spare: SpareProcess<CopierApi>,
  ) {
    this.#daemon = daemon;
    this.#run = run;
    this.#storeConfig = storeConfig;
    this.#rateLimiter = new RunRateLimiter(run.id, limiters, daemon.ledger.rateLimits);
    this.#pool = new CopierPool(() => spare.take(run.settings.name, this.#api()));
    this.#rivals = new RivalWatch(daemon.ledger);
    this.#passNumber = run.pass.number;
    this.outage = new OutageTracker(daemon, run);
    this.#mountWatch = new MountWatch(run.settings, (cause) =>
      cause ? this.outage.addFailure(cause) : this.#clearOutage(),
    );
    this.#storeCheck = daemon.ledger.isShared ? 'due' : 'passed';
  }

  /** It is false once the stores that the copier has open are no longer those that the run names. */
  matches({ settings, profiles }: Run, pools: Pools): boolean {
    const opened = this.#storeConfig;
    const hasSameSettings = restartKeyOf(settings) === restartKeyOf(opened.settings);
    return hasSameSettings && JSON.stringify([profiles, pools]) === JSON.stringify([opened.profiles, opened.pools]);
  }

  /** Applies the run's current share and limits, and takes as many tasks as they allow. */
  async work(snapshot: RunSnapshot): Promise<void> {
    const { run, share, peers } = snapshot;
    const rates = this.#rateLimiter.refresh();
    const previousShare = this.#share;
    this.#share = share;
    this.#pool.resize(share);
    this.#pool.setRates(rates);
    this.#mountWatch.check(this.#pool.silentMs);

    const { maxConcurrentTasks } = this.#daemon.system.settings;
    const caps =
      peers.length > 0 && maxConcurrentTasks ? { total: maxConcurrentTasks, perRun: share.tasks } : undefined;
    const maxTasks = fairTaskCount(snapshot, caps);
    const isHeld = rates.bytes === 0 || share.tasks === 0;
    // An attempt that has recorded its last outcome is still in the map, but no longer among the dispatched tasks.
    const hasTooManyTasks =
      Math.min(this.#attempts.size, run.tasks.dispatched) > (run.scanFinished ? maxTasks : share.tasks);
    const hasNewRivals = await this.#rivals.refresh(run);
    if (isHeld || hasTooManyTasks || hasNewRivals || hasShrunk(previousShare ?? share, share)) this.#pool.stopShards();
    if (this.#isBackingOff && this.#attempts.size === 0) {
      // The next try gets a new process, with no connection, cached state or failed sync from before the outage.
      this.#pool.kill();
      this.#isBackingOff = false;
    }
    if (run.pass.number !== this.#passNumber && this.#attempts.size === 0 && this.#storeCheck !== 'running') {
      // A repair must not rely on what the copier has cached about either side.
      this.#pool.kill();
      this.#passNumber = run.pass.number;
    }

    await this.outage.record(run, peers);
    await this.#bottleneck.record(this.#daemon.ledger, run);
    await this.#reclaimIfDue();

    const isFirstPass = previousShare === undefined;
    if (isFirstPass && !isHeld && this.#storeCheck === 'passed' && gainsFromWarmUp(run))
      this.#pool.warmUp(this.#storeConfig);
    if (this.#storeCheck === 'due' && this.#mayTakeTask()) void this.#checkStores();
    while (!isHeld && this.#storeCheck === 'passed' && this.#attempts.size < maxTasks && this.#mayTakeTask()) {
      if (!(await this.#takeTask(share, caps))) return;
    }
  }

  /** With `isAbrupt`, the shards get no time to save their progress. */
  async stop(isAbrupt: boolean): Promise<void> {
    this.#isStopping = true;
    this.#mountWatch.stop();
    if (!isAbrupt) {
      this.#pool.stopShards();
      await Promise.race([Promise.all(this.#attempts.keys()), sleep(STOP_TIMEOUT_MS, undefined, { ref: false })]);
    }
    this.#pool.stopShards();
    this.#pool.kill();
    await Promise.all(this.#attempts.keys());
    this.#rivals.close();
  }

  /** During an outage, one task at a time tests whether it is over. */
  #mayTakeTask(): boolean {
    if (this.outage.cause === undefined) return this.#pool.hasFreeSlot;
    return !this.#isBackingOff && this.#attempts.size === 0 && this.outage.mayRetry;
  }

  async #reclaimIfDue(): Promise<void> {
    if (performance.now() - this.#reclaimedAtMs <= RECLAIM_INTERVAL_MS) return;
    await reclaim(this.#daemon, this.#run.id, new Set(this.#attempts.values()));
    this.#reclaimedAtMs = performance.now();
  }

  async #checkStores(): Promise<void> {
    this.#storeCheck = 'running';
    const outage = await this.#pool.checkStores(this.#storeConfig);
    this.#storeCheck = 'passed';
    if (outage !== undefined) this.#backOff(outage);
    this.#daemon.sleeper.wake();
  }

  /** Returns false if there is no task that this worker can take. */
  async #takeTask(share: Share, caps: TaskCaps | undefined): Promise<boolean> {
    const { ledger, queue, name, sleeper } = this.#daemon;
    const runId = this.#run.id;
    const taskId = await queue.take(runId, name);
    if (taskId === undefined) return false;
    const attempt = await ledger.attempts.claim(taskId, name, caps);
    if (attempt === undefined) {
      await queue.finish(runId, taskId, name);
      return true;
    }
    if (attempt === 'at-cap') {
      await queue.giveBack(runId, taskId);
      return false;
    }
    const work = this.#execute(attempt, share).finally(() => {
      this.#attempts.delete(work);
      sleeper.wake();
    });
    this.#attempts.set(work, taskId);
    return true;
  }

  async #execute(attempt: Attempt, share: Share): Promise<void> {
    const { ledger, system } = this.#daemon;
    const wantedShards = Math.ceil(
      Math.max(attempt.entryCount / DEFAULT_TASK_ENTRIES, attempt.sizeBytes / SHARD_BYTES),
    );
    const shardCount = Math.min(wantedShards, attempt.entryCount, share.slots);
    const request = {
      ...this.#storeConfig,
      jobId: this.#run.job.id,
      runNumber: this.#run.number,
      hasRivals: this.#rivals.hasRivals,
      attempt,
      shardCount,
      maxConcurrency: share.maxConcurrency,
      recordsMd5: system.settings.workerRecordMd5,
      isLedgerShared: ledger.isShared,
    };
    const shards = Array.from({ length: shardCount }, async (_, shardIndex) => {
      const result = await this.#pool.runShard({ ...request, shardIndex });
      if (result.outage !== undefined) this.#backOff(result.outage);
      return result;
    });
    await this.#release(attempt, await Promise.all(shards));
  }

  async #release({ lease, isDeferred }: Attempt, results: readonly ShardResult[]): Promise<void> {
    const { ledger, queue, wakeup, name } = this.#daemon;
    const runId = this.#run.id;
    const shortage = results.find((result) => result.shortage !== undefined)?.shortage;
    const lacksSpace = shortage !== undefined;
    // A deferred task is dispatched only when no other is left, so waiting for space now holds nothing up.
    if (lacksSpace && isDeferred) this.#backOff(shortage);
    const awaitsRestore = results.some((result) => result.awaitsRestore);
    const defersFor = lacksSpace ? 'space' : awaitsRestore ? 'restore' : undefined;
    const cleanup = {
      cleanedEarlierEpochs: results.every((result) => result.cleanedEarlierEpochs),
      mayHaveLeftTemporaries: results.some((result) => result.mayHaveLeftTemporaries),
    };
    await this.#daemon.retryUntilDone(async () => {
      if (awaitsRestore && !isDeferred) await ledger.runs.addWarnings(runId, [RESTORE_WARNING]);
      const isUnfinished = await ledger.attempts.release(lease, cleanup, defersFor);
      if ((!isUnfinished || awaitsRestore) && !lacksSpace) this.#clearOutage();
      if (isUnfinished && defersFor === undefined) {
        await queue.giveBack(runId, lease.taskId);
        wakeup.notify('worker');
      } else {
        await queue.finish(runId, lease.taskId, name);
      }
    });
    wakeup.notify('master', 'tracker');
  }

  #backOff(outage: string): void {
    if (this.#isBackingOff || this.#isStopping) return;
    this.#isBackingOff = true;
    if (this.#daemon.ledger.isShared) this.#storeCheck = 'due';
    this.#pool.stopShards();
    this.outage.addFailure(outage);
  }

  #clearOutage(): void {
    if (!this.#isBackingOff) this.outage.clear();
  }

  #api(): WorkerApi {
    const { attempts } = this.#daemon.ledger;
    return {
      grant: (kind) => this.#rateLimiter.grant(kind),
      leaseRemainingMs: () => this.#daemon.membership.leaseRemainingMs(),
      findLinkTargets: (linkKeys) => writeLedger(() => this.#daemon.ledger.findLinkTargets(this.#run.job.id, linkKeys)),
      storeIntents: (lease, batch) => writeLedger(() => this.#rivals.storeIntents(lease, batch)),
      record: (lease, outcomes, waited) =>
        writeLedger(async () => {
          this.#bottleneck.addWaitTimes(waited);
          await attempts.record(lease, outcomes);
          if (outcomes.counts.transferredBytes > 0) this.#clearOutage();
        }),
      saveCheckpoint: (lease, index, checkpoint, waited) =>
        writeLedger(async () => {
          this.#bottleneck.addWaitTimes(waited);
          const gainedBytes = await attempts.checkpoint(lease, index, checkpoint);
          if (gainedBytes > 0) this.#clearOutage();
        }),
    };
  }
}

/**
 * How many tasks this worker may hold. Without this bound, the first worker to ask would take all of a run's last tasks.
 * Pending tasks do not count: the master stays ahead of the workers, so by then those belong to a later phase.
 */
function fairTaskCount({ run, share, peers }: RunSnapshot, caps: TaskCaps | undefined): number {
  const workerCount = countWithoutOutage(peers, run) + 1;
  if (workerCount === 1) return share.tasks;
  const available = Math.min(run.tasks.dispatched, run.settings.concurrentTasks ?? Infinity, caps?.perRun ?? Infinity);
  return Math.min(share.tasks, Math.max(1, Math.ceil(available / workerCount)));
}

/** Shards that are running keep their concurrency. So to obey a lower `workerTaskThreadNum`, they must start again. */
function hasShrunk(before: Share, now: Share): boolean {
  return now.maxConcurrency !== Infinity && (now.slots < before.slots || now.maxConcurrency < before.maxConcurrency);
}

/** Logging in to a distant server takes as long as the scan's first listing. A later run may find nothing to copy. */
function gainsFromWarmUp({ settings, job, tasks, pass }: Run): boolean {
  return pass.number === 0 && !isLocalToLocal(settings) && !job.scheduleState.hasScanned && tasks.dispatched === 0;
}

/** A ledger that cannot be written is an outage. It must not fail the file that happened to need the write. */
async function writeLedger<Result>(change: () => Promise<Result>): Promise<Result> {
  try {
    return await change();
  } catch (error) {
    if (error instanceof FerryError) throw error;
    throw new FerryError('unavailable', `cannot write the ledger: ${messageOf(error)}`, { cause: error });
  }
}
