// From a job's settings to stores. A remote store's code loads only when a job needs it.

import { placesOf, type JobSettings, type SourceLocation } from '../model/job.ts';
import type { Pools } from '../model/pools.ts';
import type { Anchor, Anchors } from '../model/run.ts';
import { LocalDestination } from './local/local-destination.ts';
import { LocalSource } from './local/local-source.ts';
import { reachLocalCopy, reachLocalDestination, reachLocalSource, refuseOverlap } from './local/reach.ts';
import { PooledDestination } from './pools/pooled-destination.ts';
import { Room } from './pools/room.ts';
import type { Destination, Reached, Source } from './store.ts';

export interface Stores {
  readonly source: Source;
  readonly destination: Destination;
}

export interface ReachedStores {
  readonly anchors: Anchors;
  readonly warnings: readonly string[];
}

/** All that it takes to open a run's stores. */
export interface Ends {
  readonly settings: JobSettings;
  readonly anchors: Anchors;
  readonly pools: Pools;
}

/**
 * A run's first contact with whatever `known` lacks. The source comes first, so that a mistake in it leaves nothing
 * behind.
 */
export async function reachStores(
  settings: JobSettings,
  known: Anchors | undefined,
  pools: Pools,
  probeTag: string,
  signal: AbortSignal,
): Promise<ReachedStores> {
  const source = known ? { anchor: known.source, warnings: [] } : await reachSource(settings.source, signal);
  const locations = placesOf(settings).slice(known?.places.length);
  for (const location of locations) {
    const room = new Room(location.prefix, pools);
    room.requireMounted();
    const isOnlyPool = room.pool !== undefined && settings.destOverflowPrefix.length === 0;
    if (isOnlyPool && settings.jobType === 'import' && !room.fits(1)) throw room.shortage(1);
    if (settings.source.type === 'local') refuseOverlap(settings.source, location);
  }
  const places = locations.map((location) =>
    settings.jobType === 'audit' ? reachLocalCopy(location) : reachLocalDestination(location, probeTag),
  );
  return {
    anchors: { source: source.anchor, places: [...(known?.places ?? []), ...places.map(({ anchor }) => anchor)] },
    warnings: [source, ...places].flatMap(({ warnings }) => warnings),
  };
}

export async function reachSource(location: SourceLocation, signal: AbortSignal): Promise<Reached> {
  if (location.type === 'local') return reachLocalSource(location);
  const { reachHdfs } = await import('./hdfs/hdfs-source.ts');
  return reachHdfs(location, signal);
}

export async function openSource(settings: JobSettings, anchor: Anchor): Promise<Source> {
  const { source, symlinks } = settings;
  const avoided = symlinks === 'follow' ? placesOf(settings).map(({ prefix }) => prefix) : undefined;
  if (source.type === 'local') return new LocalSource(source, anchor, avoided);
  const { HdfsSource } = await import('./hdfs/hdfs-source.ts');
  return new HdfsSource(source);
}

export function openDestination({ settings, anchors, pools }: Ends): Destination {
  const locations = placesOf(settings);
  const places = anchors.places.map((anchor, index) => {
    const location = locations[index] ?? settings.destination;
    const destination = new LocalDestination(location, anchor, settings.preserve.includes('mode'));
    return { index, destination, room: new Room(location.prefix, pools) };
  });
  const [first] = places;
  const isPlain = first !== undefined && locations.length === 1 && first.room.pool === undefined;
  return isPlain ? first.destination : new PooledDestination(places);
}

/** Each of the destination's folders, for reading alone. */
export function openCopies({ settings, anchors }: Omit<Ends, 'pools'>): Source[] {
  return placesOf(settings).flatMap((location, index) => {
    const anchor = anchors.places[index];
    return anchor === undefined ? [] : new LocalSource(location, anchor);
  });
}
