// The catalogue as one pass of one run sees it.

import { catalogueScopeOf, catalogueVariantOf, FOLLOW_VARIANT } from '../ledger/codecs/catalogue-scope.ts';
import type { Entry, MoveOrigin, PathAndKind } from '../model/entry.ts';
import { isSameHdfsFile } from '../model/hdfs-version.ts';
import { keepsHardLinks, keepsMetadata, writesManifest } from '../model/job-policy.ts';
import { mayKeepCopy, trashes, usesTrash, type JobSettings } from '../model/job.ts';
import { isBucket } from '../model/location.ts';
import { MAX_CHECKS, type Pass } from '../model/pass.ts';
import type { RecordedCopy } from '../model/recorded-copy.ts';
import type { RelativePath } from '../model/relative-path.ts';
import { hasStableIds, mountPointAbove, mountPointsOf, type StoreProfiles } from '../model/store-profile.ts';
import { featuresOf, hasOwnerNames } from '../model/store-types.ts';
import { isSameMetadata, sourceSignatureOf } from '../util/metadata-signature.ts';
import type { Catalogue, CatalogueRecord, RequiredColumns } from './catalogue.ts';
import {
  differenceFrom,
  hasSameSizeAndTime,
  isInDoubt,
  isRecent,
  statusOf,
  type CatalogueStatus,
} from './signatures.ts';

const DOUBTFUL_STATUSES: readonly CatalogueStatus[] = ['recent', 'racy', 'different', 'unverified', 'touched'];

type PlannedStatus = Exclude<CatalogueStatus, 'recent' | 'racy' | 'different'>;

/** What a scanner is told about the pass that it scans. */
export interface PassRequest {
  readonly settings: JobSettings;
  readonly profiles: StoreProfiles;
  readonly jobId: string;
  readonly runId: number;
  readonly pass: Pass;
  readonly isLastRun: boolean;
}

export class CatalogueView {
  readonly settings: JobSettings;
  readonly pass: Pass;
  /** The pass lists the whole destination, and compares each copy with its record. */
  readonly listsDestination: boolean;
  /** The pass looks for copies whose source is gone. */
  readonly findsStale: boolean;
  /** The pass is the last closing check, which only reports. */
  readonly isFinal: boolean;
  /** The run counts a file as unchanged that an earlier run has copied. */
  readonly trustsEarlierRuns: boolean;
  /** The next run may look only at what the change feed names, and at what this pass has queued for it. */
  readonly queuesYoungFiles: boolean;
  /** A file that is being written is left alone, since the change feed names it again when it is closed. */
  readonly defersOpenFiles: boolean;
  /** The catalogue had entries when the walk began. */
  readonly hasCopies: boolean;
  readonly keepsMetadata: boolean;
  readonly keepsHardLinks: boolean;
  readonly writesManifest: boolean;
  readonly #required: RequiredColumns;
  readonly #catalogue: Catalogue;
  readonly #request: PassRequest;
  readonly #scope: string;
  readonly #variant: string;
  readonly #followsRenames: boolean;
  readonly #sourceMountPoints: readonly RelativePath[];

  constructor(catalogue: Catalogue, request: PassRequest) {
    const { settings, pass, isLastRun, profiles } = request;
    this.settings = settings;
    this.pass = pass;
    this.#catalogue = catalogue;
    this.#request = request;
    this.#scope = catalogueScopeOf(settings);
    this.#variant = catalogueVariantOf(settings);
    const hasCopies = catalogue.hasEntries(this.#scope);
    this.hasCopies = hasCopies;
    this.keepsMetadata = keepsMetadata(settings);
    this.keepsHardLinks = keepsHardLinks(settings, profiles);
    this.writesManifest = writesManifest(settings, profiles);
    const hasMetadata = featuresOf(settings.source.type).length > 0;
    this.#required = { copyMetadata: this.keepsMetadata && hasMetadata, description: this.writesManifest };
    this.listsDestination = pass.check > 0 || trashes(settings, 'extra');
    this.findsStale =
      hasCopies && settings.source.type !== 'http' && (usesTrash(settings) || isLastRun || pass.check > 0);
    this.isFinal = pass.check === MAX_CHECKS;
    this.trustsEarlierRuns = settings.isIncremental || pass.isCatchUp;
    this.queuesYoungFiles = pass.feed?.point !== undefined;
    this.defersOpenFiles = settings.follow === true && pass.feed?.point !== undefined;
    this.#followsRenames = hasCopies && trashes(settings, 'stale');
    this.#sourceMountPoints = mountPointsOf(profiles.source);
  }

  /** Returns the records of a page by entry. An entry that needs nothing, and whose record is of no use, is left out. */
  recordsToConsider(entries: readonly Entry[]): Map<Entry, CatalogueRecord | undefined> {
    const unsettled =
      this.trustsEarlierRuns && !this.listsDestination
        ? this.#catalogue.unsettledAmong(this.#scope, this.#variant, this.#request.runId, this.#required, entries)
        : entries;
    const considered =
      unsettled === entries ? entries : [...new Set([...unsettled, ...entries.filter(showsMoreThanSignature)])];
    const records = this.recordsOf(considered);
    return new Map(considered.map((entry, index) => [entry, records[index]]));
  }

  recordsOf(entries: readonly PathAndKind[]): (CatalogueRecord | undefined)[] {
    return this.#catalogue.recordsOf(this.#scope, entries);
  }

  copiesIn(directory: RelativePath): Iterable<string> {
    return this.#catalogue.copiesIn(this.#scope, directory);
  }

  checksumOf(entry: PathAndKind): string | undefined {
    return this.#catalogue.checksumOf(this.#scope, entry);
  }

  folderOfFilesIn(directory: RelativePath): number | undefined {
    return this.#catalogue.folderOfFilesIn(this.#scope, directory);
  }

  isOfThisRun(record: CatalogueRecord | undefined): boolean {
    return record?.runId === this.#request.runId;
  }

  hasFailedInThisRun(record: CatalogueRecord | undefined): boolean {
    return this.isOfThisRun(record) && record?.state === 'failed';
  }

  /** Returns only the statuses `unchanged` and `excluded`, and those that call for a task. */
  statusOf(entry: Entry, record: CatalogueRecord | undefined): PlannedStatus {
    const status = this.#contentStatusOf(entry, record);
    if (status !== 'unchanged' || record?.state !== 'copied' || !this.#hasOutdatedMetadata(entry, record))
      return status;
    // A new outcome would end the doubt about the content, so that must be looked at too.
    return isInDoubt(record.signature) ? 'touched' : 'metadata';
  }

  #contentStatusOf(entry: Entry, record: CatalogueRecord | undefined): PlannedStatus {
    const isOfThisRun = this.isOfThisRun(record);
    if (record === undefined) return 'new';
    // The source has removed the file that was copied, so this is another, whatever its size and time.
    if (record.copy?.isOnlyCopy && record.state === 'copied') return 'changed';
    if (!isOfThisRun && !this.trustsEarlierRuns) return this.#statusInFullCopy(entry, record);
    const isLaterPass = this.pass.number > 0;
    if (entry.isOpaque && (isOfThisRun || isLaterPass)) {
      const hasCopy = record.state === 'copied' || record.state === 'kept';
      if (hasCopy || (isOfThisRun && record.state === 'different')) return 'unchanged';
    }
    const status = this.#storedStatusOf(entry, record);
    if (entry.isOpen && status !== 'excluded' && status !== 'bad-copy') return 'changed';
    if (status === 'recent') return this.#request.isLastRun && !isOfThisRun ? 'unverified' : 'unchanged';
    if (status === 'different' && isOfThisRun) return 'unchanged';
    if (status === 'different') return record.copy === undefined ? 'unverified' : 'changed';
    if (status !== 'racy') return status;
    if (!isOfThisRun) return 'changed';
    return entry.kind === 'directory' ? 'unchanged' : 'unverified';
  }

  /** The record's copy, without the fields that its destination folder does not keep reliably. */
  copyIn({ copy, destinationIndex }: CatalogueRecord): RecordedCopy | undefined {
    const profile = this.#request.profiles.destinations[destinationIndex] ?? {};
    const { keepsTimes } = profile;
    if (copy === undefined || (keepsTimes !== false && hasStableIds(profile))) return copy;
    return {
      ...copy,
      mtimeUs: keepsTimes === false ? undefined : copy.mtimeUs,
      id: hasStableIds(profile) ? copy.id : undefined,
    };
  }

  /** Returns the other paths under which the job has copied the same file. The move will check that they are gone. */
  originsOf(entry: Entry): MoveOrigin[] {
    if (!this.#followsRenames || entry.fileId === undefined || entry.kind === 'directory' || entry.isOpen) return [];
    const mountPoint = mountPointAbove(entry.path, this.#sourceMountPoints);
    return this.#catalogue.recordsWithFileId(this.#scope, entry.fileId).flatMap(({ path, checksum, record }) => {
      const copy = this.copyIn(record);
      const isSameFile =
        hasSameSizeAndTime(entry, record.signature, this.#variant) &&
        mountPointAbove(path, this.#sourceMountPoints) === mountPoint;
      // A member's name is part of its pack.
      if (copy?.member !== undefined) return [];
      if (path === entry.path || copy === undefined || record.state !== 'copied' || !isSameFile) return [];
      const needsChecksum = !['unchanged', 'recent', 'metadata'].includes(this.#storedStatusOf(entry, record));
      const isDoubted = isRecent(record.signature) && this.#request.isLastRun && !this.isOfThisRun(record);
      return {
        path,
        copy,
        checksum,
        needsChecksum: needsChecksum || isDoubted,
        isRecent: isRecent(record.signature),
      };
    });
  }

  /** A job that is not incremental copies everything again, but its overwrite policy must not keep a copy that is in doubt. */
  #statusInFullCopy(entry: Entry, record: CatalogueRecord): 'new' | 'bad-copy' | 'unverified' {
    if (!mayKeepCopy(this.settings)) return 'new';
    const status = this.#storedStatusOf(entry, record);
    if (status === 'bad-copy') return status;
    const isDoubted = status === 'changed' ? record.copy !== undefined : DOUBTFUL_STATUSES.includes(status);
    return isDoubted ? 'unverified' : 'new';
  }

  #storedStatusOf(entry: Entry, record: CatalogueRecord): CatalogueStatus {
    const { signature, state } = record;
    let status = statusOf(entry, signature, this.#variant);
    // In ledger format 3, the entries of a job that is not incremental have no version.
    if (status === 'changed' && !this.settings.isIncremental)
      status = statusOf({ ...entry, version: 0 }, signature, this.#variant);
    if (status === 'changed') status = this.#statusApartFromMetadata(entry, record);
    // The job did not read the source of a file that it kept, so it cannot have missed a change while reading.
    return state === 'kept' && (status === 'recent' || status === 'racy') ? 'unchanged' : status;
  }

  /** For an entry whose signature has changed. Returns `changed` unless its content may still be the same. */
  #statusApartFromMetadata(entry: Entry, { signature, state, fileId }: CatalogueRecord): CatalogueStatus {
    const { source } = this.settings;
    const stored = entry.kind === 'directory' ? undefined : differenceFrom(entry, signature);
    if (stored === undefined || stored.variant.startsWith(FOLLOW_VARIANT) !== this.#variant.startsWith(FOLLOW_VARIANT))
      return 'changed';
    const { version = 0 } = entry;
    const isSameVersion = hasOwnerNames(source.type)
      ? isSameHdfsFile(stored.version, version)
      : stored.version === version;
    // New metadata gives an object a new time, and leaves its ETag.
    const hasItsTime = stored.hasSameTime || (isBucket(source) && this.keepsMetadata);
    if (!hasItsTime) return 'changed';
    const isTouched = source.type === 'local' && state === 'copied' && (fileId ?? entry.fileId) === entry.fileId;
    if (!isSameVersion) return isTouched ? 'touched' : 'changed';
    if (state !== 'copied' || !(this.keepsMetadata || this.writesManifest))
      return stored.hasSameTime ? stored.status : 'changed';
    return stored.status === 'unchanged' ? 'metadata' : 'touched';
  }

  /** For an entry whose content has not changed. A copy that an earlier version of ferry made has no metadata recorded. */
  #hasOutdatedMetadata(entry: Entry, record: CatalogueRecord): boolean {
    if (!this.keepsMetadata && !this.writesManifest) return false;
    const { copyMetadata, description } = this.#required;
    if ((copyMetadata && record.copyMetadata === undefined) || (description && !record.isDescribed)) return true;
    if (entry.linkKey !== record.linkKey || (this.keepsHardLinks && record.isApartFromOtherNames)) return true;
    const listed = sourceSignatureOf(entry, entry.metadata);
    return (
      !isSameMetadata(listed, record.sourceMetadata ?? '') ||
      (entry.manifest !== undefined && record.sourceMetadata !== listed)
    );
  }
}

function showsMoreThanSignature({ isOpen, linkKey, metadata, manifest }: Entry): boolean {
  return isOpen === true || (linkKey ?? metadata ?? manifest) !== undefined;
}
