// A run of an incremental job trusts its catalogue, and does not list the destination. This check of the destination's
// top folders is the exception. It notices a folder that has been emptied since the last run.

import { hasKind } from '../model/ferry-error.ts';
import { keepsMetadata } from '../model/job-policy.ts';
import type { JobSettings } from '../model/job.ts';
import { ROOT } from '../model/relative-path.ts';
import { isReserved } from '../model/reserved-names.ts';
import { compareTimes } from '../model/time.ts';
import type { Source } from '../stores/contract/source.ts';
import { MetadataComparison } from '../stores/metadata-comparison.ts';
import { MetadataTargets } from '../stores/metadata-targets.ts';
import { openDestination, openDestinationReaders, openSource, type StoreConfig } from '../stores/open.ts';
import { isTemporaryName } from '../stores/temporary-name.ts';

export interface DestinationCheck {
  /** The indices of the destination folders that hold no copy, although the catalogue says that they do. */
  readonly emptied: readonly number[];
  /** A destination folder that belongs to this job alone differs in time or metadata from the source's top folder. */
  readonly topNeedsMetadata: boolean;
}

/** `catalogued` has the indices of the destination folders that the catalogue has entries for. */
export async function checkDestination(
  config: StoreConfig,
  catalogued: readonly number[],
  signal: AbortSignal,
): Promise<DestinationCheck> {
  const { settings, profiles } = config;
  const source = await openSource(settings, profiles.source);
  const destination = await openDestination(config);
  const folders = await openDestinationReaders(config);
  try {
    await destination.check(signal);
    const emptied: number[] = [];
    for (const index of catalogued) {
      const folder = folders[index];
      if (folder === undefined || (await isEmpty(folder, signal))) emptied.push(index);
    }
    let topNeedsMetadata = false;
    for (const [index, folder] of folders.entries()) {
      if (profiles.destinations[index]?.ownsTop)
        topNeedsMetadata ||= await topDiffers(
          settings,
          { source, folder, index, precisionUs: destination.capabilities.timePrecisionUs },
          signal,
        );
    }
    return { emptied, topNeedsMetadata };
  } finally {
    for (const store of [source, destination, ...folders]) store.close();
  }
}

interface Tops {
  readonly source: Source;
  readonly folder: Source;
  /** The folder's destination index. */
  readonly index: number;
  readonly precisionUs: number;
}

async function topDiffers(
  settings: JobSettings,
  { source, folder, index, precisionUs }: Tops,
  signal: AbortSignal,
): Promise<boolean> {
  const original = await source.stat(ROOT, signal);
  const copy = await folder.stat(ROOT, signal);
  if (
    original?.metadata === undefined ||
    copy === undefined ||
    compareTimes(original.mtimeUs, copy.mtimeUs, precisionUs) !== 0
  )
    return true;
  if (!keepsMetadata(settings)) return false;
  const target = new MetadataTargets(settings).targetFor(original.metadata, 'directory');
  return (
    (await new MetadataComparison(settings).difference({ ...copy, destinationIndex: index }, target)) !== undefined
  );
}

/** Names that a file system or ferry puts in a folder by itself do not count. */
async function isEmpty(folder: Source, signal: AbortSignal): Promise<boolean> {
  try {
    for await (const { entries } of folder.list(ROOT, undefined, signal)) {
      if (entries.some(({ path }) => !isReserved(path) && !isTemporaryName(path))) return false;
    }
    return true;
  } catch (error) {
    // A folder that may not be listed can still hold files.
    if (hasKind(error, 'denied')) return false;
    throw error;
  }
}
