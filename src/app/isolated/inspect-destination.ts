// What a run would meet at its destination, found without writing anything.

import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { excessBits, formatMode, wantedAccess } from '../../model/access.ts';
import { foldersOf, hasModes, keepsModes, type JobSettings } from '../../model/job.ts';
import type { LocalLocation } from '../../model/location.ts';
import { reservedBytes } from '../../model/pools.ts';
import { ROOT } from '../../model/relative-path.ts';
import type { Held, Source } from '../../stores/contract.ts';
import { requireExpectedMounts } from '../../stores/fs/local/expected-mounts.ts';
import { LocalSource } from '../../stores/fs/local/local-source.ts';
import { reachLocalCopy, wouldOwn } from '../../stores/fs/local/probe.ts';
import { fromSystemError } from '../../stores/fs/local/system-errors.ts';
import { openCopies } from '../../stores/open.ts';
import { Room, spaceAt } from '../../stores/pools/free-space-guard.ts';
import { checkFolders, historyOf, type ReachOrder } from '../../stores/probe.ts';

export type SurveyOrder = Pick<ReachOrder, 'settings' | 'pools' | 'mountPointsInUse'>;

export interface DestinationLook {
  /** Those of its folders that exist. */
  readonly copies: readonly Source[];
  /** Above the reserve, where there is one. Null for a store that does not say. */
  readonly roomBytes: number | null;
  /** Where copies would be open to more people than their source. */
  readonly warnings: readonly string[];
}

/** Throws what a run would meet in reaching it. `top` is the source's top folder. */
export function lookAtDestination(
  order: SurveyOrder,
  top: Held | undefined,
  signal: AbortSignal,
): Promise<DestinationLook> {
  return (order.settings.destination.type === 'local' ? lookAtFolders : lookAtRemote)(order, top, signal);
}

async function lookAtRemote(
  { settings }: SurveyOrder,
  top: Held | undefined,
  signal: AbortSignal,
): Promise<DestinationLook> {
  const { source, destination, jobType, preserve } = settings;
  const copies = await openCopies({ settings, anchors: { source: {}, places: [{}] } });
  const [store] = copies as [Source];
  const held = await store.stat(ROOT, signal);
  const warnings = opennessOf(settings, destination.prefix, top, held);
  if (warnings.length > 0 && (await isEmpty(store, signal))) warnings.pop();
  if (jobType === 'import' && hasModes(source) && !hasModes(destination) && !preserve.includes('none'))
    warnings.push('the destination keeps no modes or owners, so its own access rules say who can read the copies');
  return { copies, roomBytes: null, warnings };
}

async function lookAtFolders(order: SurveyOrder, top: Held | undefined): Promise<DestinationLook> {
  const { settings, pools } = order;
  const copies: Source[] = [];
  const warnings: string[] = [];
  const roomByDevice = new Map<number, number>();
  checkFolders(order, foldersOf(settings));
  for (const location of foldersOf(settings)) {
    const { prefix } = location;
    const nearest = requireReachable(order, location);
    if (nearest === prefix || settings.jobType === 'audit') {
      const copy = new LocalSource(location, reachLocalCopy(location, historyOf(order, location)).anchor);
      copies.push(copy);
      if (!wouldOwn(prefix, { tag: '', isPoolRoot: pools.paths.includes(prefix) }))
        warnings.push(...opennessOf(settings, prefix, top, await copy.stat(ROOT)));
    }
    const space = spaceAt(nearest);
    const hasReserve = new Room(prefix, pools).pool !== undefined || settings.destOverflowPrefix.length > 0;
    const reserved = hasReserve ? reservedBytes(pools.reserve, space) : 0;
    roomByDevice.set(statSync(nearest).dev, Math.max(0, space.freeBytes - reserved));
  }
  return { copies, warnings, roomBytes: [...roomByDevice.values()].reduce((sum, bytes) => sum + bytes, 0) };
}

/** Returns the folder, or the nearest above it that exists. */
function requireReachable(order: SurveyOrder, location: LocalLocation): string {
  requireExpectedMounts('destination', location.prefix, undefined, historyOf(order, location));
  let nearest = location.prefix;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    if (order.settings.jobType === 'import') accessSync(`${nearest}/.`, constants.W_OK);
  } catch (error) {
    throw fromSystemError(error, 'write to the destination folder', location.prefix);
  }
  return nearest;
}

function opennessOf(settings: JobSettings, folder: string, top: Held | undefined, held: Held | undefined): string[] {
  const wanted = wantedAccess(settings.preserve, top?.access, { isDirectory: true, isFromFolder: true });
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
