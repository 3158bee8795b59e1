// Shows a shard the packed copies of its entries as if they were files, so that the actions need not know about packs. The scan
// has put each one's place into its entry. A loose file of the same name goes first.

import { hasKind } from '../../model/ferry-error.ts';
import { keepsPackTimes } from '../../model/job-policy.ts';
import { identityOfMember, isUnalteredPack } from '../../model/pack.ts';
import type { PackMember } from '../../model/recorded-copy.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import type { Destination } from '../../stores/contract/destination.ts';
import type { Source } from '../../stores/contract/source.ts';
import type { FileStat } from '../../stores/contract/store.ts';
import { withMethods } from '../../stores/middleware/intercept.ts';
import { openMember, PackReader } from '../../stores/packs/pack-reader.ts';
import type { TarEntry } from '../../stores/packs/tar.ts';
import { cachedUntilFailure, type Cached } from '../../util/memoize.ts';
import type { ShardContext } from '../context.ts';
import type { LooseFiles } from './loose-files.ts';

/** `loose` is present in a job that writes packs. */
export function withPackedCopies(context: ShardContext, loose: LooseFiles | undefined): ShardContext {
  const members = new Map<RelativePath, PackMember>();
  for (const { path, details } of context.entries)
    if (details?.recordedCopy?.member !== undefined) members.set(path, details.recordedCopy.member);
  if (members.size === 0 && loose === undefined) return context;
  const view = new PackedView(context, members, loose);
  const readers = cachedUntilFailure(async () =>
    (await context.destinationReaders()).map((reader) => view.wrapReader(reader)),
  );
  return { ...context, destination: view.wrapDestination(), destinationReaders: readers };
}

class PackedView {
  readonly #context: ShardContext;
  readonly #members: ReadonlyMap<RelativePath, PackMember>;
  readonly #loose: LooseFiles | undefined;
  readonly #packReaders = new Map<Source, PackReader>();
  readonly #packs = new Map<RelativePath, Cached<FileStat | undefined>>();

  constructor(context: ShardContext, members: ReadonlyMap<RelativePath, PackMember>, loose: LooseFiles | undefined) {
    this.#context = context;
    this.#members = members;
    this.#loose = loose;
  }

  wrapDestination(): Destination {
    const { destination } = this.#context;
    const { statAll } = destination;
    const stat: Destination['stat'] = async (path, signal) =>
      (await this.#unlessPacked(path, () => destination.stat(path, signal))) ?? this.#statMember(path, signal);
    const view = {
      ...destination,
      stat,
      statAll:
        statAll &&
        (async (path: RelativePath, signal: AbortSignal) => {
          const files = await statAll(path, signal);
          const member = files.length === 0 ? await this.#statMember(path, signal) : undefined;
          return member === undefined ? files : [member];
        }),
    };
    if (view.kind !== 'staged') return view;
    const { setFileMode } = view;
    return {
      ...view,
      // A member needs no narrowing, since its pack is private.
      setFileMode:
        setFileMode &&
        (async (path, mode, signal) => {
          if ((await destination.stat(path, signal)) !== undefined) await setFileMode(path, mode, signal);
        }),
    };
  }

  wrapReader(reader: Source): Source {
    return withMethods(reader, {
      stat: async (path, signal, listed) => {
        const file = await this.#unlessPacked(path, () => reader.stat(path, signal, listed));
        const entry = file === undefined ? await this.#read(reader, path, signal) : undefined;
        return entry === undefined ? file : statusOfMember(entry);
      },
      open: async (listed, signal) => {
        const member = this.#members.get(listed.path);
        const isPacked =
          member !== undefined &&
          !(await this.#unlessPacked(listed.path, () => reader.stat(listed.path, signal, listed)));
        const entry = isPacked ? await this.#read(reader, listed.path, signal) : undefined;
        return entry === undefined ? reader.open(listed, signal) : openMember(entry, member as PackMember);
      },
    });
  }

  /** Spares the lookup of a name that a listing has shown to be free. */
  async #unlessPacked(path: RelativePath, lookUp: () => Promise<FileStat | undefined>): Promise<FileStat | undefined> {
    return (await this.#loose?.mayPack(path)) ? undefined : lookUp();
  }

  /** A pack that someone has altered holds no copy. Its members are copied again, and it goes to the trash as a whole. */
  async #statMember(path: RelativePath, signal: AbortSignal): Promise<FileStat | undefined> {
    const member = this.#members.get(path);
    const pack = member && (await this.#statPack(member[0]));
    if (member === undefined || pack === undefined) return undefined;
    const { settings, profiles, destinationReaders } = this.#context;
    const { destinationIndex = 0, changedUs } = pack;
    if (!isUnalteredPack(member[0], pack, keepsPackTimes(settings, profiles.destinations[destinationIndex])))
      return undefined;
    const entry = await this.#read((await destinationReaders())[destinationIndex] as Source, path, signal);
    return (
      entry && {
        ...statusOfMember(entry),
        identity: identityOfMember(pack.identity, member),
        changedUs,
        destinationIndex,
      }
    );
  }

  #statPack(path: RelativePath): Promise<FileStat | undefined> {
    const { destination, signal } = this.#context;
    const stat = this.#packs.get(path) ?? cachedUntilFailure(() => destination.stat(path, signal));
    this.#packs.set(path, stat);
    return stat();
  }

  /** Returns undefined if the path has no member, or this folder has none that can be read. */
  async #read(reader: Source, path: RelativePath, signal: AbortSignal): Promise<TarEntry | undefined> {
    const member = this.#members.get(path);
    if (member === undefined) return undefined;
    const packs = this.#packReaders.get(reader) ?? new PackReader(reader);
    this.#packReaders.set(reader, packs);
    try {
      return await packs.read(path, member, signal);
    } catch (error) {
      if (!hasKind(error, 'not-found', 'corrupt', 'archived')) throw error;
      return undefined;
    }
  }
}

function statusOfMember({ kind, sizeBytes, mtimeUs, metadata }: TarEntry): FileStat {
  return { kind, sizeBytes, mtimeUs, metadata };
}
