import type { Entry } from '../../model/entry.ts';
import { placesOf, type JobSettings } from '../../model/job.ts';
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
  const [source, ...places] = [settings.source, ...placesOf(settings)].map(({ prefix }) =>
    urlEncoded(pathFrom(prefix)),
  );
  return (entry, { status, sizeBytes, mtimeUs, rare }) => {
    const path = urlEncoded(entry.path);
    const copy = rare?.copy ?? (status === 'transferred' ? [sizeBytes, mtimeUs] : []);
    return [
      entry.mark === 'extra' ? { name: '' } : { name: source + path, sizeBytes, mtimeUs },
      { name: places[rare?.place ?? 0] + path, sizeBytes: copy[0], mtimeUs: copy[1] },
    ];
  };
}
