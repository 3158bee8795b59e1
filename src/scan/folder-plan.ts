// Keeps the files of a directory together in a job with several destination folders. The scan chooses the folder, since it
// alone sees a directory's size before its first file is written.

import type { Entry } from '../model/entry.ts';
import { KIB } from '../model/units.ts';
import type { ListingPage, Source } from '../stores/contract/source.ts';
import { wrapListing } from '../stores/middleware/intercept.ts';
import type { PlannedPage } from './planned-page.ts';

/** A larger directory is placed in parts of this many entries. */
const MAX_ENTRIES_AT_ONCE = 10_000;
const BLOCK_BYTES = 4 * KIB;

/** Returns the destination index for each of the sizes, or undefined for a file that fits nowhere. */
export type FolderChooser = (
  sizes: readonly number[],
  preferredIndex: number | undefined,
) => Promise<(number | undefined)[]>;

/** The space that a scan has not given away yet. The master holds it for all threads of the scan. */
export class FolderSpace {
  readonly #spareBytes: number[];

  /** `unwrittenBytes` are in tasks already. They are taken to fill the folders in order. */
  constructor(spareBytes: readonly number[], unwrittenBytes: number) {
    let leftBytes = unwrittenBytes;
    this.#spareBytes = spareBytes.map((bytes) => {
      const takenBytes = Math.min(leftBytes, Math.max(0, bytes));
      leftBytes -= takenBytes;
      return bytes - takenBytes;
    });
  }

  /** All files go to one folder if any has room for them all. Otherwise each goes to the first that has room for it. */
  choose(sizes: readonly number[], preferredIndex: number | undefined): (number | undefined)[] {
    const needs = sizes.map((sizeBytes) => (Math.ceil(sizeBytes / BLOCK_BYTES) + 1) * BLOCK_BYTES);
    const order = [preferredIndex ?? 0, ...this.#spareBytes.keys()];
    const withRoomFor = (bytes: number): number | undefined =>
      order.find((index) => (this.#spareBytes[index] ?? 0) >= bytes);
    const common = withRoomFor(needs.reduce((sum, bytes) => sum + bytes, 0));
    return needs.map((bytes) => {
      const index = common ?? withRoomFor(bytes);
      if (index !== undefined) this.#spareBytes[index] = (this.#spareBytes[index] as number) - bytes;
      return index;
    });
  }
}

/** Gives each new file of the page its folder. A file that the destination has already stays where it is. */
export async function placeFiles(
  { entries }: PlannedPage,
  preferredIndex: () => number | undefined,
  choose: FolderChooser,
  keepsHoles: boolean,
): Promise<void> {
  const isNewFile = ({ kind, details }: Entry): boolean =>
    kind !== 'directory' && !details?.origin && !details?.listedCopy && details?.waitsFor !== 'hard-link';
  const indices = [...entries.keys()].filter((index) => isNewFile(entries[index] as Entry));
  if (indices.length === 0) return;
  // A new version takes the place of the old one, so only its growth needs space.
  const growthOf = ({ sizeBytes, allocatedBytes, details }: Entry): number =>
    Math.max(0, (keepsHoles ? (allocatedBytes ?? sizeBytes) : sizeBytes) - (details?.recordedCopy?.sizeBytes ?? 0));
  const folders = await choose(
    indices.map((index) => growthOf(entries[index] as Entry)),
    preferredIndex(),
  );
  for (const [position, index] of indices.entries()) {
    const entry = entries[index] as Entry;
    entries[index] = { ...entry, details: { ...entry.details, destinationIndex: folders[position] } };
  }
}

/** Joins the pages of each listing, so that a directory is placed as a whole. */
export function withWholeDirectories(source: Source): Source {
  return wrapListing(source, async function* (directory, cursor, signal) {
    let joined: ListingPage | undefined;
    try {
      for await (const page of source.list(directory, cursor, signal)) {
        joined = { entries: [...(joined?.entries ?? []), ...page.entries], cursor: page.cursor };
        if (joined.entries.length < MAX_ENTRIES_AT_ONCE) continue;
        yield joined;
        joined = undefined;
      }
    } catch (error) {
      // What was listed before the error can still be copied.
      if (joined !== undefined) yield joined;
      throw error;
    }
    if (joined !== undefined) yield joined;
  });
}
