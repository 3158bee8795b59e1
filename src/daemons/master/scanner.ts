// One thread of the isolated process that scans a run for the master.

import { Selector } from '../../config/selection/selector.ts';
import { catalogueScopeOf, ownPackFolderOf } from '../../ledger/codecs/catalogue-scope.ts';
import type { Change, FeedCursor, FeedPoint } from '../../model/change-feed.ts';
import type { Entry } from '../../model/entry.ts';
import { FerryError, isStoreWide } from '../../model/ferry-error.ts';
import { keepsHardLinks, keepsHoles, keepsMetadata, writesManifest } from '../../model/job-policy.ts';
import {
  destinationFoldersOf,
  destinationsOf,
  isAudit,
  namesItsFiles,
  trashes,
  type JobSettings,
} from '../../model/job.ts';
import type { DestinationLocation } from '../../model/location.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import { connectToParent } from '../../process/parent-channel.ts';
import { limitInlining, setHeapGrowthFor } from '../../process/v8-flags.ts';
import { auditListing } from '../../scan/audit-listing.ts';
import { CatalogueView } from '../../scan/catalogue-view.ts';
import { Catalogue, manifestIndexBeside, pathIndexBeside, removeCatalogue } from '../../scan/catalogue.ts';
import { checkDestination } from '../../scan/destination-check.ts';
import { readFeed, watchFeed, type FeedNews } from '../../scan/feed-reader.ts';
import { placeFiles } from '../../scan/folder-plan.ts';
import { importListing } from '../../scan/import-listing.ts';
import { firstNamesIn, orderHardLinks, pairHardLinks } from '../../scan/link-order.ts';
import { narrowedToNamed } from '../../scan/named-files/named-listing.ts';
import { PathIndex } from '../../scan/named-files/path-index.ts';
import { validatePathList } from '../../scan/named-files/path-list.ts';
import { PackedCopies } from '../../scan/packed-copies.ts';
import { actionPolicyOf } from '../../scan/plan-action.ts';
import { Planner } from '../../scan/planner.ts';
import type { ScanJournal } from '../../scan/scan-journal.ts';
import { withoutMoved } from '../../scan/trash-planner.ts';
import { TreeWalker, type FailedListings, type WalkOptions } from '../../scan/tree-walker.ts';
import { AbsenceProver } from '../../stores/absence.ts';
import type { ChangeFeed, Source } from '../../stores/contract/source.ts';
import { realPathSoFar } from '../../stores/fs/local/volumes.ts';
import { PackedFiles } from '../../stores/manifest/packed-files.ts';
import { warningsAbout } from '../../stores/manifest/source-manifests.ts';
import { openChangeFeed, openDestinationReaders, openListedSource, openSource } from '../../stores/open.ts';
import { FreeSpaceGuard } from '../../stores/pools/free-space-guard.ts';
import { probeStores, type ProbedStores, type ProbeRequest } from '../../stores/probe.ts';
import { asFolder } from '../../system/mount-table.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import { SpillMap } from '../../util/spill-map.ts';
import { makeOwnFolders, removeManifest, updateManifest, type RunState } from './manifest/job-manifest.ts';
import { cleanPacks } from './manifest/pack-cleaner.ts';
import type { MasterApi, PreparedPass, ScannerApi, ScanRequest } from './scanner-api.ts';

export function serveScanner(): ScannerApi {
  return new Scanner();
}

/** Its work is never aborted. A scan has nothing to save when it is stopped, so the master kills the process. */
class Scanner implements ScannerApi {
  readonly #master = connectToParent<MasterApi>(this);
  #watchedFeed: ChangeFeed | undefined;

  async probe(request: ProbeRequest): Promise<ProbedStores> {
    if (request.profiles === undefined) await validatePathList(request.settings);
    return probeStores(request, NEVER_ABORTED);
  }

  async prepare(request: ScanRequest): Promise<PreparedPass> {
    const { settings, pools, profiles, pass } = request;
    if (namesItsFiles(settings))
      await PathIndex.writeForRun(pathIndexBeside(request.cataloguePath), settings, request.runId);
    if (isAudit(settings)) return { topNeedsMetadata: true, spareBytes: [] };
    return withCatalogue(request.cataloguePath, async (catalogue) => {
      await this.#applyNewEvents(catalogue);
      if (trashes(settings, 'stale')) catalogue.indexFileIds();
      if (pass.isFollowing) catalogue.forgetVanishedBefore(request.runId);
      catalogue.forgetFirstNamesExcept(passKeyOf(request));
      // A folder that refuses is reported when the manifest is written.
      if (writesManifest(settings, profiles)) await makeOwnFolders(request).catch(ignoreStoreError);
      const { trustsEarlierRuns } = new CatalogueView(catalogue, request);
      const topNeedsMetadata =
        pass.number === 0 && !trustsEarlierRuns ? true : await this.#checkDestination(request, catalogue);
      const folders = destinationFoldersOf(settings).slice(0, profiles.destinations.length);
      const spareBytes =
        folders.length > 1 ? folders.map(({ prefix }) => new FreeSpaceGuard(prefix, pools).spareBytes) : [];
      return { topNeedsMetadata, spareBytes };
    });
  }

  async readFeed(
    { settings, cataloguePath }: ScanRequest,
    cursor: FeedCursor | undefined,
    queued: readonly Change[],
  ): ReturnType<ScannerApi['readFeed']> {
    const feed = await openChangeFeed(settings.source);
    const reading = await readFeed(feed, cursor, queued).finally(() => feed.close());
    const recordedFiles = await withCatalogue(cataloguePath, async (catalogue) =>
      catalogue.countFilesAt(catalogueScopeOf(settings), reading.changes ?? []),
    );
    return { ...reading, recordedFiles };
  }

  async watchFeed({ source }: JobSettings, from: FeedPoint | undefined): Promise<FeedNews> {
    this.#watchedFeed ??= await openChangeFeed(source);
    return watchFeed(this.#watchedFeed, from);
  }

  walk(request: ScanRequest, earlierFailures: FailedListings): Promise<FailedListings> {
    if (isAudit(request.settings)) return this.#walk(request, undefined, earlierFailures);
    return withCatalogue(request.cataloguePath, (catalogue) => this.#walk(request, catalogue, earlierFailures));
  }

  updateCatalogue(cataloguePath: string): Promise<void> {
    return withCatalogue(cataloguePath, (catalogue) => this.#applyNewEvents(catalogue));
  }

  updateManifest(request: ScanRequest, run: RunState): Promise<void> {
    return withCatalogue(request.cataloguePath, async (catalogue) => {
      await this.#applyNewEvents(catalogue);
      await updateManifest(request, catalogue, run, manifestIndexBeside(request.cataloguePath));
    });
  }

  cleanPacks(request: ScanRequest, run: RunState, isCheckNext: boolean): Promise<void> {
    const { settings, jobId, cataloguePath } = request;
    const packFolder = ownPackFolderOf(settings, jobId) as RelativePath;
    return withCatalogue(cataloguePath, (catalogue) =>
      cleanPacks(
        { ...request, runNumber: run.run, packFolder, isCheckNext },
        catalogue.packRowsOf(catalogueScopeOf(settings)),
        {
          hasTasks: () => this.#master.call('hasTasks'),
          record: async (updates) => {
            if (updates.length > 0) await this.#master.call('addUpdates', updates);
            await this.#applyNewEvents(catalogue);
          },
          updateManifest: () => updateManifest(request, catalogue, run, manifestIndexBeside(cataloguePath)),
          addWarning: (warning) => this.#master.call('addWarnings', [warning]),
        },
      ),
    );
  }

  removeManifest(request: ScanRequest, jobId: string): Promise<void> {
    return removeManifest(request, jobId);
  }

  withoutMoved({ cataloguePath, settings }: ScanRequest, findings: readonly Entry[]): Promise<Entry[]> {
    return withCatalogue(cataloguePath, async (catalogue) =>
      withoutMoved(catalogue, catalogueScopeOf(settings), findings),
    );
  }

  countEarlierCopies({ cataloguePath, settings, runId }: ScanRequest, limit: number): Promise<number> {
    return withCatalogue(cataloguePath, async (catalogue) =>
      catalogue.countCopiesBefore(catalogueScopeOf(settings), runId, limit),
    );
  }

  async hasAny({ settings, profiles }: ScanRequest, entries: readonly Entry[]): Promise<boolean> {
    const source = await openSource(settings, profiles.source);
    try {
      await source.check(NEVER_ABORTED);
      const absence = new AbsenceProver(source, entries, { allowsOtherKind: true });
      for (const entry of entries) {
        const status = await source.stat(entry.path, NEVER_ABORTED, entry).catch((error: unknown) => {
          if (isStoreWide(error)) throw error;
        });
        // A `stat` may ignore letter case or follow a link, so only a listing says what the next scan would find.
        if (status?.kind === entry.kind && !(await absence.isGone(entry, NEVER_ABORTED))) return true;
      }
      return false;
    } finally {
      source.close();
    }
  }

  async resolveLinks(folder: string): Promise<string> {
    return asFolder(realPathSoFar(folder));
  }

  /** Returns whether the top folder needs its metadata. A later pass finds the copies of an emptied folder missing. */
  async #checkDestination(request: ScanRequest, catalogue: Catalogue): Promise<boolean> {
    const { settings, profiles, pass } = request;
    const catalogued = pass.number === 0 ? catalogue.destinationsIn(catalogueScopeOf(settings)) : [];
    if (pass.number > 0 && !profiles.destinations.some(({ ownsTop }) => ownsTop)) return false;
    const { emptied, topNeedsMetadata } = await checkDestination(request, catalogued, NEVER_ABORTED);
    if (emptied.length > 0) {
      await this.#master.call(
        'addUpdates',
        emptied.map((destinationIndex) => ({ kind: 'emptied' as const, destinationIndex })),
      );
      await this.#applyNewEvents(catalogue);
    }
    return topNeedsMetadata;
  }

  async #walk(
    request: ScanRequest,
    catalogue: Catalogue | undefined,
    earlierFailures: FailedListings,
  ): Promise<FailedListings> {
    const { settings, profiles, pass } = request;
    const view = catalogue && new CatalogueView(catalogue, request);
    // A file that is open for appending shows its old size and time, so a closing check must ask which files are open.
    const showsOpenFiles = pass.check > 0 || view?.defersOpenFiles === true;
    // A pass that follows the change feed lists few entries, and must find out what the feed has named each for.
    const showsMetadata =
      (pass.check > 0 || request.changes !== undefined) && (keepsMetadata(settings) || view?.writesManifest === true);
    const listed = await openListedSource(settings, profiles.source, {
      showsOpenFiles,
      showsMetadata,
      indexPath: manifestIndexBeside(request.cataloguePath),
      onFound: (found, ignored) => this.#master.call('addWarnings', warningsAbout(found, ignored)),
    });
    const named = namesItsFiles(settings) ? PathIndex.open(pathIndexBeside(request.cataloguePath)) : undefined;
    const givesVerdict = pass.check > 0 || isAudit(settings);
    const source = named === undefined ? listed.source : narrowedToNamed(listed, named, settings, givesVerdict);
    const auditedNames = new SpillMap<RelativePath>();
    let opening: Promise<Source[]> | undefined;
    const destinations = (): Promise<Source[]> =>
      (opening ??= openDestinationReaders(request, { showsMetadata: pass.check > 0 && keepsMetadata(settings) }));
    const firstNames = catalogue?.firstNamesOf(passKeyOf(request)) ?? firstNamesIn(auditedNames);
    const orderLinks: WalkOptions['orderLinks'] = (page) =>
      view === undefined ? pairHardLinks(page, firstNames) : orderHardLinks(page, firstNames, view.hasCopies);
    const packFolder = ownPackFolderOf(settings, request.jobId);
    let packed: PackedCopies | undefined;
    let auditedPacks: PackedFiles | undefined;
    try {
      if (catalogue === undefined) auditedPacks = await this.#loadPackedFiles(settings, await destinations());
      else if (packFolder !== undefined)
        packed = new PackedCopies(
          packFolder,
          catalogue.packRowsOf(catalogueScopeOf(settings)),
          request,
          await destinations(),
        );
      const walker = new TreeWalker({
        settings,
        ...(view === undefined
          ? { source: auditListing(source, await destinations(), auditedPacks) }
          : await this.#importOptions(request, view, source, destinations, packed)),
        orderLinks: keepsHardLinks(settings, profiles) ? orderLinks : undefined,
        describe: (directory) => listed.manifests?.describe(directory),
        planner: new Planner(new Selector(settings, Date.now, named), actionPolicyOf(settings), view),
        journal: this.#journal(),
        signal: NEVER_ABORTED,
      });
      setHeapGrowthFor('scanning');
      limitInlining();
      return await walker.walk(earlierFailures);
    } finally {
      for (const index of [auditedNames, packed, auditedPacks, named]) index?.close();
      for (const store of [source, ...((await opening?.catch(() => [])) ?? [])]) store.close();
    }
  }

  async #importOptions(
    request: ScanRequest,
    view: CatalogueView,
    source: Source,
    destinations: () => Promise<Source[]>,
    packed: PackedCopies | undefined,
  ): Promise<Pick<WalkOptions, 'source' | 'place'>> {
    const { profiles } = request;
    const hasSeveralFolders = profiles.destinations.length > 1;
    return {
      source: await importListing({ source, destinations, profiles, changes: request.changes, packed }, view),
      place: hasSeveralFolders
        ? (directory, page) =>
            placeFiles(
              page,
              () => view.folderOfFilesIn(directory),
              (sizes, preferredIndex) => this.#master.call('chooseFolders', sizes, preferredIndex),
              keepsHoles(request.settings),
            )
        : undefined,
    };
  }

  #loadPackedFiles(settings: JobSettings, readers: readonly Source[]): Promise<PackedFiles | undefined> {
    const holders = readers.map((source, index) => {
      const { prefix, type } = destinationsOf(settings)[index] as DestinationLocation;
      return { source, prefix, isLocal: type === 'local' };
    });
    return PackedFiles.load(holders, (warnings) => this.#master.call('addWarnings', warnings), NEVER_ABORTED);
  }

  #journal(): ScanJournal {
    const master = this.#master;
    return {
      takeDirectories: (hasCommitted) => master.call('takeDirectories', hasCommitted),
      commit: (step) => master.call('commit', step),
      subdirectories: (parentId, afterId) => master.call('subdirectories', parentId, afterId),
      entryBatches: (range) => master.call('entryBatches', range),
    };
  }

  #applyNewEvents(catalogue: Catalogue): Promise<void> {
    return catalogue.catchUp((sequence) => this.#master.call('eventsAfter', sequence));
  }
}

function passKeyOf({ runId, pass }: ScanRequest): string {
  return `${runId}.${pass.number}`;
}

function ignoreStoreError(error: unknown): void {
  if (!(error instanceof FerryError)) throw error;
}

async function withCatalogue<Result>(path: string, use: (catalogue: Catalogue) => Promise<Result>): Promise<Result> {
  let catalogue: Catalogue | undefined;
  try {
    catalogue = new Catalogue(path);
    return await use(catalogue);
  } catch (error) {
    // The master's next try then builds a new catalogue from the ledger.
    if (Catalogue.isCorruption(error)) removeCatalogue(path);
    throw error;
  } finally {
    catalogue?.close();
  }
}
