// A run's first contact with its stores.

import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Selector } from '../config/selection/selector.ts';
import { asStoreWide, FerryError, hasKind, isStoreWide } from '../model/ferry-error.ts';
import { hasModes, keepsMetadata, keepsModes } from '../model/job-policy.ts';
import { destinationFoldersOf, destinationsOf, isAudit, sourceFoldersOf, type JobSettings } from '../model/job.ts';
import {
  formatLocationWithEndpoint,
  isBucket,
  locationKey,
  type DestinationLocation,
  type LocalLocation,
  type Location,
} from '../model/location.ts';
import type { Pools } from '../model/pools.ts';
import { ROOT, type RelativePath } from '../model/relative-path.ts';
import type {
  FolderProfile,
  PreviousStore,
  PreviousStores,
  StoreProfile,
  StoreProfiles,
} from '../model/store-profile.ts';
import type { Volume } from '../model/volume.ts';
import type { ProbeResult, Store } from './contract/store.ts';
import { refuseOverlapInHdfs } from './fs/hdfs/overlap.ts';
import { overlapError, refuseOverlap } from './fs/local/overlap.ts';
import { probeLocalDestination, probeLocalReadOnly, probeLocalSource, type FolderHistory } from './fs/local/probe.ts';
import { realFolderOf } from './fs/local/volumes.ts';
import { openFileServer, type KeyPrefix } from './fs/open.ts';
import { FolderOperations } from './fs/operation.ts';
import { probeServerDestination } from './fs/server/probe.ts';
import type { WriteProbeOptions } from './fs/write-probe.ts';
import { CONNECT_TIMEOUT_MS, wasTransient } from './net/errors.ts';
import { openListedSource, openSource, requireReadableCredentials } from './open.ts';
import { localFolderHoldsPacks, refusePacksAbove } from './packs/packs-above.ts';
import { FREE_SPACE_REMEDY, FreeSpaceGuard } from './pools/free-space-guard.ts';
import { requirePoolVolume } from './pools/pool-state.ts';
import { openRemoteToProbe } from './remote-source-probe.ts';

const PAUSES_BETWEEN_TRIES_MS = [500, 2000];

export interface ProbeRequest {
  readonly settings: JobSettings;
  readonly pools: Pools;
  /** The tag of the test files that are written to a destination. */
  readonly probeTag: string;
  /** The profiles that this run has already. An `update` may have added a folder since they were taken. */
  readonly profiles?: StoreProfiles;
  readonly previousStores?: PreviousStores;
  /** The causes of outages that the operator has accepted with `resume --accept`. */
  readonly accepted?: readonly string[];
  /** The mount points that jobs have found their folders on, each with the name of one such job. */
  readonly mountPointsInUse?: Readonly<Record<string, string>>;
}

/** A request for checks that write nothing. */
type ReadOnlyRequest = Omit<ProbeRequest, 'probeTag'>;

export interface ProbedStores {
  readonly profiles: StoreProfiles;
  readonly warnings: readonly string[];
  /** The stores that the operator has accepted in place of those that earlier runs had. */
  readonly replaced: { readonly source: boolean; readonly destinations: readonly number[] };
  /** The volume of each pool that holds a destination folder. The key is the pool's path. */
  readonly poolVolumes: Readonly<Record<string, Volume>>;
}

/** A bucket or a file server that is open in order to be probed. */
interface RemoteProbeTarget extends Pick<Store, 'check' | 'close'> {
  probe(tag: string, signal: AbortSignal): Promise<ProbeResult>;
}

/**
 * A new job fails if its stores cannot be reached, since its keys are probably wrong. So a broken connection gets as many
 * tries here as it would for a file. A server that has let a request time out gets no more.
 */
export async function probeStores(request: ProbeRequest, signal: AbortSignal): Promise<ProbedStores> {
  const startMs = performance.now();
  for (const pauseMs of PAUSES_BETWEEN_TRIES_MS) {
    try {
      return await probeOnce(request, signal);
    } catch (error) {
      if (!wasTransient(error) || performance.now() - startMs > CONNECT_TIMEOUT_MS) throw error;
      await sleep(pauseMs, undefined, { signal });
    }
  }
  return probeOnce(request, signal);
}

/** The source is probed first, so that a mistake in its keys leaves nothing at the destination. */
async function probeOnce(request: ProbeRequest, signal: AbortSignal): Promise<ProbedStores> {
  const { settings, profiles } = request;
  const source = profiles ? resultOf(profiles.source) : await probeSource(request, signal);
  const destinations = profiles?.destinations.map(resultOf) ?? [];
  const poolVolumes = checkFolders(request, destinationFoldersOf(settings).slice(destinations.length));
  // If the test file of one folder shows up in another store of the job, the two are one folder.
  const onTestFile = async (name: RelativePath): Promise<void> => {
    const probedFolders = destinationFoldersOf(settings).slice(0, destinations.length);
    const same = probedFolders.find(({ prefix }) => existsSync(prefix + name));
    if (same !== undefined) throw overlapError(`an overflow folder is ${same.prefix} under another name`);
    await refuseIfInSource(settings, source.profile, name, signal);
  };
  const isFirstContact = request.previousStores === undefined && profiles === undefined;
  const setsTopMode =
    keepsModes(settings) || (isFirstContact && (await hasModesInManifest(settings, source.profile, signal)));
  const writeProbe = isAudit(settings) ? undefined : { tag: request.probeTag, keepsModes: setsTopMode, onTestFile };
  if (writeProbe !== undefined && isFirstContact) requireFreeSpace(request);
  while (destinations.length < destinationsOf(settings).length)
    destinations.push(await probeDestination(request, destinations.length, writeProbe, signal));
  return {
    profiles: { source: source.profile, destinations: destinations.map(({ profile }) => profile) },
    warnings: [source, ...destinations].flatMap(({ warnings }) => warnings),
    replaced: {
      source: source.isReplaced === true,
      destinations: destinations.flatMap(({ isReplaced }, index) => (isReplaced ? index : [])),
    },
    poolVolumes,
  };
}

/** Each run looks for packs above the prefix, since another job may have begun to write there. */
export async function probeSource(request: ReadOnlyRequest, signal: AbortSignal): Promise<ProbeResult> {
  const { settings } = request;
  const { source } = settings;
  if (source.type === 'local') {
    const refusePacks = async (): Promise<void> => {
      for (const { prefix } of sourceFoldersOf(settings))
        await refusePacksAbove(settings, realFolderOf(prefix), localFolderHoldsPacks);
    };
    const result = await probeSourceFolders(request).catch(async (error: unknown) => {
      // The path of a packed file names nothing on the disk.
      if (hasKind(error, 'not-found')) await refusePacks();
      throw error;
    });
    await refusePacks();
    return result;
  }
  const previous = request.previousStores?.source;
  const known = previous?.location === locationKey(source) ? resultOf(previous.profile) : undefined;
  if (source.type === 'http') return known ?? (await import('./http-list/list-source.ts')).probeList(source, signal);
  if (known === undefined && !mayNestFolders(settings)) await refuseOverlapInHdfs(source, settings.destination, signal);
  const result =
    known ??
    (source.type === 'hdfs' ? await (await import('./fs/hdfs/probe.ts')).probeHdfs(source, signal) : undefined);
  const remote = await openRemoteToProbe(source, settings, signal);
  try {
    // A refused login must not be taken for a login that may not look above its prefix.
    if (known !== undefined) await remote.check();
    const isMissing = result === undefined && !(await remote.hasPrefix());
    await remote.refusePacksAbove();
    if (isMissing) throw new FerryError('not-found', 'there is no such folder or prefix');
    return result ?? resultOf({});
  } catch (error) {
    if (known === undefined) throw namingStore(error, 'src', source);
    // A source that has worked before is waited for.
    throw hasKind(error, 'usage') ? error : asStoreWide(error);
  } finally {
    remote.close();
  }
}

/** Checks destination folders as far as that needs no write. Returns the volumes of the pools that hold them. */
export function checkFolders(
  { settings, pools, accepted = [] }: ReadOnlyRequest,
  folders: readonly LocalLocation[],
): ProbedStores['poolVolumes'] {
  const volumes: Record<string, Volume> = {};
  for (const folder of folders) {
    const { pool } = new FreeSpaceGuard(folder.prefix, pools);
    if (pool !== undefined) volumes[pool] = requirePoolVolume(pool, pools, accepted);
  }
  const sources = mayNestFolders(settings) ? [] : sourceFoldersOf(settings);
  refuseOverlap(sources, destinationFoldersOf(settings), directoryFilterOf(settings));
  return volumes;
}

/** One file may be copied into a folder below or above its own. The test file shows if both are one, but an audit writes none. */
function mayNestFolders(settings: JobSettings): boolean {
  return settings.filters.srcFile !== undefined && !isAudit(settings);
}

export function folderHistoryOf(
  { settings, accepted = [], mountPointsInUse = {} }: ReadOnlyRequest,
  location: Location,
  previous?: PreviousStore,
): FolderHistory {
  const profile = previous?.profile as FolderProfile | undefined;
  const expectations = { accepted, mountPointsInUse, walks: directoryFilterOf(settings) };
  const isSameFolder = previous?.location === locationKey(location);
  return isSameFolder ? { ...expectations, previous: profile } : { ...expectations, previousOfOtherFolder: profile };
}

async function probeSourceFolders(request: ReadOnlyRequest): Promise<ProbeResult> {
  const previous = request.previousStores?.source;
  const [first, ...others] = sourceFoldersOf(request.settings).map((folder, index) => {
    const profile = index === 0 ? previous?.profile : previous?.profile.overflow?.[index - 1];
    // The stored location is that of the first folder. If that is the same, so are the others.
    const history = folderHistoryOf(request, request.settings.source, previous && profile && { ...previous, profile });
    return probeLocalSource(folder, history);
  }) as [ProbeResult, ...ProbeResult[]];
  if (others.length === 0) return first;
  const overflow = others.map(({ profile }) => profile);
  return {
    ...first,
    profile: { ...first.profile, overflow },
    isReplaced: [first, ...others].some(({ isReplaced }) => isReplaced),
  };
}

/** Whether a source without modes has a manifest at its top, from which the destination's top folder will get one. */
async function hasModesInManifest(settings: JobSettings, profile: StoreProfile, signal: AbortSignal): Promise<boolean> {
  if (isAudit(settings) || !keepsMetadata(settings) || !hasModes(settings.destination)) return false;
  const { source, manifests } = await openListedSource(settings, profile, { indexPath: '', onFound: () => {} });
  try {
    return (await manifests?.topOf(ROOT, signal))?.metadata !== undefined;
  } finally {
    source.close();
  }
}

/** A job whose only pool is full does not even make its folder there. */
function requireFreeSpace({ settings, pools }: ProbeRequest): void {
  const [folder, ...others] = destinationFoldersOf(settings);
  if (folder === undefined || others.length > 0) return;
  const freeSpace = new FreeSpaceGuard(folder.prefix, pools);
  if (freeSpace.pool !== undefined && !freeSpace.fits(1))
    throw new FerryError('full', `${freeSpace.describeShortage(1)}; ${FREE_SPACE_REMEDY}`);
}

/** Without `writeProbe`, the destination is only read. */
async function probeDestination(
  request: ProbeRequest,
  index: number,
  writeProbe: WriteProbeOptions | undefined,
  signal: AbortSignal,
): Promise<ProbeResult> {
  const location = destinationsOf(request.settings)[index] as DestinationLocation;
  const previous = request.previousStores?.destinations[index];
  if (location.type === 'local') {
    const history = folderHistoryOf(request, location, previous);
    if (writeProbe === undefined) return probeLocalReadOnly(location, history);
    const isPoolRoot = request.pools.paths.includes(location.prefix);
    const result = await probeLocalDestination(location, { ...writeProbe, isPoolRoot }, signal, history);
    // A manifest must stay current even if its folder is taken out of `storagePools`.
    const isInPool =
      (history.previous && previous?.profile.isInPool) ||
      new FreeSpaceGuard(location.prefix, request.pools).pool !== undefined;
    return { ...result, profile: { ...result.profile, isInPool } };
  }
  const isSameStore = previous?.location === locationKey(location);
  // A profile from ledger format 3 does not say whether a server folds names, so the server is probed again.
  if (isSameStore && (isBucket(location) || 'foldsNames' in previous.profile)) return resultOf(previous.profile);
  const target = await openForProbe(location, request.settings, writeProbe);
  try {
    if (writeProbe !== undefined) return await target.probe(writeProbe.tag, signal);
    await target.check(signal);
    return resultOf({});
  } catch (error) {
    // The keys of a store that earlier runs have used are right, so the job waits for that store.
    throw isSameStore ? error : namingStore(error, 'dest', location);
  } finally {
    target.close();
  }
}

async function openForProbe(
  location: Exclude<DestinationLocation, LocalLocation>,
  settings: JobSettings,
  writeProbe: WriteProbeOptions | undefined,
): Promise<RemoteProbeTarget> {
  requireReadableCredentials(location);
  if (isBucket(location)) return (await import('./object/open.ts')).openBucketDestination(location, settings, {});
  const fileSystem = await openFileServer(location, 'dest');
  return {
    probe: (tag, signal) => probeServerDestination(fileSystem, location.prefix, { ...writeProbe, tag }, signal),
    check: (signal) => fileSystem.check(new FolderOperations(location.prefix).on('reach', ROOT), signal),
    close: () => fileSystem.close(),
  };
}

/** A server may show a folder of this machine, or one of its own folders under a second address. */
async function refuseIfInSource(
  settings: JobSettings,
  profile: StoreProfile,
  testFile: RelativePath,
  signal: AbortSignal,
): Promise<void> {
  if (isBucket(settings.source) || settings.source.type === 'http') return;
  const source = await openSource(settings, profile);
  try {
    const status = await source.stat(testFile, signal).catch((error: unknown) => {
      if (isStoreWide(error)) throw error;
    });
    if (status !== undefined) throw overlapError('the destination is the source under another name');
  } finally {
    source.close();
  }
}

function resultOf(profile: StoreProfile): ProbeResult {
  return { profile, warnings: [] };
}

function directoryFilterOf(settings: JobSettings): FolderHistory['walks'] {
  const selector = new Selector(settings, Date.now);
  return (path) => selector.shouldList({ path, kind: 'directory', sizeBytes: 0, mtimeUs: 0 });
}

/** A store's own errors name a path at most. At a job's first contact, any of its keys may be the wrong one. */
export function namingStore(error: unknown, side: KeyPrefix, location: Location): unknown {
  if (!(error instanceof FerryError) || hasKind(error, 'full', 'usage')) return error;
  const store = `the ${side === 'src' ? 'source' : 'destination'} ${formatLocationWithEndpoint(location)}`;
  return new FerryError(error.kind, `${store}: ${error.message}`, { cause: error });
}
