// From a job's locations to stores. A remote store's code loads only when a job needs it.

import type { DestinationLocation, JobSettings, SourceLocation } from '../model/job.ts';
import type { Anchor, Anchors } from '../model/run.ts';
import { LocalDestination } from './local/local-destination.ts';
import { LocalSource } from './local/local-source.ts';
import { reachLocalDestination, reachLocalSource, refuseOverlap } from './local/reach.ts';
import type { Destination, Reached, Source } from './store.ts';

export interface Stores {
  readonly source: Source;
  readonly destination: Destination;
}

export interface ReachedStores {
  readonly anchors: Anchors;
  readonly warnings: readonly string[];
}

/** A run's first contact with both ends. The source comes first, so that a mistake in it leaves nothing behind. */
export async function reachStores(
  settings: JobSettings,
  probeTag: string,
  signal: AbortSignal,
): Promise<ReachedStores> {
  const source = await reachSource(settings.source, signal);
  if (settings.source.type === 'local') refuseOverlap(settings.source, settings.destination);
  const destination = reachLocalDestination(settings.destination, probeTag);
  return {
    anchors: { source: source.anchor, destination: destination.anchor },
    warnings: [...source.warnings, ...destination.warnings],
  };
}

export async function reachSource(location: SourceLocation, signal: AbortSignal): Promise<Reached> {
  if (location.type === 'local') return reachLocalSource(location);
  const { reachHdfs } = await import('./hdfs/hdfs-source.ts');
  return reachHdfs(location, signal);
}

export async function openSource(location: SourceLocation, anchor: Anchor): Promise<Source> {
  if (location.type === 'local') return new LocalSource(location, anchor);
  const { HdfsSource } = await import('./hdfs/hdfs-source.ts');
  return new HdfsSource(location);
}

export function openDestination(location: DestinationLocation, anchor: Anchor): Destination {
  return new LocalDestination(location, anchor);
}
