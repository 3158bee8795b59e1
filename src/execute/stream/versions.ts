// `migrateVersions`: copies all versions of one object, oldest first.

import { FerryError, hasKind } from '../../model/ferry-error.ts';
import type { Loss } from '../../model/metadata.ts';
import type { ObjectDestination } from '../../stores/contract/destination.ts';
import type { VersionHistory, VersionSpan } from '../../stores/contract/store.ts';
import type { CopyResult, ShardContext, WorkItem } from '../context.ts';
import { dropCheckpoint } from './file-copy.ts';
import { withLosses } from './outcome-details.ts';

export interface VersionWriter {
  upload(version: WorkItem): Promise<CopyResult>;
  abandon(version: WorkItem): Promise<void>;
  /** As in `CommitStrategy`. */
  completeAdopted(version: WorkItem): Promise<Loss[]>;
}

type Version = VersionHistory['versions'][number];

/**
 * The newest version at the destination says which source version it is a copy of. This continues after that one, so
 * that neither a crash nor a later run copies a version twice. Returns undefined if there was nothing to do.
 *
 * An old version that has expired or is archived does not hold up the later ones. The source still has an archived one, so
 * the key fails until that can be read. It is then copied, and the later ones again after it.
 */
export async function copyVersions(
  context: ShardContext,
  destination: ObjectDestination,
  item: WorkItem,
  { upload, abandon, completeAdopted }: VersionWriter,
): Promise<CopyResult | undefined> {
  const { entry } = item;
  const original = await historyAtSource(context, item);
  const copied = await destination.versionsOf(entry.path, context.signal);
  if (original.versions.length === 0) throw new FerryError('not-found', 'it has no version', { side: 'source' });

  const leftOut = versionsWithin(copied.leftOutVersions, original);
  const archived = await archivedAmong(context, item, leftOut);
  const isReadableNow = leftOut.length > 0 && archived.length === 0;
  const missing = isReadableNow
    ? original.versions.slice(original.versions.indexOf(leftOut[0] as Version))
    : missingVersions(original, copied, item.hasBadCopy);
  // Old versions must not come to lie on top, so the newest has to open first.
  if (isReadableNow)
    await (await context.source.open(entryOf(item, missing.at(-1) as Version), context.signal)).close();
  const adopted = original.versions.find(({ versionKey }) => versionKey === copied.copyOf);
  const mayLackTags = item.isInDoubt && adopted !== undefined && !copied.isDeleted && !missing.includes(adopted);
  const losses = mayLackTags ? await completeAdopted({ ...item, entry: entryOf(item, adopted) }) : [];
  // Versions that have become readable stay among those left out, until all can be copied in their order.
  const passedOver = isReadableNow ? [] : [...leftOut];
  const expired: Version[] = [];
  let last: CopyResult | undefined;
  let sizeBytes = 0;
  for (const each of missing) {
    const version = { ...item, entry: entryOf(item, each), leftOutVersions: spanOf(passedOver) };
    try {
      last = await upload(version);
      sizeBytes += last.sizeBytes;
      losses.push(...(last.details?.notKept ?? []));
      version.hasBadCopy = false;
    } catch (error) {
      if (each === original.versions.at(-1)) throw error;
      if (hasKind(error, 'archived')) for (const list of [archived, passedOver]) list.push(each);
      else if (await hasExpired(context, item, each, error)) expired.push(each);
      else throw error;
      if (version.checkpoint !== undefined) await abandon(version);
    } finally {
      item.checkpoint = version.checkpoint;
      item.isInDoubt = version.isInDoubt;
      item.hasBadCopy = version.hasBadCopy;
      item.avoidsServerCopy = version.avoidsServerCopy;
    }
    await dropCheckpoint(context, item);
  }
  if (original.isDeleted && (last !== undefined || !copied.isDeleted))
    await destination.putDeleteMarker(entry.path, context.signal);
  if (archived.length > 0) throw archivedError(archived);

  if (last !== undefined)
    return withExpired({ ...last, sizeBytes, details: withLosses(last.details, losses) }, expired);
  if (!item.isInDoubt) return undefined;
  // An earlier try sent the versions, and died or lost the reply before it could record that.
  const details = withLosses(undefined, losses);
  return { sizeBytes: entry.sizeBytes, mtimeUs: entry.mtimeUs, verification: '', checksum: '', identity: '', details };
}

/** A job file is accepted with `migrateVersions` only if its source is a bucket. */
async function historyAtSource({ source, signal }: ShardContext, { entry }: WorkItem): Promise<VersionHistory> {
  return (await source.versionsOf?.(entry.path, signal)) as VersionHistory;
}

function entryOf({ entry }: WorkItem, { sizeBytes, id }: Version): WorkItem['entry'] {
  return { ...entry, sizeBytes, locator: id };
}

function missingVersions(
  { versions, isDeleted }: VersionHistory,
  copied: VersionHistory,
  hasBadCopy: boolean,
): readonly Version[] {
  const newestCopied = versions.findIndex(({ versionKey }) => versionKey === copied.copyOf);
  const firstMissing = Math.max(0, hasBadCopy ? newestCopied : newestCopied + 1);
  // If a delete marker hides the copy but not the original, the newest version must be sent once more.
  return versions.slice(copied.isDeleted && !isDeleted ? Math.min(firstMissing, versions.length - 1) : firstMissing);
}

function spanOf(versions: readonly Version[]): VersionSpan | undefined {
  const [first, last] = [versions[0], versions.at(-1)];
  return first && last && [first.versionKey, last.versionKey];
}

/** If an end of the span is gone from the source, the span reaches as far as it may have. */
function versionsWithin(span: VersionSpan | undefined, { versions }: VersionHistory): readonly Version[] {
  const [first = -1, last = -1] = span?.map((key) => versions.findIndex(({ versionKey }) => versionKey === key)) ?? [];
  if (span === undefined) return [];
  return versions.slice(Math.max(0, first), last < 0 ? -1 : last + 1);
}

async function archivedAmong(
  { source, signal }: ShardContext,
  item: WorkItem,
  versions: readonly Version[],
): Promise<Version[]> {
  const archived: Version[] = [];
  let restoring: unknown;
  for (const version of versions) {
    try {
      await (await source.open(entryOf(item, version), signal)).close();
    } catch (error) {
      if (hasKind(error, 'archived')) archived.push(version);
      else if (hasKind(error, 'restoring')) restoring = error;
      else throw error;
    }
  }
  if (restoring !== undefined) throw restoring;
  return archived;
}

/** Only a fresh listing of the versions proves that one is gone. */
async function hasExpired(context: ShardContext, item: WorkItem, { id }: Version, error: unknown): Promise<boolean> {
  if (!hasKind(error, 'not-found', 'changed')) return false;
  return !(await historyAtSource(context, item)).versions.some((version) => version.id === id);
}

function withExpired(result: CopyResult, expired: readonly Version[]): CopyResult {
  if (expired.length === 0) return result;
  return {
    ...result,
    reason: `${namesOf(expired)} expired before the copy`,
    details: withLosses(result.details, ['versions']),
  };
}

function archivedError(archived: readonly Version[]): FerryError {
  const remedy = 'set restoreArchived=true or restore them yourself, and then retry';
  return new FerryError(
    'archived',
    `its later versions have been copied, but not the archived ${namesOf(archived)}; ${remedy}`,
  );
}

function namesOf(versions: readonly Version[]): string {
  return `${versions.length === 1 ? 'version' : 'versions'} ${versions.map(({ id }) => id).join(' ')}`;
}
