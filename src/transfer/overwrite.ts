import type { Entry } from '../model/entry.ts';
import type { JobSettings } from '../model/job.ts';
import type { SkipReason } from '../model/outcome.ts';
import { compareTimes } from '../model/time.ts';
import type { Held } from '../stores/store.ts';

export function mayKeepCopy({ isSkipExistFile, overwriteMode }: JobSettings): boolean {
  return isSkipExistFile || overwriteMode !== 'always';
}

/** Why what the destination holds under an entry's name stays; undefined if it is to be replaced. */
export function reasonToKeep(
  { isSkipExistFile, overwriteMode }: JobSettings,
  original: Held & Pick<Entry, 'mark'>,
  copy: Held,
  precisionUs: number,
): SkipReason | undefined {
  // Nothing replaces a directory, and trying to fails the file by name.
  if (copy.kind === 'directory') return undefined;
  const isAlike = copy.kind === original.kind && copy.sizeBytes === original.sizeBytes;
  const copyAge = compareTimes(original.mtimeUs, copy.mtimeUs, precisionUs);
  // An edit that kept size and time is known from the catalogue alone.
  const isKnownChanged = original.mark === 'changed';
  if (isSkipExistFile && isAlike && copyAge <= 0 && !isKnownChanged) return 'unchanged';
  const [type, copyType] = [original, copy].map(({ headers }) => headers?.['content-type']);
  const isSame = isAlike && (type === undefined || copyType === undefined || type === copyType);
  const isKept =
    overwriteMode === 'never' || (overwriteMode === 'ifNewer' && (copyAge < 0 || (copyAge === 0 && isSame)));
  if (!isKept) return undefined;
  return isAlike ? 'exists' : 'exists-different';
}
