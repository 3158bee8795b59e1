// What `overwriteMode` and `isSkipExistFile` mean. `check` uses the same rules as a run.

import type { Attributes } from '../model/entry.ts';
import type { JobSettings } from '../model/job.ts';
import type { SkipReason } from '../model/outcome.ts';
import { compareTimes, precisionShownBy } from '../model/time.ts';
import type { Source } from '../stores/contract/source.ts';
import type { FileStat } from '../stores/contract/store.ts';

/** Whether the policy protects a copy that someone has changed, and the files of other jobs. */
export function protectsOthersWork({ overwriteMode }: JobSettings): boolean {
  return overwriteMode === undefined;
}

/** Whether a copy may get its name only if no other file has that name. */
export function mustBeNew({ overwriteMode }: JobSettings, hasBadCopy: boolean): boolean {
  return overwriteMode === 'never' && !hasBadCopy;
}

/** A symbolic link has a size only in a bucket. */
export function hasSameKindAndSize(original: FileStat, copy: FileStat): boolean {
  return copy.kind === original.kind && (copy.kind === 'symlink' || copy.sizeBytes === original.sizeBytes);
}

/**
 * Returns why the file at the destination stays, or undefined if it is to be replaced. `isChanged` says that the source
 * was edited in a way that its size and time may not show.
 */
export function reasonToKeep(
  { isSkipExistFile, overwriteMode }: JobSettings,
  original: FileStat & { readonly isChanged?: boolean },
  copy: FileStat,
  precisionUs: number,
): SkipReason | undefined {
  // A directory is no copy of a file. Nothing replaces it, so the copy is tried and fails by name.
  if (copy.kind === 'directory') return undefined;
  const seemsEqual = hasSameKindAndSize(original, copy) && !original.isChanged;
  const sourceNewerByUs = compareTimes(original.mtimeUs, copy.mtimeUs, precisionUs);
  if (isSkipExistFile && seemsEqual && sourceNewerByUs <= 0) return 'unchanged';

  const isSame = seemsEqual && hasSameContentType(original, copy);
  const isCopyCurrent = sourceNewerByUs < 0 || (sourceNewerByUs === 0 && isSame);
  const isKept = overwriteMode === 'never' || (overwriteMode === 'ifNewer' && isCopyCurrent);
  if (!isKept) return undefined;
  return seemsEqual ? 'exists' : 'exists-different';
}

/** An audit job and `check` cannot write a test file to learn the destination's precision, so they infer it from the copy's time. */
export function apparentPrecisionUs(source: Source, copy: Attributes): number {
  return Math.max(source.capabilities.timePrecisionUs, precisionShownBy(copy.mtimeUs));
}

/** It is true also if either store keeps no content type. */
function hasSameContentType(original: FileStat, copy: FileStat): boolean {
  const type = original.headers?.['content-type'];
  const copyType = copy.headers?.['content-type'];
  return type === undefined || copyType === undefined || type === copyType;
}
