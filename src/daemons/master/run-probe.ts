// The master's side of a run's first contact with its stores.

import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { poolsOf } from '../../config/system-file.ts';
import { mountPointsInUse } from '../../ledger/mounts-in-use.ts';
import { rememberVolumes, withKnownVolumes } from '../../ledger/pool-volumes.ts';
import type { CatalogueUpdate } from '../../model/catalogue-update.ts';
import { hasKind, isStoreWide } from '../../model/ferry-error.ts';
import type { Run } from '../../model/run.ts';
import type { StoreProfiles } from '../../model/store-profile.ts';
import { probeTag } from '../../model/task.ts';
import type { RpcChannel } from '../../process/rpc-channel.ts';
import type { Daemon } from '../daemon.ts';
import type { ScannerApi } from './scanner-api.ts';

/** Has the scanner reach the stores, and records what it finds. */
export async function probeRun(daemon: Daemon, run: Run, scanner: RpcChannel<ScannerApi>): Promise<StoreProfiles> {
  const { ledger, system, wakeup } = daemon;
  const reached = await scanner.call('probe', {
    settings: run.settings,
    pools: await withKnownVolumes(ledger.keyValues, poolsOf(system.settings)),
    probeTag: probeTag(run.job.id),
    profiles: run.profiles,
    previousStores: run.previousStores,
    accepted: run.accepted,
    mountPointsInUse: await mountPointsInUse(ledger.runs),
  });
  const profiles = ledger.isShared ? forSharing(daemon, run, reached.profiles) : reached.profiles;
  const { source, destinations: places } = reached.replaced;
  const notes = (source ? [undefined] : places).map((place): CatalogueUpdate => ({
    kind: 'replaced',
    destinationIndex: place,
  }));
  await rememberVolumes(ledger.keyValues, reached.poolVolumes);
  await ledger.scans.saveProfiles(run.id, profiles, reached.warnings, notes);
  wakeup.notify('worker');
  return profiles;
}

/** A store that the job has never reached is a mistake in the job file, and no amount of waiting mends that. */
export function isWorthWaitingFor(error: unknown, { profiles, previousStores: known, job }: Run): boolean {
  const wasReached = known !== undefined || job.scheduleState.hasScanned;
  return profiles !== undefined || hasKind(error, 'full', 'mount') || (isStoreWide(error) && wasReached);
}

/** The host lets another machine tell whether the folders that it sees are the same. */
function forSharing(
  { home }: Daemon,
  { settings }: Run,
  { source, destinations: places }: StoreProfiles,
): StoreProfiles {
  const host = hostname();
  const needsKey = settings.source.type === 'http' && !source.secretKey;
  const canProtectKey = home.ledgerLocation.secret !== undefined;
  const list = needsKey ? { secretKey: canProtectKey ? randomBytes(32).toString('base64') : null } : {};
  return { source: { host, ...source, ...list }, destinations: places.map((place) => ({ host, ...place })) };
}
