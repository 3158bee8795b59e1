import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { MountWatch } from '../../app/isolated/mount-watch.ts';
import { poolsOf } from '../../config/system-file.ts';
import { FerryError, messageOf } from '../../model/ferry-error.ts';
import { storesKeyOf } from '../../model/job.ts';
import { needsProbe, type Run } from '../../model/run.ts';
import { hasRunsLeft } from '../../model/schedule-state.ts';
import type { IsolatedProcess } from '../../process/isolated-process.ts';
import type { RpcChannel } from '../../process/rpc-channel.ts';
import type { SpareProcess } from '../../process/spare-process.ts';
import { DirectoryQueue, type Pending } from '../../scan/directory-queue.ts';
import { outageRetryDelayMs } from '../../util/concurrency.ts';
import type { Daemon } from '../daemon.ts';
import { isWorthWaitingFor, probeRun } from './run-probe.ts';
import type { FailedAttempts, MasterApi, ScannerApi, ScanRequest } from './scanner-api.ts';

const FEED_MS = 500;
const RETRY_PAUSE_MS = 200;
const MAX_THREADS = 4;

/** Whether a run has stores to reach or directories to list. */
export function needsScan(run: Run): boolean {
  return !run.scanFinished || needsProbe(run);
}

/** A catch-up run is nearly all scan. In any other, the copy needs the cores more. */
function threadsFor({ settings, job }: Run): number {
  const isTuned = (settings.scanThreadCount ?? settings.maxMultiThreadScanDepth) !== undefined;
  return settings.isIncremental && job.scheduleState.hasScanned && !isTuned
    ? Math.min(MAX_THREADS, availableParallelism())
    : 1;
}

/** The master's side of one run's scan: it starts the scanner, writes what that finds, and tries again after trouble. */
export class RunScan {
  readonly #daemon: Daemon;
  readonly #run: Run;
  readonly #spare: SpareProcess<ScannerApi>;
  readonly #watch: MountWatch;
  readonly #stop = new AbortController();
  #trouble: string | undefined;
  #failuresInARow = 0;
  #process: IsolatedProcess<ScannerApi> | undefined;
  #dispenser: DirectoryQueue | undefined;
  #isOver = false;

  constructor(daemon: Daemon, run: Run, spare: SpareProcess<ScannerApi>) {
    this.#spare = spare;
    this.#daemon = daemon;
    this.#run = run;
    this.#trouble = run.scanOutage;
    this.#watch = new MountWatch(run.settings, (cause) => void this.#noteTrouble(cause));
    void this.#scanToTheEnd().finally(() => {
      this.#watch.stop();
      this.#isOver = true;
      this.#announce();
    });
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  isFitFor({ id, settings, accepted }: Run): boolean {
    const isSameOrder =
      storesKeyOf(settings) === storesKeyOf(this.#run.settings) && accepted.length === this.#run.accepted.length;
    return id === this.#run.id && isSameOrder;
  }

  checkMounts(): void {
    this.#watch.check(this.#process?.silentMs ?? 0);
  }

  stop(): void {
    this.#stop.abort();
    this.#process?.kill();
  }

  async #scanToTheEnd(): Promise<void> {
    const { signal } = this.#stop;
    while (!signal.aborted) {
      const process = this.#spare.take(this.#run.settings.name, this.#api());
      this.#process = process;
      try {
        return await this.#scanWith(process.addThread(), process);
      } catch (error) {
        if (!signal.aborted) await this.#noteTrouble(messageOf(error));
      } finally {
        process.kill();
      }
      await sleep(outageRetryDelayMs(this.#failuresInARow), undefined, { signal }).catch(() => {});
    }
  }

  async #scanWith(scanner: RpcChannel<ScannerApi>, process: IsolatedProcess<ScannerApi>): Promise<void> {
    const { home, ledger, log, system } = this.#daemon;
    const { id, job, settings } = this.#run;
    const { signal } = this.#stop;
    // A step of the last scan that landed after this one had read its place would be found twice.
    await ledger.awaitPendingWrites();
    const run = (await ledger.runs.get(id)) ?? this.#run;
    const pools = poolsOf(system.settings);
    let { profiles } = run;
    if (profiles === undefined || needsProbe(run)) {
      try {
        profiles = await probeRun(this.#daemon, run, scanner);
      } catch (error) {
        if (!(error instanceof FerryError) || process.hasEnded || isWorthWaitingFor(error, run)) throw error;
        log.error(`job ${settings.name} cannot begin: ${error.message}`);
        return ledger.runs.fail(id, error.message);
      }
    }
    const cataloguePath = settings.isIncremental ? home.cataloguePath(job.id) : undefined;
    if (!run.scanFinished) {
      const order = {
        settings,
        profiles,
        pools,
        cataloguePath,
        isLastRun: !hasRunsLeft(run.job.settings, run.job.scheduleState),
      };
      const tops = cataloguePath === undefined ? undefined : await scanner.call('prepare', order, cataloguePath);
      const helpers = Array.from({ length: threadsFor(run) - 1 }, () => process.addThread());
      await this.#walk([scanner, ...helpers], order);
      while (!signal.aborted && (await ledger.scans.finishSome(id, tops?.needsStamp ?? true))) await sleep(0);
      log.info(`job ${settings.name} is scanned`);
      this.#announce();
    }
    // Fed while the copy goes on, the catalogue has little to catch up on when the next run starts.
    for (let now; cataloguePath !== undefined && (now = await ledger.runs.get(id)) && !needsScan(now);) {
      await scanner.call('feed', cataloguePath);
      await sleep(FEED_MS, undefined, { signal });
    }
  }

  /** A directory that failed stays pending, so the next round goes on with it just as it would after a crash. */
  async #walk(threads: readonly RpcChannel<ScannerApi>[], order: ScanRequest): Promise<void> {
    const { scans } = this.#daemon.ledger;
    const pending: Pending = {
      lastId: () => scans.lastPendingId(this.#run.id),
      within: (range, count) => scans.pendingDirectories(this.#run.id, range, count),
    };
    for (let failed: FailedAttempts = new Map(); ; await sleep(RETRY_PAUSE_MS)) {
      this.#dispenser = new DirectoryQueue(pending, threads.length);
      const results = await Promise.all(threads.map((thread) => thread.call('scan', order, failed)));
      failed = new Map(results.flatMap((result) => [...result]));
      if (failed.size === 0) return;
    }
  }

  async #noteTrouble(cause: string | undefined): Promise<void> {
    this.#failuresInARow += 1;
    if (cause === this.#trouble) return;
    this.#trouble = cause;
    if (cause !== undefined)
      this.#daemon.log.error(`the scan of job ${this.#run.settings.name} is interrupted: ${cause}`);
    await this.#daemon.retryUntilDone(() => this.#daemon.ledger.runs.setOutage(this.#run.id, 'scan', cause));
    this.#announce();
  }

  #announce(): void {
    this.#daemon.sleeper.wake();
    this.#daemon.wakeup.notify('tracker', 'console');
  }

  #api(): MasterApi {
    const { ledger, sleeper, name } = this.#daemon;
    const runId = this.#run.id;
    return {
      takeDirectories: (hasCommitted) => (this.#dispenser as DirectoryQueue).take(hasCommitted),
      subdirectories: (parentId, afterId) => ledger.scans.subdirectories(parentId, afterId),
      eventsAfter: (sequence) => ledger.catalogueEvents.after(this.#run.job.id, sequence),
      addUpdates: (notes) => ledger.catalogueEvents.addUpdates(runId, notes),
      entryBatches: (range) => ledger.scans.entryBatches(runId, range),
      commit: async (step) => {
        await ledger.scans.commit(runId, step, name);
        this.#trouble = undefined;
        this.#failuresInARow = 0;
        sleeper.wake();
      },
    };
  }
}
