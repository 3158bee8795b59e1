import type { Entry } from '../../model/entry.ts';
import { destinationsOf, type JobSettings } from '../../model/job.ts';
import type { Outcome } from '../../model/outcome.ts';
import { pathFrom } from '../../model/relative-path.ts';
import { urlEncoded } from './names.ts';

/** What is known about a file on one side. */
export interface FileSide {
  /** The file's full path, URL-encoded. */
  readonly name: string;
  readonly sizeBytes?: number;
  readonly mtimeUs?: number;
}

/** Returns a function that describes the source and the destination of an outcome, for a run with these settings. */
export function sidesFor(
  settings: JobSettings,
): (entry: Entry, outcome: Outcome) => [source: FileSide, destination: FileSide] {
  const sourcePrefix = urlEncoded(pathFrom(settings.source.prefix));
  const destinationPrefixes = destinationsOf(settings).map(({ prefix }) => urlEncoded(pathFrom(prefix)));
  return (entry, { status, sizeBytes, mtimeUs, details }) => {
    const path = urlEncoded(entry.path);
    const [copySizeBytes, copyMtimeUs] = details?.copyAttributes ?? (status === 'done' ? [sizeBytes, mtimeUs] : []);
    return [
      entry.mark === 'extra' ? { name: '' } : { name: sourcePrefix + path, sizeBytes, mtimeUs },
      {
        name: destinationPrefixes[details?.destinationIndex ?? 0] + path,
        sizeBytes: copySizeBytes,
        mtimeUs: copyMtimeUs,
      },
    ];
  };
}
