import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { MountWatch } from '../../app/isolated/mount-watch.ts';
import { poolsOf } from '../../config/system-file.ts';
import { FerryError, messageOf } from '../../model/ferry-error.ts';
import { restartKeyOf } from '../../model/job.ts';
import { needsProbe, type Run } from '../../model/run.ts';
import { hasRunsLeft } from '../../model/schedule-state.ts';
import type { StoreProfiles } from '../../model/store-profile.ts';
import type { IsolatedProcess } from '../../process/isolated-process.ts';
import type { RpcChannel } from '../../process/rpc-channel.ts';
import type { SpareProcess } from '../../process/spare-process.ts';
import { DirectoryQueue, type PendingDirectories } from '../../scan/directory-queue.ts';
import type { FailedListings } from '../../scan/tree-walker.ts';
import { outageRetryDelayMs } from '../../util/concurrency.ts';
import type { Daemon } from '../daemon.ts';
import { shouldRetry, probeRun } from './run-probe.ts';
import type { MasterApi, ScannerApi, ScanRequest } from './scanner-api.ts';

const CATALOGUE_UPDATE_MS = 500;
const PAUSE_BETWEEN_WALKS_MS = 200;
const MAX_THREADS = 4;

/** Whether a run has stores to probe or directories to list. */
export function needsScan(run: Run): boolean {
  return !run.scanFinished || needsProbe(run);
}

/** The master's side of one run's scan. It starts the scanner, stores what that finds, and starts it again after an outage. */
export class RunScan {
  readonly #daemon: Daemon;
  readonly #run: Run;
  readonly #spare: SpareProcess<ScannerApi>;
  readonly #mountWatch: MountWatch;
  readonly #stopping = new AbortController();
  #outage: string | undefined;
  #failuresInARow = 0;
  #process: IsolatedProcess<ScannerApi> | undefined;
  #directoryQueue: DirectoryQueue | undefined;
  #isOver = false;

  constructor(daemon: Daemon, run: Run, spare: SpareProcess<ScannerApi>) {
    this.#daemon = daemon;
    this.#run = run;
    this.#spare = spare;
    this.#outage = run.scanOutage;
    this.#mountWatch = new MountWatch(run.settings, (cause) => void this.#setOutage(cause));
    void this.#scanUntilDone().finally(() => {
      this.#mountWatch.stop();
      this.#isOver = true;
      this.#announce();
    });
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  /** It is false for another run, and after `update` or `resume --accept` has changed what the scan started with. */
  matches({ id, settings, accepted }: Run): boolean {
    const hasSameStores = restartKeyOf(settings) === restartKeyOf(this.#run.settings);
    return id === this.#run.id && hasSameStores && accepted.length === this.#run.accepted.length;
  }

  checkMounts(): void {
    this.#mountWatch.check(this.#process?.silentMs ?? 0);
  }

  stop(): void {
    this.#stopping.abort();
    this.#process?.kill();
  }

  async #scanUntilDone(): Promise<void> {
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      const process = this.#spare.take(this.#run.settings.name, this.#api());
      this.#process = process;
      try {
        return await this.#scanWith(process);
      } catch (error) {
        if (!signal.aborted) await this.#setOutage(messageOf(error));
      } finally {
        process.kill();
      }
      await sleep(outageRetryDelayMs(this.#failuresInARow), undefined, { signal }).catch(() => {});
    }
  }

  async #scanWith(process: IsolatedProcess<ScannerApi>): Promise<void> {
    const { home, ledger, system } = this.#daemon;
    const { id, job, settings } = this.#run;
    const scanner = process.addThread();
    // A step of the previous scanner may still be on its way to the ledger. If it landed after this scanner had read the
    // pending directories, its entries would be listed twice.
    await ledger.awaitPendingWrites();
    const run = (await ledger.runs.get(id)) ?? this.#run;
    const profiles = needsProbe(run) ? await this.#probe(run, scanner, process) : run.profiles;
    if (profiles === undefined) return;

    const cataloguePath = settings.isIncremental ? home.cataloguePath(job.id) : undefined;
    if (!run.scanFinished) {
      const isLastRun = !hasRunsLeft(run.job.settings, run.job.scheduleState);
      const request = { settings, profiles, pools: poolsOf(system.settings), cataloguePath, isLastRun };
      const check =
        cataloguePath === undefined ? undefined : await scanner.call('prepareCatalogue', request, cataloguePath);
      const moreThreads = Array.from({ length: threadCountFor(run) - 1 }, () => process.addThread());
      await this.#walkUntilListed([scanner, ...moreThreads], request);
      await this.#finishScan(check?.topNeedsMetadata ?? true);
    }
    if (cataloguePath !== undefined) await this.#keepCatalogueCurrent(scanner, cataloguePath);
  }

  /** Returns undefined if the run has been failed, because waiting would not help. */
  async #probe(
    run: Run,
    scanner: RpcChannel<ScannerApi>,
    process: IsolatedProcess<ScannerApi>,
  ): Promise<StoreProfiles | undefined> {
    try {
      return await probeRun(this.#daemon, run, scanner);
    } catch (error) {
      if (!(error instanceof FerryError) || process.hasEnded || shouldRetry(error, run)) throw error;
      this.#daemon.log.error(`job ${run.settings.name} cannot begin: ${error.message}`);
      await this.#daemon.ledger.runs.fail(run.id, error.message);
      return undefined;
    }
  }

  /** A directory whose listing failed stays pending, so the next walk continues it just as it would after a crash. */
  async #walkUntilListed(threads: readonly RpcChannel<ScannerApi>[], request: ScanRequest): Promise<void> {
    const { scans } = this.#daemon.ledger;
    const pending: PendingDirectories = {
      lastId: () => scans.lastPendingId(this.#run.id),
      within: (range, count) => scans.pendingDirectories(this.#run.id, range, count),
    };
    let failures: FailedListings = new Map();
    for (;;) {
      this.#directoryQueue = new DirectoryQueue(pending, threads.length);
      const results = await Promise.all(threads.map((thread) => thread.call('walk', request, failures)));
      failures = new Map(results.flatMap((result) => [...result]));
      if (failures.size === 0) return;
      await sleep(PAUSE_BETWEEN_WALKS_MS);
    }
  }

  /** Creates the tasks of the directory-metadata phase. It pauses between transactions, so that other runs are served. */
  async #finishScan(topNeedsMetadata: boolean): Promise<void> {
    const { ledger, log } = this.#daemon;
    while (!this.#stopping.signal.aborted && (await ledger.scans.finishSome(this.#run.id, topNeedsMetadata)))
      await sleep(0);
    log.info(`job ${this.#run.settings.name} is scanned`);
    this.#announce();
  }

  /** Applies outcomes while the copy continues, so that the catalogue has little to catch up on when the next run starts. */
  async #keepCatalogueCurrent(scanner: RpcChannel<ScannerApi>, cataloguePath: string): Promise<void> {
    for (;;) {
      const run = await this.#daemon.ledger.runs.get(this.#run.id);
      if (run === undefined || needsScan(run)) return;
      await scanner.call('updateCatalogue', cataloguePath);
      await sleep(CATALOGUE_UPDATE_MS, undefined, { signal: this.#stopping.signal });
    }
  }

  async #setOutage(cause: string | undefined): Promise<void> {
    const { ledger, log } = this.#daemon;
    this.#failuresInARow += 1;
    if (cause === this.#outage) return;
    this.#outage = cause;
    if (cause !== undefined) log.error(`the scan of job ${this.#run.settings.name} is interrupted: ${cause}`);
    await this.#daemon.retryUntilDone(() => ledger.runs.setOutage(this.#run.id, 'scan', cause));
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
      takeDirectories: (hasCommitted) => (this.#directoryQueue as DirectoryQueue).take(hasCommitted),
      subdirectories: (parentId, afterId) => ledger.scans.subdirectories(parentId, afterId),
      entryBatches: (range) => ledger.scans.entryBatches(runId, range),
      eventsAfter: (sequence) => ledger.catalogueEvents.after(this.#run.job.id, sequence),
      addUpdates: (updates) => ledger.catalogueEvents.addUpdates(runId, updates),
      commit: async (step) => {
        await ledger.scans.commit(runId, step, name);
        this.#outage = undefined;
        this.#failuresInARow = 0;
        sleeper.wake();
      },
    };
  }
}

/** A later run of an incremental job is nearly all scan, and gets several threads. In any other run, copying needs the cores. */
function threadCountFor({ settings, job }: Run): number {
  const isTuned = (settings.scanThreadCount ?? settings.maxMultiThreadScanDepth) !== undefined;
  const isCatchUp = settings.isIncremental && job.scheduleState.hasScanned;
  return isCatchUp && !isTuned ? Math.min(MAX_THREADS, availableParallelism()) : 1;
}
