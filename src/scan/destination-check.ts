// What a catch-up run looks at in the top folders of its destination, where it otherwise trusts the catalogue.

import { isDeepStrictEqual } from 'node:util';
import { hasKind } from '../model/ferry-error.ts';
import { ROOT } from '../model/relative-path.ts';
import { PUSHED_REPORTS } from '../model/reserved-names.ts';
import { compareTimes } from '../model/time.ts';
import type { FileStat, Source } from '../stores/contract.ts';
import { type StoreConfig, openDestinationReaders, openDestination, openSource } from '../stores/open.ts';
import { isTemporaryName } from '../stores/temporary-name.ts';

/** What a file system, or ferry, keeps in a folder by itself. */
const NOT_COPIES = ['lost+found', '.snapshot', '.snapshots', '~snapshot', '.zfs', PUSHED_REPORTS];

export interface Tops {
  /** The folders that hold no copy, though the catalogue says that they do. */
  readonly emptied: readonly number[];
  /** A folder that is the job's alone has another time or access than the source's top folder. */
  readonly needsStamp: boolean;
}

/** `filled` are the folders that the catalogue has entries for. */
export async function lookAtTops(ends: StoreConfig, filled: readonly number[], signal: AbortSignal): Promise<Tops> {
  const { settings, profiles } = ends;
  const source = await openSource(settings, profiles.source);
  const [destination, copies] = [await openDestination(ends), await openDestinationReaders(ends)];
  try {
    await destination.check(signal);
    const emptied: number[] = [];
    for (const place of filled) {
      const folder = copies[place];
      if (folder === undefined || (await isEmpty(folder, signal))) emptied.push(place);
    }
    let needsStamp = false;
    for (const folder of copies.filter((_, place) => profiles.destinations[place]?.ownsTop)) {
      const [original, copy] = [await source.stat(ROOT, signal), await folder.stat(ROOT, signal)];
      needsStamp ||= !hasSameMetadata(original, copy, destination.capabilities.timePrecisionUs);
    }
    return { emptied, needsStamp };
  } finally {
    for (const store of [source, destination, ...copies]) store.close();
  }
}

function hasSameMetadata(original: FileStat | undefined, copy: FileStat | undefined, precisionUs: number): boolean {
  if (original?.access === undefined || copy?.access === undefined) return false;
  const { mode, owner = copy.access.owner } = original.access;
  const hasSameAccess = mode === copy.access.mode && isDeepStrictEqual(owner, copy.access.owner);
  return hasSameAccess && compareTimes(original.mtimeUs, copy.mtimeUs, precisionUs) === 0;
}

async function isEmpty(folder: Source, signal: AbortSignal): Promise<boolean> {
  try {
    for await (const { entries } of folder.list(ROOT, undefined, signal))
      if (entries.some(({ path }) => !NOT_COPIES.includes(path) && !isTemporaryName(path))) return false;
    return true;
  } catch (error) {
    // A folder that cannot be listed may well hold files.
    if (hasKind(error, 'denied')) return false;
    throw error;
  }
}
