// What a run would do, found without writing anything.

import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Entry } from '../model/entry.ts';
import { escapeLine } from '../model/escape.ts';
import { FerryError, hasKind, isStoreWide, messageOf } from '../model/ferry-error.ts';
import { foldersOf, type JobSettings } from '../model/job.ts';
import type { SkipReason } from '../model/outcome.ts';
import { reservedBytes, type Pools } from '../model/pools.ts';
import { Prefix, ROOT, type RelativePath } from '../model/relative-path.ts';
import { inLanes, sharedAbortController } from '../runtime/concurrency.ts';
import { Selector } from '../selection/selector.ts';
import { LocalSource } from '../stores/local/local-source.ts';
import { reachLocalCopy, refuseOverlap } from '../stores/local/reach.ts';
import { fromSystemError } from '../stores/local/system-errors.ts';
import { Room, spaceAt } from '../stores/pools/room.ts';
import type { Held, Source } from '../stores/store.ts';
import { openCopies, openSource, reachSource } from '../stores/stores.ts';
import { apparentPrecisionUs } from '../transfer/comparison.ts';
import { mayKeepCopy, reasonToKeep } from '../transfer/overwrite.ts';

const EXAMPLES = 5;

export interface Survey {
  readonly copied: { files: number; bytes: number };
  readonly skipped: Partial<Record<SkipReason, number>>;
  /** By the first rule that leaves each file out. */
  readonly filtered: Record<string, number>;
  readonly examples: { source: string; destination: string }[];
  /** What would fail, and the first few causes. */
  readonly trouble: { count: number; causes: string[] };
  /** Above the reserve, where there is one. Null for a store that does not say. */
  readonly roomBytes: number | null;
}

export async function survey(settings: JobSettings, pools: Pools, stillAtWork: () => void): Promise<Survey> {
  const { signal } = sharedAbortController();
  const source = await openSource(settings, (await reachSource(settings, signal)).anchor);
  const { copies, roomBytes } =
    settings.destination.type === 'local' ? lookAtFolders(settings, pools) : await lookAtRemote(settings, signal);
  const selector = new Selector(settings, Date.now);
  const found: Survey = {
    copied: { files: 0, bytes: 0 },
    skipped: {},
    filtered: {},
    examples: [],
    trouble: { count: 0, causes: [] },
    roomBytes,
  };
  const noteTrouble = (error: unknown): void => {
    if (isStoreWide(error) || !(error instanceof FerryError)) throw error;
    if (hasKind(error, 'not-found')) return;
    found.trouble.count += 1;
    if (found.trouble.causes.length < EXAMPLES) found.trouble.causes.push(messageOf(error));
  };

  const skipOf = async (entry: Entry): Promise<SkipReason | undefined> => {
    if (entry.kind === 'special' || (entry.kind === 'symlink' && settings.symlinks !== 'preserve')) return entry.kind;
    if (settings.jobType === 'audit' || !mayKeepCopy(settings)) return undefined;
    const held = await Promise.all(copies.map((copy) => copy.stat(entry.path, signal, entry)));
    const copy = held.find((each): each is Held => each !== undefined);
    // A bucket lists an object's upload, and not the time that it keeps for it.
    const original = (copy && (await source.stat(entry.path, signal, entry))) ?? entry;
    return copy && reasonToKeep(settings, original, copy, apparentPrecisionUs(source, copy));
  };
  const count = async (entry: Entry): Promise<void> => {
    const rule = selector.ruleAgainst(entry);
    if (rule !== undefined) return void (found.filtered[rule] = (found.filtered[rule] ?? 0) + 1);
    const skip = await skipOf(entry);
    if (skip !== undefined) return void (found.skipped[skip] = (found.skipped[skip] ?? 0) + 1);
    found.copied.files += 1;
    found.copied.bytes += entry.sizeBytes;
    if (found.examples.length === EXAMPLES) return;
    const nameAt = ({ prefix }: { prefix: string }): string => escapeLine(new Prefix(prefix).resolve(entry.path));
    found.examples.push({ source: nameAt(settings.source), destination: nameAt(settings.destination) });
  };
  // Depth first, so that it holds one page for each level.
  const walk = async (directory: RelativePath): Promise<void> => {
    for await (const { entries } of source.list(directory, undefined, signal)) {
      stillAtWork();
      const lanes = Math.max(1, ...copies.map((copy) => copy.abilities.lanes));
      await inLanes(
        entries.filter(({ kind }) => kind !== 'directory'),
        lanes,
        (entry) => count(entry).catch(noteTrouble),
      );
      for (const entry of entries)
        if (entry.kind === 'directory' && selector.walks(entry)) await walk(entry.path).catch(noteTrouble);
    }
  };
  await walk(ROOT);
  return found;
}

type Look = { copies: Source[] } & Pick<Survey, 'roomBytes'>;

async function lookAtRemote(settings: JobSettings, signal: AbortSignal): Promise<Look> {
  const copies = await openCopies({ settings, anchors: { source: {}, places: [{}] } });
  for (const copy of copies) await copy.stat(ROOT, signal);
  return { copies, roomBytes: null };
}

/** Throws what a run would meet in reaching them. */
function lookAtFolders(settings: JobSettings, pools: Pools): Look {
  const copies: Source[] = [];
  const roomByDevice = new Map<number, number>();
  for (const location of foldersOf(settings)) {
    const room = new Room(location.prefix, pools);
    room.requireMounted();
    if (settings.source.type === 'local') refuseOverlap(settings.source, location);
    let nearest = location.prefix;
    while (!existsSync(nearest)) nearest = dirname(nearest);
    if (nearest === location.prefix || settings.jobType === 'audit')
      copies.push(new LocalSource(location, reachLocalCopy(location).anchor));
    try {
      if (settings.jobType === 'import') accessSync(`${nearest}/.`, constants.W_OK);
    } catch (error) {
      throw fromSystemError(error, 'write to the destination folder', location.prefix);
    }
    const space = spaceAt(nearest);
    const hasReserve = room.pool !== undefined || settings.destOverflowPrefix.length > 0;
    roomByDevice.set(
      statSync(nearest).dev,
      Math.max(0, space.freeBytes - (hasReserve ? reservedBytes(pools.reserve, space) : 0)),
    );
  }
  return { copies, roomBytes: [...roomByDevice.values()].reduce((sum, bytes) => sum + bytes, 0) };
}
