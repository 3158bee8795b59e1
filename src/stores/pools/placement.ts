import { FerryError, hasKind } from '../../model/ferry-error.ts';
import type { Prefix } from '../../model/relative-path.ts';
import type { TemporaryName } from '../contract.ts';
import type { LocalDestination } from '../fs/local/local-destination.ts';
import { FREE_SPACE_REMEDY, type FreeSpaceGuard } from './free-space-guard.ts';

/** For this long after a place has refused a file, others of that size try the other places first. */
const REFUSAL_MS = 10_000;

export interface Place {
  readonly index: number;
  readonly prefix: Prefix;
  readonly destination: LocalDestination;
  readonly room: FreeSpaceGuard;
}

/** Chooses the place for each file. A quota shows in no measurement, so it also learns from writes that fail. */
export class Placement {
  readonly #places: readonly Place[];
  /** By tag: the places that have refused a file which is still looking for one, and why. */
  readonly #refusals = new Map<string, Map<Place, string>>();
  readonly #lastRefusals = new Map<Place, { sizeBytes: number; atMs: number }>();

  constructor(places: readonly Place[]) {
    this.#places = places;
  }

  /** The first place with room, where those that hold the name already come first. Throws `full` if there is none. */
  choose(name: TemporaryName, sizeBytes: number, holders: readonly Place[]): Place {
    const candidates = this.#withRoom(name, sizeBytes, [...new Set([...holders, ...this.#places])]);
    const place = candidates.find((each) => !this.#hasJustRefused(each, sizeBytes)) ?? candidates[0];
    if (place === undefined) throw this.noRoom(name, sizeBytes);
    return place;
  }

  hasOtherThan(place: Place, name: TemporaryName, sizeBytes: number): boolean {
    return this.#withRoom(name, sizeBytes, this.#places).some((other) => other !== place);
  }

  /** What to throw for an error of a write. If the place is full and another is not, the file starts again there. */
  afterError(error: unknown, place: Place, name: TemporaryName, sizeBytes: number): unknown {
    if (!(error instanceof FerryError) || !hasKind(error, 'full')) return error;
    const cause = error.operation === undefined ? error.message : `${place.room.name} is full: ${error.detail}`;
    this.#refusals.set(name.tag, (this.#refusals.get(name.tag) ?? new Map<Place, string>()).set(place, cause));
    this.#lastRefusals.set(place, { sizeBytes, atMs: performance.now() });
    if (!this.hasOtherThan(place, name, sizeBytes)) return this.noRoom(name, sizeBytes);
    return new FerryError('full', cause, { retryable: true, invalidatesCopy: true, cause: error });
  }

  /** Ends the search for a place. The next one tries them all again. */
  noRoom(name: TemporaryName, sizeBytes: number): FerryError {
    const refusals = this.#refusals.get(name.tag);
    this.forget(name);
    const causes = this.#places.map((place) => refusals?.get(place) ?? place.room.shortage(sizeBytes));
    const path = (this.#places[0] as Place).prefix.resolve(name.path);
    return new FerryError('full', [...new Set(causes), FREE_SPACE_REMEDY].join('; '), { operation: 'write', path });
  }

  forget({ tag }: TemporaryName): void {
    this.#refusals.delete(tag);
  }

  #withRoom({ tag }: TemporaryName, sizeBytes: number, places: readonly Place[]): Place[] {
    return places.filter((place) => {
      place.room.requireMounted();
      return !this.#refusals.get(tag)?.has(place) && place.room.fits(sizeBytes);
    });
  }

  #hasJustRefused(place: Place, sizeBytes: number): boolean {
    const last = this.#lastRefusals.get(place);
    return last !== undefined && sizeBytes >= last.sizeBytes && performance.now() - last.atMs < REFUSAL_MS;
  }
}
