// A run's first contact with its stores.

import { existsSync } from 'node:fs';
import { Selector } from '../config/selection/selector.ts';
import { FerryError, hasKind, isStoreWide } from '../model/ferry-error.ts';
import { destinationFoldersOf, keepsModes, destinationsOf, type JobSettings } from '../model/job.ts';
import { isBucket, type LocalLocation, type Location, locationKey } from '../model/location.ts';
import type { Pools } from '../model/pools.ts';
import { ROOT, type RelativePath } from '../model/relative-path.ts';
import type { StoreProfile, StoreProfiles, FolderProfile, PreviousStores } from '../model/store-profile.ts';
import type { Volume } from '../model/volume.ts';
import type { ProbeResult } from './contract.ts';
import { overlap, refuseOverlap } from './fs/local/overlap.ts';
import { probeLocalReadOnly, probeLocalDestination, probeLocalSource, type FolderHistory } from './fs/local/probe.ts';
import { openRemoteDestination, openSource } from './open.ts';
import { FREE_SPACE_REMEDY, FreeSpaceGuard } from './pools/free-space-guard.ts';
import { requirePoolVolume } from './pools/pool-state.ts';

/** All that bears on reaching a run's stores. */
export interface ProbeRequest {
  readonly settings: JobSettings;
  readonly pools: Pools;
  /** For the temporaries that a destination is tried with. */
  readonly probeTag: string;
  /** What this run has reached so far. An `update` may have added a folder since. */
  readonly profiles?: StoreProfiles;
  readonly previousStores?: PreviousStores;
  /** Causes that the operator has accepted with `resume --accept`. */
  readonly accepted?: readonly string[];
  /** The mount points that jobs have found their folders on, each with the name of one such job. */
  readonly mountPointsInUse?: Readonly<Record<string, string>>;
}

export interface ProbedStores {
  readonly profiles: StoreProfiles;
  readonly warnings: readonly string[];
  /** Those that the operator has accepted in place of what earlier runs had. */
  readonly replaced: { readonly source: boolean; readonly destinations: readonly number[] };
  /** Of the pools that hold the destination, by their paths. */
  readonly poolVolumes: Readonly<Record<string, Volume>>;
}

/** The source comes first, so that a mistake in it leaves nothing behind. */
export async function probeStores(order: ProbeRequest, signal: AbortSignal): Promise<ProbedStores> {
  const { settings, profiles } = order;
  const source: ProbeResult = profiles ? { profile: profiles.source, warnings: [] } : await probeSource(order, signal);
  const places: ProbeResult[] = profiles?.destinations.map((profile) => ({ profile, warnings: [] })) ?? [];
  const poolVolumes = checkFolders(order, destinationFoldersOf(settings).slice(places.length));
  if (order.previousStores === undefined && profiles === undefined) requireRoom(order);
  const whileThere = async (name: string): Promise<void> => {
    const twin = destinationFoldersOf(settings)
      .slice(0, places.length)
      .find(({ prefix }) => existsSync(prefix + name));
    if (twin !== undefined) throw overlap(`an overflow folder is ${twin.prefix} under another name`);
    await refuseIfInSource(settings, source.profile, name, signal);
  };
  while (places.length < destinationsOf(settings).length)
    places.push(await probeDestination(order, places.length, whileThere, signal));
  return {
    profiles: { source: source.profile, destinations: places.map(({ profile }) => profile) },
    warnings: [source, ...places].flatMap(({ warnings }) => warnings),
    replaced: {
      source: source.isReplaced === true,
      destinations: places.flatMap((place, at) => (place.isReplaced ? at : [])),
    },
    poolVolumes,
  };
}

export async function probeSource(order: Omit<ProbeRequest, 'probeTag'>, signal: AbortSignal): Promise<ProbeResult> {
  const { settings, previousStores: known } = order;
  const { source } = settings;
  if (source.type === 'local') return probeLocalSource(source, folderHistoryOf(order, source, known?.source));
  if (known?.source.location === locationKey(source)) return { profile: known.source.profile, warnings: [] };
  if (source.type === 'hdfs') return (await import('./fs/hdfs/hdfs-source.ts')).probeHdfs(source, signal);
  if (source.type === 'http') return (await import('./http-list/list-source.ts')).probeList(source, signal);
  const store = await openSource(settings, {});
  try {
    const root = await store.stat(ROOT, signal);
    if (root?.kind !== 'directory') throw new FerryError('not-found', 'the source has no such folder or prefix');
    return { profile: {}, warnings: [] };
  } catch (error) {
    throw withRemedy(error, 'src');
  } finally {
    store.close();
  }
}

/** Throws what can be found wrong with destination folders before anything is written. Returns their pools' volumes. */
export function checkFolders(
  { settings, pools, accepted = [] }: Omit<ProbeRequest, 'probeTag'>,
  folders: readonly LocalLocation[],
): ProbedStores['poolVolumes'] {
  const volumes: Record<string, Volume> = {};
  for (const folder of folders) {
    const room = new FreeSpaceGuard(folder.prefix, pools);
    if (room.pool !== undefined) volumes[room.pool] = requirePoolVolume(room.pool, pools, accepted);
  }
  refuseOverlap(
    settings.source.type === 'local' ? settings.source : undefined,
    destinationFoldersOf(settings),
    walksOf(settings),
  );
  return volumes;
}

/** A job whose only pool is full does not even make its folder there. */
function requireRoom({ settings, pools }: ProbeRequest): void {
  const [folder, ...others] = destinationFoldersOf(settings);
  if (folder === undefined || others.length > 0 || settings.jobType === 'audit') return;
  const room = new FreeSpaceGuard(folder.prefix, pools);
  if (room.pool !== undefined && !room.fits(1))
    throw new FerryError('full', `${room.shortage(1)}; ${FREE_SPACE_REMEDY}`);
}

export function folderHistoryOf(
  { settings, accepted = [], mountPointsInUse = {} }: Omit<ProbeRequest, 'probeTag'>,
  location: Location,
  earlier?: PreviousStores['source'],
): FolderHistory {
  const profile = earlier?.profile as FolderProfile | undefined;
  const expectations = { accepted, mountPointsInUse, walks: walksOf(settings) };
  return { ...expectations, [earlier?.location === locationKey(location) ? 'known' : 'neighbour']: profile };
}

async function probeDestination(
  order: ProbeRequest,
  index: number,
  whileThere: (name: string) => Promise<void>,
  signal: AbortSignal,
): Promise<ProbeResult> {
  const { settings, pools, probeTag, previousStores: known } = order;
  const [place, earlier] = [destinationsOf(settings)[index] as Location, known?.destinations[index]];
  if (place.type === 'local') {
    const history = folderHistoryOf(order, place, earlier);
    if (settings.jobType === 'audit') return probeLocalReadOnly(place, history);
    const isPoolRoot = pools.paths.includes(place.prefix);
    return probeLocalDestination(
      place,
      { tag: probeTag, keepsModes: keepsModes(settings), isPoolRoot, whileThere },
      history,
    );
  }
  // An anchor of ledger format 3 does not say whether a server folds names.
  const isKnown = earlier?.location === locationKey(place) && (isBucket(place) || 'foldsNames' in earlier.profile);
  if (isKnown) return { profile: earlier.profile, warnings: [] };
  const destination = await openRemoteDestination(settings, {});
  try {
    if (settings.jobType === 'import') return await destination.probe(probeTag, signal, whileThere);
    await destination.check(signal);
    return { profile: {}, warnings: [] };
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
  profile: StoreProfile,
  name: string,
  signal: AbortSignal,
): Promise<void> {
  if (isBucket(settings.source) || settings.source.type === 'http') return;
  const source = await openSource(settings, profile);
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
