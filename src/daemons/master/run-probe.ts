// The master's side of a run's first contact with its stores.

import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { poolsOf } from '../../config/system-file.ts';
import { mountPointsInUse } from '../../ledger/mounts-in-use.ts';
import { rememberVolumes, withKnownVolumes } from '../../ledger/pool-volumes.ts';
import type { CatalogueNote } from '../../model/catalogue-update.ts';
import { hasKind, isStoreWide } from '../../model/ferry-error.ts';
import type { Run } from '../../model/run.ts';
import type { Anchors } from '../../model/store-profile.ts';
import { probeTag } from '../../model/task.ts';
import type { Channel } from '../../process/rpc-channel.ts';
import type { Daemon } from '../daemon.ts';
import type { ScannerApi } from './scanner-api.ts';

/** Has the scanner reach the stores, and records what it finds. */
export async function reachRun(daemon: Daemon, run: Run, scanner: Channel<ScannerApi>): Promise<Anchors> {
  const { ledger, system, bell } = daemon;
  const reached = await scanner.call('reach', {
    settings: run.settings,
    pools: await withKnownVolumes(ledger.notes, poolsOf(system.settings)),
    probeTag: probeTag(run.job.id),
    anchors: run.anchors,
    known: run.known,
    accepted: run.accepted,
    mountPointsInUse: await mountPointsInUse(ledger.runs),
  });
  const anchors = ledger.isShared ? forSharing(daemon, run, reached.anchors) : reached.anchors;
  const { source, places } = reached.replaced;
  const notes = (source ? [undefined] : places).map((place): CatalogueNote => ({ kind: 'replaced', place }));
  await rememberVolumes(ledger.notes, reached.poolVolumes);
  await ledger.scans.anchor(run.id, anchors, reached.warnings, notes);
  bell.ring('worker');
  return anchors;
}

/** A store that the job has never reached is a mistake in the job file, and no amount of waiting mends that. */
export function isWorthWaitingFor(error: unknown, { anchors, known, job }: Run): boolean {
  const wasReached = known !== undefined || job.plan.hasScanned;
  return anchors !== undefined || hasKind(error, 'full', 'mount') || (isStoreWide(error) && wasReached);
}

/** The host lets another machine tell whether the folders that it sees are the same. */
function forSharing({ home }: Daemon, { settings }: Run, { source, places }: Anchors): Anchors {
  const host = hostname();
  const needsKey = settings.source.type === 'http' && !source.secretKey;
  const canProtectKey = home.ledgerPlace.secret !== undefined;
  const list = needsKey ? { secretKey: canProtectKey ? randomBytes(32).toString('base64') : null } : {};
  return { source: { host, ...source, ...list }, places: places.map((place) => ({ host, ...place })) };
}
