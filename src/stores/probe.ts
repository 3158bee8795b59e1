// A run's first contact with its stores.

import { existsSync } from 'node:fs';
import { Selector } from '../config/selection/selector.ts';
import { FerryError, hasKind, isStoreWide } from '../model/ferry-error.ts';
import { foldersOf, keepsModes, placesOf, type JobSettings } from '../model/job.ts';
import { isBucket, type LocalLocation, type Location, locationKey } from '../model/location.ts';
import type { Pools } from '../model/pools.ts';
import { ROOT, type RelativePath } from '../model/relative-path.ts';
import type { Anchor, Anchors, FolderAnchor, KnownStores } from '../model/store-profile.ts';
import type { Volume } from '../model/volume.ts';
import type { Reached } from './contract.ts';
import { overlap, refuseOverlap } from './fs/local/overlap.ts';
import { reachLocalCopy, reachLocalDestination, reachLocalSource, type FolderHistory } from './fs/local/probe.ts';
import { openRemoteDestination, openSource } from './open.ts';
import { MAKE_ROOM, Room } from './pools/free-space-guard.ts';
import { requirePoolVolume } from './pools/pool-state.ts';

/** All that bears on reaching a run's stores. */
export interface ReachOrder {
  readonly settings: JobSettings;
  readonly pools: Pools;
  /** For the temporaries that a destination is tried with. */
  readonly probeTag: string;
  /** What this run has reached so far. An `update` may have added a folder since. */
  readonly anchors?: Anchors;
  readonly known?: KnownStores;
  /** Causes that the operator has accepted with `resume --accept`. */
  readonly accepted?: readonly string[];
  /** The mount points that jobs have found their folders on, each with the name of one such job. */
  readonly mountPointsInUse?: Readonly<Record<string, string>>;
}

export interface ReachedStores {
  readonly anchors: Anchors;
  readonly warnings: readonly string[];
  /** Those that the operator has accepted in place of what earlier runs had. */
  readonly replaced: { readonly source: boolean; readonly places: readonly number[] };
  /** Of the pools that hold the destination, by their paths. */
  readonly poolVolumes: Readonly<Record<string, Volume>>;
}

/** The source comes first, so that a mistake in it leaves nothing behind. */
export async function reachStores(order: ReachOrder, signal: AbortSignal): Promise<ReachedStores> {
  const { settings, anchors } = order;
  const source: Reached = anchors ? { anchor: anchors.source, warnings: [] } : await reachSource(order, signal);
  const places: Reached[] = anchors?.places.map((anchor) => ({ anchor, warnings: [] })) ?? [];
  const poolVolumes = checkFolders(order, foldersOf(settings).slice(places.length));
  if (order.known === undefined && anchors === undefined) requireRoom(order);
  const whileThere = async (name: string): Promise<void> => {
    const twin = foldersOf(settings)
      .slice(0, places.length)
      .find(({ prefix }) => existsSync(prefix + name));
    if (twin !== undefined) throw overlap(`an overflow folder is ${twin.prefix} under another name`);
    await refuseIfInSource(settings, source.anchor, name, signal);
  };
  while (places.length < placesOf(settings).length)
    places.push(await reachPlace(order, places.length, whileThere, signal));
  return {
    anchors: { source: source.anchor, places: places.map(({ anchor }) => anchor) },
    warnings: [source, ...places].flatMap(({ warnings }) => warnings),
    replaced: {
      source: source.isReplaced === true,
      places: places.flatMap((place, at) => (place.isReplaced ? at : [])),
    },
    poolVolumes,
  };
}

export async function reachSource(order: Omit<ReachOrder, 'probeTag'>, signal: AbortSignal): Promise<Reached> {
  const { settings, known } = order;
  const { source } = settings;
  if (source.type === 'local') return reachLocalSource(source, historyOf(order, source, known?.source));
  if (known?.source.location === locationKey(source)) return { anchor: known.source.anchor, warnings: [] };
  if (source.type === 'hdfs') return (await import('./fs/hdfs/hdfs-source.ts')).reachHdfs(source, signal);
  if (source.type === 'http') return (await import('./http-list/list-source.ts')).reachList(source, signal);
  const store = await openSource(settings, {});
  try {
    const root = await store.stat(ROOT, signal);
    if (root?.kind !== 'directory') throw new FerryError('not-found', 'the source has no such folder or prefix');
    return { anchor: {}, warnings: [] };
  } catch (error) {
    throw withRemedy(error, 'src');
  } finally {
    store.close();
  }
}

/** Throws what can be found wrong with destination folders before anything is written. Returns their pools' volumes. */
export function checkFolders(
  { settings, pools, accepted = [] }: Omit<ReachOrder, 'probeTag'>,
  folders: readonly LocalLocation[],
): ReachedStores['poolVolumes'] {
  const volumes: Record<string, Volume> = {};
  for (const folder of folders) {
    const room = new Room(folder.prefix, pools);
    if (room.pool !== undefined) volumes[room.pool] = requirePoolVolume(room.pool, pools, accepted);
  }
  refuseOverlap(settings.source.type === 'local' ? settings.source : undefined, foldersOf(settings), walksOf(settings));
  return volumes;
}

/** A job whose only pool is full does not even make its folder there. */
function requireRoom({ settings, pools }: ReachOrder): void {
  const [folder, ...others] = foldersOf(settings);
  if (folder === undefined || others.length > 0 || settings.jobType === 'audit') return;
  const room = new Room(folder.prefix, pools);
  if (room.pool !== undefined && !room.fits(1)) throw new FerryError('full', `${room.shortage(1)}; ${MAKE_ROOM}`);
}

export function historyOf(
  { settings, accepted = [], mountPointsInUse = {} }: Omit<ReachOrder, 'probeTag'>,
  location: Location,
  earlier?: KnownStores['source'],
): FolderHistory {
  const anchor = earlier?.anchor as FolderAnchor | undefined;
  const expectations = { accepted, mountPointsInUse, walks: walksOf(settings) };
  return { ...expectations, [earlier?.location === locationKey(location) ? 'known' : 'neighbour']: anchor };
}

async function reachPlace(
  order: ReachOrder,
  index: number,
  whileThere: (name: string) => Promise<void>,
  signal: AbortSignal,
): Promise<Reached> {
  const { settings, pools, probeTag, known } = order;
  const [place, earlier] = [placesOf(settings)[index] as Location, known?.places[index]];
  if (place.type === 'local') {
    const history = historyOf(order, place, earlier);
    if (settings.jobType === 'audit') return reachLocalCopy(place, history);
    const isPoolRoot = pools.paths.includes(place.prefix);
    return reachLocalDestination(
      place,
      { tag: probeTag, keepsModes: keepsModes(settings), isPoolRoot, whileThere },
      history,
    );
  }
  // An anchor of ledger format 3 does not say whether a server folds names.
  const isKnown = earlier?.location === locationKey(place) && (isBucket(place) || 'foldsNames' in earlier.anchor);
  if (isKnown) return { anchor: earlier.anchor, warnings: [] };
  const destination = await openRemoteDestination(settings, {});
  try {
    if (settings.jobType === 'import') return await destination.probe(probeTag, signal, whileThere);
    await destination.check(signal);
    return { anchor: {}, warnings: [] };
  } catch (error) {
    // A store that earlier runs have reached is waited for.
    throw earlier?.location === locationKey(place) ? error : withRemedy(error, 'dest');
  } finally {
    destination.close();
  }
}

/** A server may show this machine's own folder, or one of its own under a second address. */
async function refuseIfInSource(
  settings: JobSettings,
  anchor: Anchor,
  name: string,
  signal: AbortSignal,
): Promise<void> {
  if (isBucket(settings.source) || settings.source.type === 'http') return;
  const source = await openSource(settings, anchor);
  try {
    const found = await source.stat(name as RelativePath, signal).catch((error: unknown) => {
      if (isStoreWide(error)) throw error;
    });
    if (found !== undefined) throw overlap('the destination is the source under another name');
  } finally {
    source.close();
  }
}

function walksOf(settings: JobSettings): FolderHistory['walks'] {
  const selector = new Selector(settings, Date.now);
  return (path) => selector.walks({ path, kind: 'directory', sizeBytes: 0, mtimeUs: 0 });
}

function withRemedy(error: unknown, side: 'src' | 'dest'): unknown {
  if (!(error instanceof FerryError) || hasKind(error, 'full', 'usage')) return error;
  const keys = hasKind(error, 'not-found', 'conflict') ? `${side}Prefix` : `the ${side}… keys of the job`;
  return new FerryError(error.kind, `${error.message}; check ${keys}`, { cause: error });
}
