import { pathKeyOf, type Entry } from '../model/entry.ts';
import { escapeLine } from '../model/escape.ts';
import type { FerryError } from '../model/ferry-error.ts';
import { bytesOf, nameOf } from '../model/relative-path.ts';
import { SpillMap } from '../util/spill-map.ts';
import type { ListingPage } from './contract/source.ts';
import { storeError, type Operation } from './net/errors.ts';

/**
 * Yields each name of a listing once, and throws after the last page if a name came twice. Two files whose names the
 * listing has made equal would otherwise become one copy.
 */
export async function* withUniqueNames(
  pages: AsyncIterable<ListingPage>,
  operation: Operation,
): AsyncGenerator<ListingPage> {
  const seen = new SpillMap<true>();
  let repeated: Entry | undefined;
  try {
    for await (const page of pages) {
      const entries = page.entries.filter((entry) => {
        const isNew = !seen.has(pathKeyOf(entry));
        if (isNew) seen.set(pathKeyOf(entry), true);
        else repeated ??= entry;
        return isNew;
      });
      // A listing that continued at a cursor would not see the repeated name again.
      if (repeated !== undefined && page.cursor !== undefined) break;
      yield { ...page, entries };
    }
  } finally {
    seen.close();
  }
  if (repeated !== undefined) throw listedTwiceError(repeated, operation);
}

function listedTwiceError({ path }: Entry, operation: Operation): FerryError {
  const detail = `it shows the name "${escapeLine(bytesOf(nameOf(path)))}" twice, so a file may hide behind that name`;
  return storeError('io', detail, operation);
}
