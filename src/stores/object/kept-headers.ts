import { differingHeader, type ObjectHeaders } from '../../model/headers.ts';
import type { FileStat } from '../contract/store.ts';

const MAX_NAMES = 10_000;

/**
 * The names of the headers that the store has been seen to keep. A checksum proves only an upload's content, so an object is
 * looked up afterwards if it has a header that is not among them. A proxy may drop just the names with `_`, for example.
 */
export class KeptHeaders {
  readonly #names = new Set<string>();

  hasAll(headers: ObjectHeaders): boolean {
    return Object.keys(headers).every((name) => this.#names.has(name));
  }

  /** `stored` is what the store shows of an object that was sent with these headers and this time. */
  learn(headers: ObjectHeaders, mtimeUs: number, stored: Pick<FileStat, 'mtimeUs' | 'headers'>): void {
    if (stored.mtimeUs !== mtimeUs || differingHeader(headers, stored.headers) !== undefined) return;
    if (this.#names.size > MAX_NAMES) this.#names.clear();
    for (const name of Object.keys(headers)) this.#names.add(name);
  }
}
