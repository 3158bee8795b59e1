// `check`: finds out what a run would do, and writes nothing. It uses the walker, the planner and the overwrite policy
// of a real run. Only the journal differs: it counts each task instead of storing it.

import { Selector } from '../../config/selection/selector.ts';
import { apparentPrecisionUs, reasonToKeep } from '../../execute/overwrite-policy.ts';
import { decodeEntries, decodeOutcomes } from '../../ledger/codecs/batches.ts';
import type { Entry } from '../../model/entry.ts';
import { escapeLine } from '../../model/escape.ts';
import { FerryError, hasKind, isStoreWide, type ErrorContext } from '../../model/ferry-error.ts';
import { keepsHardLinks, keepsHoles } from '../../model/job-policy.ts';
import { isAudit, mayKeepCopy, sourcePrefixOf, type JobSettings } from '../../model/job.ts';
import type { SkipReason } from '../../model/outcome.ts';
import { Prefix, ROOT, type RelativePath } from '../../model/relative-path.ts';
import {
  addToScanCounts,
  emptyScanCounts,
  type PendingDirectory,
  type ScanStep,
  type UnlistedDirectory,
} from '../../model/scan.ts';
import { featuresOf } from '../../model/store-types.ts';
import { firstNamesIn, orderHardLinks } from '../../scan/link-order.ts';
import { actionPolicyOf, planAction, type ActionPolicy } from '../../scan/plan-action.ts';
import { Planner } from '../../scan/planner.ts';
import type { ScanJournal } from '../../scan/scan-journal.ts';
import { TreeWalker, type WalkOptions } from '../../scan/tree-walker.ts';
import type { Source } from '../../stores/contract/source.ts';
import { warningsAbout } from '../../stores/manifest/source-manifests.ts';
import { interceptSource, wrapListing } from '../../stores/middleware/intercept.ts';
import { openListedSource } from '../../stores/open.ts';
import { probeSource } from '../../stores/probe.ts';
import { NO_LINKS, UNREADABLE_LINKS } from '../../stores/temporary-name.ts';
import { forEachConcurrently, NEVER_ABORTED } from '../../util/concurrency.ts';
import { SpillMap } from '../../util/spill-map.ts';
import { beatOnEachCall } from './heartbeat.ts';
import { inspectDestination, type DestinationInspection, type DryRunRequest } from './inspect-destination.ts';

const MAX_EXAMPLES = 5;
const DIRECTORIES_PER_BATCH = 1000;
const ROOT_ID = 1;

/** `check --json` prints these fields under these names. */
export interface DryRunResult extends Omit<DestinationInspection, 'readers'> {
  readonly copied: { files: number; bytes: number };
  readonly skipped: Partial<Record<SkipReason, number>>;
  /** The objects that cannot be read until they have been restored from an archive. */
  readonly archived: { files: number; bytes: number };
  /** The space that the copies would take. Holes and further names of a file take none. */
  readonly neededBytes: number;
  /** The files that the filters leave out, by the first rule that does. */
  readonly filtered: Record<string, number>;
  readonly examples: { source: string; destination: string }[];
  /** How many paths would fail, and the first few causes. */
  readonly trouble: { count: number; causes: string[] };
}

export async function dryRun(request: DryRunRequest, heartbeat: () => void): Promise<DryRunResult> {
  const { settings } = request;
  const signal = NEVER_ABORTED;
  const { profile, warnings } = await probeSource(request, signal);
  // Each page of a listing, and each look at a file that may be kept, shows that the stores still answer.
  const manifestWarnings: string[] = [];
  const listed = await openListedSource(settings, profile, {
    indexPath: '',
    onFound: (found, ignored) => void manifestWarnings.push(...warningsAbout(found, ignored)),
    onPart: heartbeat,
  });
  const archivedPaths = new SpillMap<true>();
  const source = interceptSource(notingArchived(listed.source, archivedPaths), beatOnEachCall(heartbeat));
  const { readers, ...inspection } = await inspectDestination(request, await source.stat(ROOT, signal), signal);
  const journal = new DryRunJournal(
    settings,
    source,
    readers.map((reader) => interceptSource(reader, beatOnEachCall(heartbeat))),
    { writesManifest: inspection.writesManifest, archivedPaths },
  );
  const planner = new Planner(new Selector(settings, Date.now), actionPolicyOf(settings));
  const firstNames = firstNamesIn(new SpillMap<RelativePath>());
  const linksFiles = !isAudit(settings) && keepsHardLinks(settings, { source: profile, destinations: [] });
  const orderLinks: WalkOptions['orderLinks'] = linksFiles
    ? (page) => orderHardLinks(page, firstNames, false)
    : undefined;
  // A second try at a directory would need its first pages, which this journal does not keep.
  await new TreeWalker({ settings, source, planner, journal, signal, orderLinks, maxTries: 1 }).walk(new Map());
  const { copied, archived, neededBytes, skipped, examples, trouble } = journal;
  return {
    copied,
    archived,
    neededBytes,
    skipped,
    filtered: journal.counts.filteredByRule,
    examples,
    trouble,
    ...inspection,
    warnings: [...new Set([...warnings, ...manifestWarnings, ...inspection.warnings])],
  };
}

/** A task's entries do not say which of them are archived. */
function notingArchived(source: Source, paths: SpillMap<true>): Source {
  return wrapListing(source, async function* (...parameters) {
    for await (const page of source.list(...parameters)) {
      for (const { path, isArchived } of page.entries) if (isArchived) paths.set(path, true);
      yield page;
    }
  });
}

class DryRunJournal implements ScanJournal {
  readonly copied: DryRunResult['copied'] = { files: 0, bytes: 0 };
  readonly archived: DryRunResult['archived'] = { files: 0, bytes: 0 };
  readonly skipped: DryRunResult['skipped'] = {};
  readonly examples: DryRunResult['examples'] = [];
  readonly trouble: DryRunResult['trouble'] = { count: 0, causes: [] };
  readonly counts = emptyScanCounts();
  neededBytes = 0;
  readonly #writesManifest: boolean;
  readonly #archivedPaths: SpillMap<true>;
  readonly #settings: JobSettings;
  readonly #policy: ActionPolicy;
  readonly #source: Source;
  /** The destination folders that exist, opened for reading. */
  readonly #destinations: readonly Source[];
  /** A stack, so that the walk goes depth first and holds few directories at a time. */
  readonly #pending: PendingDirectory[] = [pendingDirectory(ROOT_ID, { path: ROOT, mtimeUs: 0 })];
  #lastId = ROOT_ID;

  constructor(
    settings: JobSettings,
    source: Source,
    destinations: readonly Source[],
    { writesManifest, archivedPaths }: { writesManifest: boolean; archivedPaths: SpillMap<true> },
  ) {
    this.#archivedPaths = archivedPaths;
    this.#writesManifest = writesManifest;
    this.#settings = settings;
    this.#policy = actionPolicyOf(settings);
    this.#source = source;
    this.#destinations = destinations;
  }

  async takeDirectories(): Promise<PendingDirectory[]> {
    return this.#pending.splice(-DIRECTORIES_PER_BATCH);
  }

  async commit({ tasks, found, counts, unlisted }: ScanStep): Promise<void> {
    addToScanCounts(this.counts, counts);
    for (const { entry, isListed } of found) {
      this.#lastId += 1;
      if (!isListed) this.#pending.push(pendingDirectory(this.#lastId, entry));
    }
    for (const directory of unlisted) this.#countUnlisted(directory);
    const concurrency = Math.max(1, ...this.#destinations.map(({ capabilities }) => capabilities.concurrency));
    for (const { batch } of Object.values(tasks).flat()) {
      const files = decodeEntries(batch).filter(({ kind }) => kind !== 'directory');
      await forEachConcurrently(files, concurrency, (entry) => this.#countFile(entry));
    }
  }

  async subdirectories(): Promise<[]> {
    return [];
  }

  async entryBatches(): Promise<[]> {
    return [];
  }

  async #countFile(entry: Entry): Promise<void> {
    try {
      const skipReason = await this.#skipReasonFor(entry);
      if (skipReason === undefined) this.#countCopied(entry);
      else this.skipped[skipReason] = (this.skipped[skipReason] ?? 0) + 1;
    } catch (error) {
      if (isStoreWide(error) || !(error instanceof FerryError)) throw error;
      if (!hasKind(error, 'not-found')) this.#countFailure(error.message);
    }
  }

  async #skipReasonFor(entry: Entry): Promise<SkipReason | undefined> {
    const settings = this.#settings;
    const source = this.#source;
    const action = planAction(entry, 'copy', this.#policy);
    if (action === 'skip') return entry.kind as SkipReason;
    if (entry.kind === 'symlink') this.#requireLinks(entry);
    if (entry.manifest !== undefined) await this.#requireAsInManifest(entry);
    if (action !== 'copy' || !mayKeepCopy(settings)) return undefined;

    const stats = await Promise.all(this.#destinations.map((folder) => folder.stat(entry.path, NEVER_ABORTED, entry)));
    const copy = stats.find((stat) => stat !== undefined);
    if (copy === undefined) return undefined;
    // A bucket's listing has the time of the upload, and not the time that the bucket keeps for the file.
    const original = (await source.stat(entry.path, NEVER_ABORTED, entry)) ?? entry;
    return reasonToKeep(settings, original, copy, apparentPrecisionUs(source, copy));
  }

  #requireLinks(entry: Entry): void {
    const { source, destination } = this.#settings;
    const isReadable = entry.manifest !== undefined || featuresOf(source.type).includes('symlink');
    if (isReadable && (this.#writesManifest || featuresOf(destination.type).includes('symlink'))) return;
    throw new FerryError('unsupported', isReadable ? NO_LINKS : UNREADABLE_LINKS, this.#contextOf(entry));
  }

  async #requireAsInManifest(entry: Entry): Promise<void> {
    await this.#source.stat(entry.path, NEVER_ABORTED, entry).catch((error: unknown) => {
      throw error instanceof FerryError && error.kind === 'manifest'
        ? new FerryError('manifest', error.detail, this.#contextOf(entry))
        : error;
    });
  }

  #contextOf(entry: Entry): ErrorContext {
    return { operation: 'copy', path: new Prefix(sourcePrefixOf(this.#settings, entry)).resolve(entry.path) };
  }

  #countCopied(entry: Entry): void {
    const { path, sizeBytes, allocatedBytes = sizeBytes, details } = entry;
    const readsContent = !isAudit(this.#settings) || this.#settings.auditMode === 'detailed';
    if (readsContent && this.#archivedPaths.has(path)) {
      this.archived.files += 1;
      this.archived.bytes += sizeBytes;
      if (!this.#settings.restoreArchived)
        throw new FerryError('archived', 'it is archived; set restoreArchived=true', this.#contextOf(entry));
    }
    this.copied.files += 1;
    if (details?.waitsFor !== 'hard-link') {
      this.copied.bytes += sizeBytes;
      this.neededBytes += keepsHoles(this.#settings) ? allocatedBytes : sizeBytes;
    }
    if (this.examples.length === MAX_EXAMPLES) return;
    const nameAt = (prefix: string): string => escapeLine(new Prefix(prefix).resolve(path));
    this.examples.push({
      source: nameAt(sourcePrefixOf(this.#settings, entry)),
      destination: nameAt(this.#settings.destination.prefix),
    });
  }

  #countUnlisted({ id, outcome }: UnlistedDirectory): void {
    for (const { status, reason } of decodeOutcomes(outcome.batch)) {
      if (id === ROOT_ID)
        throw new FerryError('refused', status === 'failed' ? reason : 'the source folder has vanished');
      if (status === 'failed') this.#countFailure(reason);
    }
  }

  #countFailure(cause: string): void {
    this.trouble.count += 1;
    if (this.trouble.causes.length < MAX_EXAMPLES) this.trouble.causes.push(cause);
  }
}

function pendingDirectory(id: number, { path, mtimeUs }: Pick<Entry, 'path' | 'mtimeUs'>): PendingDirectory {
  return { id, path, mtimeUs, cursor: undefined, recordedIn: undefined };
}
