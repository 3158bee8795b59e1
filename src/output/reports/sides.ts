import type { Entry } from '../../model/entry.ts';
import { destinationsOf, type JobSettings } from '../../model/job.ts';
import type { Outcome } from '../../model/outcome.ts';
import { pathFrom } from '../../model/relative-path.ts';
import { urlEncoded } from './names.ts';

/** What is known of a file at one end. */
export interface Side {
  /** Its whole path, URL-encoded. */
  readonly name: string;
  readonly sizeBytes?: number;
  readonly mtimeUs?: number;
}

/** Gives an outcome's source and destination, for one run's settings. */
export function sidesFor(settings: JobSettings): (entry: Entry, outcome: Outcome) => [source: Side, destination: Side] {
  const [source, ...places] = [settings.source, ...destinationsOf(settings)].map(({ prefix }) =>
    urlEncoded(pathFrom(prefix)),
  );
  return (entry, { status, sizeBytes, mtimeUs, details }) => {
    const path = urlEncoded(entry.path);
    const copy = details?.copyAttributes ?? (status === 'done' ? [sizeBytes, mtimeUs] : []);
    return [
      entry.mark === 'extra' ? { name: '' } : { name: source + path, sizeBytes, mtimeUs },
      { name: places[details?.destinationIndex ?? 0] + path, sizeBytes: copy[0], mtimeUs: copy[1] },
    ];
  };
}
