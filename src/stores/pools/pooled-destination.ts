import type { Access, TargetAccess } from '../../model/access.ts';
import { FerryError, hasKind } from '../../model/ferry-error.ts';
import { parentOf, type RelativePath } from '../../model/relative-path.ts';
import { KIB } from '../../model/units.ts';
import type {
  Capabilities,
  DestinationCapabilities,
  StagedDestination,
  FileStat,
  SymbolicLink,
  WriteResult,
  FileWriter,
  TemporaryName,
} from '../contract.ts';
import { NAME_TAKEN } from '../temporary-name.ts';
import { Placement, type Place } from './placement.ts';

/** About what a name and an inode take. */
const ENTRY_BYTES = 4 * KIB;

/**
 * One or more folders as one destination, none of them written to below its reserve. A new name goes to the first that
 * has room. A name that one of them holds stays there while its new content fits, and otherwise moves.
 */
export class PooledDestination implements StagedDestination {
  readonly kind = 'staged';
  readonly capabilities: DestinationCapabilities;
  readonly #places: readonly Place[];
  readonly #placement: Placement;
  /** By tag: where the temporaries are that this thread has opened. Any other is looked for everywhere. */
  readonly #staged = new Map<string, Place>();

  constructor(places: readonly Place[]) {
    this.#places = places;
    this.#placement = new Placement(places);
    const capabilities = places.map(({ destination }) => destination.capabilities);
    const most = (ability: keyof Capabilities): number => Math.max(...capabilities.map((each) => each[ability]));
    this.capabilities = {
      timePrecisionUs: most('timePrecisionUs'),
      concurrency: most('concurrency'),
      prefersSpread: capabilities.some((each) => each.prefersSpread),
      writesPastCache: capabilities.every((each) => each.writesPastCache),
      fixedAccess: capabilities.flatMap((each) => each.fixedAccess ?? []),
    };
  }

  async check(): Promise<void> {
    for (const { destination, room } of this.#places) {
      room.requireMounted();
      await destination.check();
    }
  }

  async stat(path: RelativePath): Promise<FileStat | undefined> {
    for (const { index, destination, room } of this.#places) {
      // Under a lost mount, a file that is there would seem new, and land in a second place.
      room.requireMounted();
      const found = await destination.stat(path);
      if (found !== undefined) return { ...found, destinationIndex: index };
    }
    return undefined;
  }

  async makeDirectory(path: RelativePath): Promise<void> {
    const [holder] = await this.#holdersOf(path);
    if (holder !== undefined) return holder.destination.makeDirectory(path);
    const name = { path, tag: `directory ${path}` };
    for (;;) {
      const place = this.#placement.choose(name, ENTRY_BYTES, []);
      try {
        await place.destination.makeDirectory(path);
        return this.#placement.forget(name);
      } catch (error) {
        const judged = this.#placement.afterError(error, place, name, ENTRY_BYTES);
        if (!hasKind(judged, 'full') || !(judged as FerryError).retryable) throw judged;
      }
    }
  }

  async setDirectoryMetadata(
    path: RelativePath,
    mtimeUs: number,
    signal: AbortSignal,
    access?: TargetAccess,
  ): Promise<Access[]> {
    await this.makeDirectory(path);
    const held: Access[] = [];
    for (const { destination } of await this.#holdersOf(path))
      held.push(...(await destination.setDirectoryMetadata(path, mtimeUs, signal, access)));
    return held;
  }

  async restrictDirectory(path: RelativePath, excessOf: (held: Access) => Promise<number>): Promise<void> {
    for (const { destination } of this.#places) await destination.restrictDirectory(path, excessOf);
  }

  async setFileMode(path: RelativePath, mode: number): Promise<void> {
    for (const { destination } of await this.#holdersOf(path)) await destination.setFileMode(path, mode);
  }

  async create(name: TemporaryName, sizeBytes: number, signal: AbortSignal): Promise<FileWriter> {
    const place = await this.#placeFor(name, sizeBytes);
    return this.#guard(place, name, sizeBytes, sizeBytes, () => {
      place.room.spend(ENTRY_BYTES);
      return place.destination.create(name, sizeBytes, signal);
    });
  }

  async createLink(name: TemporaryName, link: SymbolicLink): Promise<WriteResult> {
    const place = await this.#placeFor(name, 0);
    this.#staged.set(name.tag, place);
    try {
      return { ...(await place.destination.createLink(name, link)), destinationIndex: place.index };
    } catch (error) {
      throw this.#placement.afterError(error, place, name, ENTRY_BYTES);
    }
  }

  async resume(name: TemporaryName, writtenBytes: number, leftBytes: number): Promise<FileWriter> {
    const place = this.#staged.get(name.tag);
    if (place === undefined) throw new FerryError('not-found', 'its temporary is gone');
    const sizeBytes = writtenBytes + leftBytes;
    if (!place.room.fits(leftBytes)) {
      // If another place can take the whole file, it starts again there.
      const mayMove = this.#placement.hasOtherThan(place, name, sizeBytes + ENTRY_BYTES);
      throw mayMove ? new FerryError('not-found', 'its folder has no room') : this.#placement.noRoom(name, leftBytes);
    }
    return this.#guard(place, name, sizeBytes, leftBytes, () => place.destination.resume(name, writtenBytes));
  }

  async takeOver(name: TemporaryName, newTag: string): Promise<boolean> {
    for (const place of this.#places) {
      if (!(await place.destination.takeOver(name, newTag))) continue;
      this.#staged.set(newTag, place);
      return true;
    }
    return false;
  }

  async discard(name: TemporaryName): Promise<void> {
    for (const { destination } of this.#unstage(name)) await destination.discard(name);
  }

  async syncFiles(names: readonly TemporaryName[]): Promise<void> {
    const syncIn = (place: Place): Promise<void> =>
      place.destination.syncFiles(names.filter(({ tag }) => this.#staged.get(tag) === place));
    await Promise.all(this.#places.map(syncIn));
  }

  async publish(name: TemporaryName, signal: AbortSignal, mustBeNew = false): Promise<void> {
    const places = this.#unstage(name);
    this.#placement.forget(name);
    for (const place of places) {
      try {
        return await this.#publishIn(place, name, signal, mustBeNew);
      } catch (error) {
        if (!hasKind(error, 'not-found') || place === places.at(-1)) throw error;
      }
    }
  }

  async syncDirectories(directories: Iterable<RelativePath>): Promise<void> {
    const all = [...directories];
    for (const { destination } of this.#places) {
      const isThere = async (path: RelativePath): Promise<boolean> =>
        this.#places.length === 1 || (await destination.stat(path))?.kind === 'directory';
      const there = await Promise.all(all.map(isThere));
      await destination.syncDirectories(all.filter((_, at) => there[at]));
    }
  }

  /** A name in two places is a move that a crash has cut short. Copying the file again completes it. */
  async identityOf(path: RelativePath): Promise<string | undefined> {
    const [holder, ...others] = await this.#holdersOf(path);
    return others.length === 0 ? holder?.destination.identityOf(path) : undefined;
  }

  close(): void {
    for (const { destination } of this.#places) destination.close();
  }

  async #holdersOf(path: RelativePath, among = this.#places): Promise<Place[]> {
    const holders: Place[] = [];
    for (const place of among) {
      place.room.requireMounted();
      if ((await place.destination.stat(path)) !== undefined) holders.push(place);
    }
    return holders;
  }

  async #placeFor(name: TemporaryName, sizeBytes: number): Promise<Place> {
    const holders = this.#places.length === 1 ? [] : await this.#holdersOf(name.placedAs ?? name.path);
    return this.#placement.choose(name, sizeBytes + ENTRY_BYTES, holders);
  }

  /** The old copy of a file that moves goes only once the new one is durable under its name. */
  async #publishIn(place: Place, name: TemporaryName, signal: AbortSignal, mustBeNew: boolean): Promise<void> {
    const context = { operation: 'write', path: place.prefix.resolve(name.path) };
    const rivals = await this.#holdersOf(
      name.path,
      this.#places.filter((other) => other !== place),
    );
    for (const { destination } of rivals) {
      if ((await destination.stat(name.path))?.kind === 'directory')
        throw new FerryError('conflict', 'a directory there has the same name', context);
      if (mustBeNew) throw new FerryError('name-taken', NAME_TAKEN, context);
    }
    await place.destination.publish(name, signal, mustBeNew);
    if (rivals.length > 0) await place.destination.syncDirectories([parentOf(name.path)]);
    for (const { destination } of rivals) await destination.remove(name.path);
  }

  #unstage({ tag }: TemporaryName): readonly Place[] {
    const place = this.#staged.get(tag);
    this.#staged.delete(tag);
    return place === undefined ? this.#places : [place];
  }

  async #guard(
    place: Place,
    name: TemporaryName,
    sizeBytes: number,
    leftBytes: number,
    open: () => Promise<FileWriter>,
  ): Promise<FileWriter> {
    const { room, index } = place;
    const judging = async <Result>(work: () => Promise<Result>): Promise<Result> => {
      try {
        return await work();
      } catch (error) {
        throw this.#placement.afterError(error, place, name, sizeBytes + ENTRY_BYTES);
      }
    };
    let promisedBytes = 0;
    const promise = (change: number): void => {
      promisedBytes += change;
      room.promise(change);
    };
    promise(leftBytes);
    this.#staged.set(name.tag, place);
    const temporary = await judging(open).catch((error: unknown) => {
      promise(-promisedBytes);
      throw error;
    });
    return {
      write: (data, offsetBytes) =>
        judging(async () => {
          room.spend(data.length);
          await temporary.write(data, offsetBytes);
          promise(-data.length);
        }),
      sync: () => judging(() => temporary.sync()),
      finish: async (mtimeUs, access) => ({
        ...(await judging(() => temporary.finish(mtimeUs, access))),
        destinationIndex: index,
      }),
      readBack: (signal) => temporary.readBack(signal),
      close() {
        promise(-promisedBytes);
        return judging(() => temporary.close());
      },
    };
  }
}
