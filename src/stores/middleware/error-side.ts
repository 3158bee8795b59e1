// Marks each error of a source as the source's, so that the engine need not guess which end it came from.

import type { Entry } from '../../model/entry.ts';
import { FerryError } from '../../model/ferry-error.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import type { ListingPage, Source, SourceFile } from '../contract.ts';

export function withSourceErrors(source: Source): Source {
  const { versionsOf: historyOf, readWhole, isListed, readLink } = source;
  const marking =
    <Args extends unknown[], Result>(call: (...args: Args) => Promise<Result>) =>
    (...args: Args): Promise<Result> =>
      call.apply(source, args).catch(rethrow);
  return {
    capabilities: source.capabilities,
    check: marking(source.check),
    stat: marking(source.stat),
    versionsOf: historyOf && marking(historyOf),
    isListed: isListed && marking(isListed),
    readLink: readLink && marking(readLink),
    readWhole: readWhole?.bind(source),
    open: (listed: Entry, signal: AbortSignal) => source.open(listed, signal).then(withFileErrors, rethrow),
    async *list(directory: RelativePath, cursor: string | undefined, signal: AbortSignal): AsyncGenerator<ListingPage> {
      try {
        yield* source.list(directory, cursor, signal);
      } catch (error) {
        rethrow(error);
      }
    },
    close: () => source.close(),
  };
}

/** It changes the file in place, since a store may go on to fill in what it learns while it reads. */
function withFileErrors(file: SourceFile): SourceFile {
  const { range, requireUnchanged: confirm } = file;
  file.range = (...args) => {
    const reader = range.apply(file, args);
    return { read: (into) => reader.read(into).catch(rethrow), close: () => reader.close() };
  };
  file.requireUnchanged = (signal) => confirm.call(file, signal).catch(rethrow);
  return file;
}

function rethrow(error: unknown): never {
  if (error instanceof FerryError) error.side = 'source';
  throw error;
}
