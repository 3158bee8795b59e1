// The journal of a dry run. It counts each task in place of storing it.

import { apparentPrecisionUs, reasonToKeep } from '../../execute/overwrite-policy.ts';
import { decodeEntries, decodeOutcomes } from '../../ledger/codecs/batches.ts';
import { type Entry, type EntryMark } from '../../model/entry.ts';
import { escapeBytes, escapeLine } from '../../model/escape.ts';
import { FerryError, hasKind, isStoreWide, type ErrorContext } from '../../model/ferry-error.ts';
import { keepsHoles } from '../../model/job-policy.ts';
import { isAudit, mayKeepCopy, sourcePrefixOf, type JobSettings } from '../../model/job.ts';
import type { SkipReason } from '../../model/outcome.ts';
import type { PathChange } from '../../model/path-change.ts';
import { Prefix, ROOT, type RelativePath } from '../../model/relative-path.ts';
import {
  addToScanCounts,
  emptyScanCounts,
  type PendingDirectory,
  type ScanStep,
  type UnlistedDirectory,
} from '../../model/scan.ts';
import { featuresOf } from '../../model/store-types.ts';
import { addTo, type Amount } from '../../model/survey.ts';
import { actionPolicyOf, planAction, type ActionPolicy } from '../../scan/plan-action.ts';
import type { ScanJournal } from '../../scan/scan-journal.ts';
import { namedButAbsentError } from '../../stores/absence.ts';
import type { Source } from '../../stores/contract/source.ts';
import type { FileStat } from '../../stores/contract/store.ts';
import { NO_LINKS, UNREADABLE_LINKS } from '../../stores/temporary-name.ts';
import { inChunks } from '../../util/chunks.ts';
import { forEachConcurrently, NEVER_ABORTED } from '../../util/concurrency.ts';
import { SpillMap } from '../../util/spill-map.ts';

const MAX_EXAMPLES = 5;
const DIRECTORIES_PER_BATCH = 1000;
const CHANGES_PER_CALL = 1000;
const ROOT_ID = 1;

/** With these marks, a run reads both sides before it decides whether to copy. */
const COMPARED_MARKS: readonly (EntryMark | undefined)[] = ['touched', 'unverified', 'kept'];

export interface DryRunTotals {
  readonly copied: Amount;
  readonly skipped: Partial<Record<SkipReason, number>>;
  /** The files whose copy would be read again, and replaced only if it differs. */
  readonly compared: Amount;
  readonly trashed: Amount;
  /** The objects that cannot be read until they have been restored from an archive. */
  readonly archived: Amount;
  /** The space that the copies would take. Holes and further names of a file take none. */
  neededBytes: number;
  readonly examples: { source: string; destination: string }[];
  /** How many paths would fail, and the first few causes. */
  readonly trouble: { count: number; causes: string[] };
}

interface JournalOptions {
  readonly writesManifest: boolean;
  readonly archivedPaths: SpillMap<true>;
  readonly onChanges: ((changes: PathChange[]) => Promise<void>) | undefined;
}

export class DryRunJournal implements ScanJournal {
  readonly counts = emptyScanCounts();
  readonly #totals: DryRunTotals = {
    copied: { files: 0, bytes: 0 },
    skipped: {},
    compared: { files: 0, bytes: 0 },
    trashed: { files: 0, bytes: 0 },
    archived: { files: 0, bytes: 0 },
    neededBytes: 0,
    examples: [],
    trouble: { count: 0, causes: [] },
  };
  readonly #options: JournalOptions;
  /** The size of each file that only the destination has, and that would go to the trash unless a move takes it. */
  readonly #removable = new SpillMap<number>();
  readonly #movedFrom = new SpillMap<true>();
  readonly #changes: PathChange[] = [];
  readonly #settings: JobSettings;
  readonly #policy: ActionPolicy;
  readonly #source: Source;
  /** The destination folders that exist, opened for reading. */
  readonly #destinations: readonly Source[];
  /** A stack, so that the walk goes depth first and holds few directories at a time. */
  readonly #pending: PendingDirectory[] = [pendingDirectory(ROOT_ID, { path: ROOT, mtimeUs: 0 })];
  #lastId = ROOT_ID;

  constructor(settings: JobSettings, source: Source, destinations: readonly Source[], options: JournalOptions) {
    this.#options = options;
    this.#settings = settings;
    this.#policy = actionPolicyOf(settings);
    this.#source = source;
    this.#destinations = destinations;
  }

  async takeDirectories(): Promise<PendingDirectory[]> {
    return this.#pending.splice(-DIRECTORIES_PER_BATCH);
  }

  async commit({ tasks, found, findings, counts, unlisted }: ScanStep): Promise<void> {
    addToScanCounts(this.counts, counts);
    for (const { entry, isListed, isDropped } of found) {
      this.#lastId += 1;
      if (!isListed) this.#pending.push({ ...pendingDirectory(this.#lastId, entry), isDropped });
    }
    for (const { path, kind, mark, details } of findings.flatMap(({ batch }) => decodeEntries(batch)))
      if (mark === 'trash' && kind !== 'directory') this.#removable.set(path, details?.listedCopy?.sizeBytes ?? 0);
    for (const directory of unlisted) this.#countUnlisted(directory);
    const concurrency = Math.max(1, ...this.#destinations.map(({ capabilities }) => capabilities.concurrency));
    for (const { batch } of Object.values(tasks).flat()) {
      const files = decodeEntries(batch).filter(({ kind }) => kind !== 'directory');
      await forEachConcurrently(files, concurrency, (entry) => this.#countFile(entry));
    }
    await this.#options.onChanges?.(this.#changes.splice(0));
  }

  /** Call it after the walk, since only then is it known which stale files have been renamed. */
  async finish(): Promise<DryRunTotals> {
    const totals = this.#totals;
    for (const paths of inChunks(this.#removable.keys(), CHANGES_PER_CALL)) {
      const trashed = paths.filter((path) => !this.#movedFrom.has(path));
      for (const path of trashed) addTo(totals.trashed, this.#removable.get(path) ?? 0);
      await this.#options.onChanges?.(trashed.map((path) => ({ change: 'trashed', path: escapeBytes(path) })));
    }
    if (this.counts.unchanged > 0) totals.skipped.unchanged = (totals.skipped.unchanged ?? 0) + this.counts.unchanged;
    return totals;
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
      if (skipReason !== undefined) {
        this.#totals.skipped[skipReason] = (this.#totals.skipped[skipReason] ?? 0) + 1;
        const origin = skipReason === 'moved' ? entry.details?.origin?.path : undefined;
        if (origin !== undefined) this.#movedFrom.set(origin, true);
        if (origin !== undefined) this.#list('moved', entry, origin);
      } else if (COMPARED_MARKS.includes(entry.mark)) {
        addTo(this.#totals.compared, entry.sizeBytes);
        this.#list('compared', entry);
      } else {
        this.#countCopied(entry);
        if (this.#options.onChanges !== undefined) this.#list(await this.#kindOfCopy(entry), entry);
      }
    } catch (error) {
      if (isStoreWide(error) || !(error instanceof FerryError)) throw error;
      if (!hasKind(error, 'not-found')) this.#countFailure(error.message);
    }
  }

  async #skipReasonFor(entry: Entry): Promise<SkipReason | undefined> {
    const settings = this.#settings;
    const source = this.#source;
    const action = planAction(entry, 'copy', this.#policy);
    if (entry.isRequired) throw namedButAbsentError(settings, entry);
    if (action === 'skip') return entry.kind as SkipReason;
    if (entry.kind === 'symlink') this.#requireLinks(entry);
    if (entry.manifest !== undefined) await this.#requireAsInManifest(entry);
    if (entry.details?.origin !== undefined) return 'moved';
    if (entry.mark === 'metadata') return 'unchanged';
    if (action !== 'copy' || !mayKeepCopy(settings) || entry.mark === 'bad-copy') return undefined;

    const copy = await this.#copyOf(entry);
    if (copy === undefined) return undefined;
    // A bucket's listing has the time of the upload, and not the time that the bucket keeps for the file.
    const original = (await source.stat(entry.path, NEVER_ABORTED, entry)) ?? entry;
    return reasonToKeep(
      settings,
      { ...original, isChanged: entry.mark === 'changed' },
      copy,
      apparentPrecisionUs(source, copy),
    );
  }

  async #copyOf(entry: Entry): Promise<FileStat | undefined> {
    const stats = await Promise.all(this.#destinations.map((folder) => folder.stat(entry.path, NEVER_ABORTED, entry)));
    return stats.find((stat) => stat !== undefined);
  }

  async #kindOfCopy(entry: Entry): Promise<PathChange['change']> {
    if (isAudit(this.#settings)) return 'compared';
    const isPacked = entry.details?.recordedCopy?.member !== undefined;
    return isPacked || (await this.#copyOf(entry)) !== undefined ? 'replaced' : 'added';
  }

  #list(change: PathChange['change'], { path }: Entry, from?: RelativePath): void {
    if (this.#options.onChanges !== undefined)
      this.#changes.push({ change, path: escapeBytes(path), from: from && escapeBytes(from) });
  }

  #requireLinks(entry: Entry): void {
    const { source, destination } = this.#settings;
    const isReadable = entry.manifest !== undefined || featuresOf(source.type).includes('symlink');
    if (isReadable && (this.#options.writesManifest || featuresOf(destination.type).includes('symlink'))) return;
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
    if (readsContent && this.#options.archivedPaths.has(path)) {
      addTo(this.#totals.archived, sizeBytes);
      if (!this.#settings.restoreArchived)
        throw new FerryError('archived', 'it is archived; set restoreArchived=true', this.#contextOf(entry));
    }
    this.#totals.copied.files += 1;
    if (details?.waitsFor !== 'hard-link') {
      this.#totals.copied.bytes += sizeBytes;
      this.#totals.neededBytes += keepsHoles(this.#settings) ? allocatedBytes : sizeBytes;
    }
    if (this.#totals.examples.length === MAX_EXAMPLES) return;
    const nameAt = (prefix: string): string => escapeLine(new Prefix(prefix).resolve(path));
    this.#totals.examples.push({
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
    this.#totals.trouble.count += 1;
    if (this.#totals.trouble.causes.length < MAX_EXAMPLES) this.#totals.trouble.causes.push(cause);
  }
}

function pendingDirectory(id: number, { path, mtimeUs }: Pick<Entry, 'path' | 'mtimeUs'>): PendingDirectory {
  return { id, path, mtimeUs, cursor: undefined, recordedIn: undefined };
}
