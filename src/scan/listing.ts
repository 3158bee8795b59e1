// The listing of a directory as the planner gets it: the source's entries, and what the destination has beside them.

import type { Entry, PathAndKind } from '../model/entry.ts';
import type { FoundCopy } from '../model/recorded-copy.ts';
import type { RelativePath } from '../model/relative-path.ts';
import type { PendingDirectory } from '../model/scan.ts';
import type { ListingPage, Source } from '../stores/contract/source.ts';

/** An entry of one destination folder. */
export interface ListedCopy extends FoundCopy {
  readonly path: RelativePath;
  readonly kind: Entry['kind'];
  readonly destinationIndex: number;
  /** The time as the listing gives it. In a bucket that is the time of the upload, and `mtimeUs` is absent. */
  readonly listedUs: number;
  /** The precision with which the folder keeps times. */
  readonly precisionUs: number;
  /** The `metadataSignatureOf` what the listing shows, if it shows any. */
  readonly metadata?: string;
}

/** A path that only the destination has. */
export interface Leftover {
  /** One for each destination folder that has it. */
  readonly copies: readonly ListedCopy[];
  /** The source has this path as a directory in place of a file, or the reverse. */
  readonly otherKind: Entry | undefined;
}

export interface ScanPage extends ListingPage {
  /** Present if the destination has been listed. It takes a `pathKeyOf`, and is valid until the next page. */
  readonly copiesAt?: (pathKey: string) => readonly ListedCopy[] | undefined;
  /** They come only after the source's listing is complete. */
  readonly leftovers?: readonly Leftover[];
  /** The paths that the job has a copy of, and that neither side has. Only a job with a manifest looks for them. */
  readonly gone?: readonly PathAndKind[];
  /** The last page of a directory that only the destination has. `isEmpty` is true too if it may not be listed. */
  readonly dropped?: { readonly isEmpty: boolean };
}

export type ListedDirectory = Pick<PendingDirectory, 'id' | 'path' | 'mtimeUs' | 'isDropped'>;

/** What a scan needs of its stores. */
export interface TreeLister extends Pick<Source, 'capabilities' | 'check' | 'list' | 'prefetch' | 'isListed'> {
  /** If this is present, the scan calls it instead of `list`. Its pages have no cursor. */
  listBothSides?(directory: ListedDirectory, signal: AbortSignal): AsyncIterable<ScanPage>;
}

/** Returns a `prefetch` for all of these stores, or undefined if none of them has one. */
export function prefetchOfAll(stores: readonly Source[]): TreeLister['prefetch'] {
  if (stores.every(({ prefetch }) => prefetch === undefined)) return undefined;
  return async (directories, signal) => {
    await Promise.all(stores.map((store) => store.prefetch?.(directories, signal)));
  };
}
