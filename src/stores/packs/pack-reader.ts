// Reads the members of packs. It reads only a member's own range until its pack has proved to be in demand, and then all of it.

import { escapeBytes } from '../../model/escape.ts';
import { FerryError } from '../../model/ferry-error.ts';
import { FULL_PACK_BYTES, packAttributesOf } from '../../model/pack.ts';
import type { PackMember } from '../../model/recorded-copy.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import type { Source, SourceFile } from '../contract/source.ts';
import { readRange, servedFromMemory } from '../read-all.ts';
import { readTarEntry, type TarEntry } from './tar.ts';

const MAX_RANGE_READS = 8;
const MAX_TRACKED_PACKS = 4;
/** A pack may be removed or damaged, so what has been read of it is trusted only this long. */
const MAX_AGE_MS = 5000;
const MAX_WHOLE_BYTES = 2 * FULL_PACK_BYTES;

interface TrackedPack {
  readCount: number;
  content?: Promise<Buffer | undefined>;
}

export class PackReader {
  readonly #store: Source;
  /** The pack that was used last comes last. */
  readonly #packs = new Map<RelativePath, TrackedPack>();

  constructor(store: Source) {
    this.#store = store;
  }

  /** Throws `not-found` if the pack is missing, and `corrupt` unless it holds a file of this path at that place. */
  async read(path: RelativePath, [pack, offsetBytes, lengthBytes]: PackMember, signal: AbortSignal): Promise<TarEntry> {
    const whole = await this.#wholeIfInDemand(pack);
    const bytes =
      whole?.subarray(offsetBytes, offsetBytes + lengthBytes) ??
      (await readPackRange(this.#store, pack, { offsetBytes, lengthBytes }, signal));
    const entry = readTarEntry(bytes);
    if (entry?.kind === 'file' && entry.path === path) return entry;
    throw new FerryError('corrupt', `its pack ${escapeBytes(pack)} is damaged or cut short`);
  }

  /** Many readers may wait for a pack, so the signal of none of them aborts it. An error is left to the read of the range. */
  #wholeIfInDemand(pack: RelativePath): Promise<Buffer | undefined> | undefined {
    const tracked = this.#packs.get(pack) ?? { readCount: 0 };
    this.#packs.delete(pack);
    if (this.#packs.size >= MAX_TRACKED_PACKS) this.#packs.delete(this.#packs.keys().next().value as RelativePath);
    this.#packs.set(pack, tracked);
    tracked.readCount += 1;
    const lengthBytes = packAttributesOf(pack)?.sizeBytes ?? Infinity;
    if (tracked.readCount === MAX_RANGE_READS + 1 && lengthBytes <= MAX_WHOLE_BYTES) {
      tracked.content = readPackRange(this.#store, pack, { offsetBytes: 0, lengthBytes }, NEVER_ABORTED)
        .catch(() => undefined)
        .finally(() => setTimeout(() => this.#packs.delete(pack), MAX_AGE_MS).unref());
    }
    return tracked.content;
  }
}

/** Returns fewer bytes if the pack ends sooner. */
export async function readPackRange(
  store: Source,
  path: RelativePath,
  { offsetBytes, lengthBytes }: { offsetBytes: number; lengthBytes: number },
  signal: AbortSignal,
): Promise<Buffer> {
  const sizeBytes = packAttributesOf(path)?.sizeBytes ?? 0;
  const file = await store.open({ path, kind: 'file', sizeBytes, mtimeUs: 0 }, signal);
  try {
    return await readRange(file, offsetBytes, Math.max(0, Math.min(lengthBytes, file.sizeBytes - offsetBytes)), signal);
  } finally {
    await file.close();
  }
}

/** Returns a member as a file that is open. */
export function openMember({ content, sizeBytes, mtimeUs, metadata }: TarEntry, member: PackMember): SourceFile {
  return {
    sizeBytes,
    mtimeUs,
    metadata,
    version: member.join(':'),
    ...servedFromMemory(content),
    close: async () => {},
  };
}
