// What a run would meet at its destination, found without writing anything.

import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { excessBits, formatMode, targetAccessFor } from '../../model/access.ts';
import { destinationFoldersOf, hasModes, keepsModes, type JobSettings } from '../../model/job.ts';
import type { LocalLocation } from '../../model/location.ts';
import { reservedBytes } from '../../model/pools.ts';
import { ROOT } from '../../model/relative-path.ts';
import type { FileStat, Source } from '../../stores/contract.ts';
import { requireExpectedMounts } from '../../stores/fs/local/expected-mounts.ts';
import { LocalSource } from '../../stores/fs/local/local-source.ts';
import { probeLocalReadOnly, wouldOwn } from '../../stores/fs/local/probe.ts';
import { fromSystemError } from '../../stores/fs/local/system-errors.ts';
import { openDestinationReaders } from '../../stores/open.ts';
import { FreeSpaceGuard, spaceAt } from '../../stores/pools/free-space-guard.ts';
import { checkFolders, folderHistoryOf, type ProbeRequest } from '../../stores/probe.ts';

export type DryRunRequest = Pick<ProbeRequest, 'settings' | 'pools' | 'mountPointsInUse'>;

export interface DestinationInspection {
  /** Those of its folders that exist. */
  readonly copies: readonly Source[];
  /** Above the reserve, where there is one. Null for a store that does not say. */
  readonly roomBytes: number | null;
  /** Where copies would be open to more people than their source. */
  readonly warnings: readonly string[];
}

/** Throws what a run would meet in reaching it. `top` is the source's top folder. */
export function inspectDestination(
  order: DryRunRequest,
  top: FileStat | undefined,
  signal: AbortSignal,
): Promise<DestinationInspection> {
  return (order.settings.destination.type === 'local' ? lookAtFolders : lookAtRemote)(order, top, signal);
}

async function lookAtRemote(
  { settings }: DryRunRequest,
  top: FileStat | undefined,
  signal: AbortSignal,
): Promise<DestinationInspection> {
  const { source, destination, jobType, preserve } = settings;
  const copies = await openDestinationReaders({ settings, profiles: { source: {}, destinations: [{}] } });
  const [store] = copies as [Source];
  const held = await store.stat(ROOT, signal);
  const warnings = opennessOf(settings, destination.prefix, top, held);
  if (warnings.length > 0 && (await isEmpty(store, signal))) warnings.pop();
  if (jobType === 'import' && hasModes(source) && !hasModes(destination) && !preserve.includes('none'))
    warnings.push('the destination keeps no modes or owners, so its own access rules say who can read the copies');
  return { copies, roomBytes: null, warnings };
}

async function lookAtFolders(order: DryRunRequest, top: FileStat | undefined): Promise<DestinationInspection> {
  const { settings, pools } = order;
  const copies: Source[] = [];
  const warnings: string[] = [];
  const roomByDevice = new Map<number, number>();
  checkFolders(order, destinationFoldersOf(settings));
  for (const location of destinationFoldersOf(settings)) {
    const { prefix } = location;
    const nearest = requireReachable(order, location);
    if (nearest === prefix || settings.jobType === 'audit') {
      const copy = new LocalSource(location, probeLocalReadOnly(location, folderHistoryOf(order, location)).profile);
      copies.push(copy);
      if (!wouldOwn(prefix, { tag: '', isPoolRoot: pools.paths.includes(prefix) }))
        warnings.push(...opennessOf(settings, prefix, top, await copy.stat(ROOT)));
    }
    const space = spaceAt(nearest);
    const hasReserve = new FreeSpaceGuard(prefix, pools).pool !== undefined || settings.destOverflowPrefix.length > 0;
    const reserved = hasReserve ? reservedBytes(pools.reserve, space) : 0;
    roomByDevice.set(statSync(nearest).dev, Math.max(0, space.freeBytes - reserved));
  }
  return { copies, warnings, roomBytes: [...roomByDevice.values()].reduce((sum, bytes) => sum + bytes, 0) };
}

/** Returns the folder, or the nearest above it that exists. */
function requireReachable(order: DryRunRequest, location: LocalLocation): string {
  requireExpectedMounts('destination', location.prefix, undefined, folderHistoryOf(order, location));
  let nearest = location.prefix;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    if (order.settings.jobType === 'import') accessSync(`${nearest}/.`, constants.W_OK);
  } catch (error) {
    throw fromSystemError(error, 'write to the destination folder', location.prefix);
  }
  return nearest;
}

function opennessOf(
  settings: JobSettings,
  folder: string,
  top: FileStat | undefined,
  held: FileStat | undefined,
): string[] {
  const wanted = targetAccessFor(settings.preserve, top?.access, { isDirectory: true, isFromFolder: true });
  const isGuarded = settings.jobType === 'import' && keepsModes(settings);
  if (!isGuarded || wanted === undefined || held?.access === undefined || excessBits(held.access, wanted) === 0)
    return [];
  const modes = `${formatMode(held.access.mode)} against ${formatMode(wanted.original.mode)}`;
  return [
    `the folder ${folder} is more open than the source's top folder (${modes}), and ferry leaves it so, since it is not ` +
      "the job's alone; narrow its mode, or copy into a new folder below it",
  ];
}

async function isEmpty(store: Source, signal: AbortSignal): Promise<boolean> {
  for await (const { entries } of store.list(ROOT, undefined, signal)) if (entries.length > 0) return false;
  return true;
}
