import type { JobSettings } from '../../model/job.ts';
import type { SkipReason } from '../../model/outcome.ts';
import { compareTimes } from '../../model/time.ts';
import type { FileStat } from '../../stores/contract.ts';

export function mayKeepCopy({ isSkipExistFile, overwriteMode }: JobSettings): boolean {
  return isSkipExistFile || overwriteMode !== 'always';
}

export function isAlike(original: FileStat, copy: FileStat): boolean {
  return copy.kind === original.kind && copy.sizeBytes === original.sizeBytes;
}

/**
 * Why what the destination holds under an entry's name stays; undefined if it is to be replaced. `isChanged` tells of
 * an edit that size and time may not show.
 */
export function reasonToKeep(
  { isSkipExistFile, overwriteMode }: JobSettings,
  original: FileStat & { readonly isChanged?: boolean },
  copy: FileStat,
  precisionUs: number,
): SkipReason | undefined {
  // Nothing replaces a directory, and trying to fails the file by name.
  if (copy.kind === 'directory') return undefined;
  const seemsEqual = isAlike(original, copy) && !original.isChanged;
  const copyAge = compareTimes(original.mtimeUs, copy.mtimeUs, precisionUs);
  if (isSkipExistFile && seemsEqual && copyAge <= 0) return 'unchanged';
  const [type, copyType] = [original, copy].map(({ headers }) => headers?.['content-type']);
  const isSame = seemsEqual && (type === undefined || copyType === undefined || type === copyType);
  const isKept =
    overwriteMode === 'never' || (overwriteMode === 'ifNewer' && (copyAge < 0 || (copyAge === 0 && isSame)));
  if (!isKept) return undefined;
  return seemsEqual ? 'exists' : 'exists-different';
}

/** Whether a file may get its name only while nothing else has it. */
export function mustBeNew({ overwriteMode }: JobSettings, hasBadCopy: boolean): boolean {
  return overwriteMode === 'never' && !hasBadCopy;
}
