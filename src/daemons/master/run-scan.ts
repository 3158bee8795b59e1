import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { MountWatch } from '../../app/isolated/mount-watch.ts';
import { poolsOf } from '../../config/system-file.ts';
import { FerryError, messageOf } from '../../model/ferry-error.ts';
import { isAudit, restartKeyOf } from '../../model/job.ts';
import { awaitsTrashApproval } from '../../model/pass.ts';
import { awaitsManifest, isPassDone, needsProbe, resultOf, type Run } from '../../model/run.ts';
import { hasRunsLeft } from '../../model/schedule-state.ts';
import type { StoreProfiles } from '../../model/store-profile.ts';
import type { IsolatedProcess } from '../../process/isolated-process.ts';
import type { RpcChannel } from '../../process/rpc-channel.ts';
import type { SpareProcess } from '../../process/spare-process.ts';
import { DirectoryQueue, type PendingDirectories } from '../../scan/directory-queue.ts';
import { FolderSpace } from '../../scan/folder-plan.ts';
import type { FailedListings } from '../../scan/tree-walker.ts';
import { outageRetryDelayMs } from '../../util/concurrency.ts';
import type { Daemon } from '../daemon.ts';
import { withFeedPlan } from './feed-plan.ts';
import { ManifestKeeper } from './manifest/manifest-keeper.ts';
import { shouldRetry, probeRun } from './run-probe.ts';
import type { MasterApi, PreparedPass, ScannerApi, ScanRequest } from './scanner-api.ts';
import { TrashGate } from './trash-gate.ts';

const CATALOGUE_UPDATE_MS = 500;
const PAUSE_BETWEEN_WALKS_MS = 200;
const MAX_THREADS = 4;

/** A closing check of fewer files than this ends before a further thread has started. */
const MIN_FILES_FOR_THREADS = 5000;

/**
 * The master's side of one run. It starts the scanner, stores what that finds, leads the run from one pass to the next,
 * and starts the scanner again after an outage.
 */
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
  #folderSpace: FolderSpace | undefined;
  #wake = (): void => {};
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

  /** The master calls this in each iteration, and so whenever a task has ended. */
  poll(): void {
    this.#mountWatch.check(this.#process?.silentMs ?? 0);
    this.#wake();
  }

  stop(): void {
    this.#stopping.abort();
    this.#process?.kill();
    this.#wake();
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
    const { ledger } = this.#daemon;
    const scanner = process.addThread();
    const threads = [scanner];
    const trashGate = new TrashGate(this.#daemon, scanner);
    const manifest = new ManifestKeeper(this.#daemon, scanner);
    let updatedAtMs = performance.now();
    // A step of the previous scanner may still be on its way to the ledger. If it landed after this scanner had read the
    // pending directories, its entries would be listed twice.
    await ledger.awaitPendingWrites();
    while (!this.#stopping.signal.aborted) {
      const polled = new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      const run = await ledger.runs.get(this.#run.id);
      if (run === undefined || resultOf(run) !== undefined) return;
      const profiles = needsProbe(run) ? await this.#probe(run, scanner, process) : run.profiles;
      if (profiles === undefined) return;
      const request = this.#requestFor(run, profiles);
      await manifest.removeIfUnwanted(run, request);
      if (!run.scanFinished) {
        if (run.pass.check > 0 && !(await manifest.cleanPacks(run, request))) return;
        const prepared = await scanner.call('prepare', request);
        if (run.pass.number === 0) await manifest.updateIfDue(run, request);
        await this.#scanPass(scanner, request, prepared, (planned) => {
          while (threads.length < threadCountFor(run, planned)) threads.push(process.addThread());
          return threads;
        });
      } else if (awaitsManifest(run)) {
        if (!request.isLastRun || (await manifest.cleanPacks(run, request))) await manifest.finish(run, request);
        this.#announce();
      } else if (await this.#advance(run, request, trashGate)) {
        this.#announce();
      } else {
        // Outcomes are applied while the copy continues, so that the next pass or run has little to catch up on.
        if (!isAudit(run.settings) && performance.now() - updatedAtMs >= CATALOGUE_UPDATE_MS) {
          await scanner.call('updateCatalogue', request.cataloguePath);
          updatedAtMs = performance.now();
        }
        await manifest.updateIfDue(run, request);
        await this.#setOutage(undefined);
        await polled;
      }
    }
  }

  #requestFor({ id, job, settings, pass }: Run, profiles: StoreProfiles): ScanRequest {
    const { home, system } = this.#daemon;
    return {
      settings,
      profiles,
      pools: poolsOf(system.settings),
      cataloguePath: home.cataloguePath(job.id),
      jobId: job.id,
      runId: id,
      pass,
      isLastRun: !hasRunsLeft(job.settings, job.scheduleState),
    };
  }

  async #scanPass(
    scanner: RpcChannel<ScannerApi>,
    unplanned: ScanRequest,
    { topNeedsMetadata, spareBytes }: PreparedPass,
    threadsFor: (request: ScanRequest) => readonly RpcChannel<ScannerApi>[],
  ): Promise<void> {
    const request = await withFeedPlan(this.#daemon, scanner, unplanned);
    if (spareBytes.length > 0)
      this.#folderSpace = new FolderSpace(spareBytes, (await this.#daemon.ledger.tasks.unwritten(request.runId)).bytes);
    await this.#walkUntilListed(threadsFor(request), request);
    await this.#finishScan(topNeedsMetadata, request.pass.check);
  }

  /** Takes the next step of a pass whose scan has finished. Returns false if the run must wait for something else. */
  async #advance(run: Run, request: ScanRequest, trashGate: TrashGate): Promise<boolean> {
    const { passes, tasks } = this.#daemon.ledger;
    if (run.pass.trash.hold !== undefined) {
      if (await trashGate.isHoldOutdated(run, request)) return passes.repeatHeld(run.id);
      return false;
    }
    if (awaitsTrashApproval(run.pass)) {
      if ((await tasks.unwritten(run.id)).tasks > 0) return false;
      await trashGate.plan(run, request);
    } else {
      if (!isPassDone(run)) return false;
      await passes.beginNext(run.id);
    }
    return true;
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
  async #finishScan(topNeedsMetadata: boolean, check: number): Promise<void> {
    const { ledger, log } = this.#daemon;
    while (!this.#stopping.signal.aborted && (await ledger.scans.finishSome(this.#run.id, topNeedsMetadata)))
      await sleep(0);
    log.info(`job ${this.#run.settings.name} ${check === 0 ? 'is scanned' : `has made closing check ${check}`}`);
    this.#announce();
  }

  async #setOutage(cause: string | undefined): Promise<void> {
    const { ledger, log } = this.#daemon;
    this.#failuresInARow = cause === undefined ? 0 : this.#failuresInARow + 1;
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
      eventsAfter: (sequence) => ledger.catalogueEvents.pageAfter(this.#run.job.id, sequence),
      addUpdates: (updates) => ledger.catalogueEvents.addUpdates(runId, updates),
      addWarnings: (warnings) => ledger.runs.addWarnings(runId, warnings),
      hasTasks: async () => {
        const { pending = 0, dispatched = 1 } = (await ledger.runs.get(runId))?.tasks ?? {};
        return pending + dispatched > 0;
      },
      chooseFolders: async (sizes, preferredIndex) => (this.#folderSpace as FolderSpace).choose(sizes, preferredIndex),
      commit: async (step) => {
        await ledger.scans.commit(runId, step, name);
        this.#outage = undefined;
        this.#failuresInARow = 0;
        sleeper.wake();
      },
    };
  }
}

/**
 * A catch-up run or a closing check is nearly all scan, and gets several threads, unless the change feed spares it the
 * scan. Otherwise copying needs the cores.
 */
function threadCountFor({ settings, job, pass, files }: Run, { changes }: ScanRequest): number {
  const isTuned = (settings.scanThreadCount ?? settings.maxMultiThreadScanDepth) !== undefined;
  const isMostlyScan =
    pass.number > 0 ? files.total >= MIN_FILES_FOR_THREADS : settings.isIncremental && job.scheduleState.hasScanned;
  return isMostlyScan && !isTuned && changes === undefined ? Math.min(MAX_THREADS, availableParallelism()) : 1;
}
