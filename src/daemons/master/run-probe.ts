// The master's part of a run's probe.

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

/** Asks the scanner to probe the stores, and records their profiles in the ledger. */
export async function probeRun(daemon: Daemon, run: Run, scanner: RpcChannel<ScannerApi>): Promise<StoreProfiles> {
  const { ledger, system, wakeup } = daemon;
  const probed = await scanner.call('probe', {
    settings: run.settings,
    pools: await withKnownVolumes(ledger.keyValues, poolsOf(system.settings)),
    probeTag: probeTag(run.job.id),
    profiles: run.profiles,
    previousStores: run.previousStores,
    accepted: run.accepted,
    mountPointsInUse: await mountPointsInUse(ledger.runs),
  });
  const profiles = ledger.isShared ? withFleetFields(daemon, run, probed.profiles) : probed.profiles;
  // An update without a destination index says that the source was replaced.
  const replacedIndexes = probed.replaced.source ? [undefined] : probed.replaced.destinations;
  const updates = replacedIndexes.map((destinationIndex): CatalogueUpdate => ({ kind: 'replaced', destinationIndex }));
  await rememberVolumes(ledger.keyValues, probed.poolVolumes);
  await ledger.scans.saveProfiles(run.id, profiles, probed.warnings, updates);
  wakeup.notify('worker');
  return profiles;
}

/**
 * Whether the run should wait and retry after this error, instead of failing. If the job has never reached a store, the
 * job file is probably wrong, and waiting does not help.
 */
export function shouldRetry(error: unknown, { profiles, previousStores, job }: Run): boolean {
  const wasProbedBefore = previousStores !== undefined || job.scheduleState.hasScanned;
  return profiles !== undefined || hasKind(error, 'full', 'mount') || (isStoreWide(error) && wasProbedBefore);
}

/**
 * Adds the fields that only a shared ledger needs. The host lets another machine check that it sees the same folders.
 * The key encrypts the URLs of an HTTP list.
 */
function withFleetFields({ home }: Daemon, { settings }: Run, { source, destinations }: StoreProfiles): StoreProfiles {
  const host = hostname();
  const needsKey = settings.source.type === 'http' && !source.secretKey;
  const canProtectKey = home.ledgerLocation.secret !== undefined;
  const secretKey = needsKey && canProtectKey ? randomBytes(32).toString('base64') : null;
  return {
    source: { host, ...source, ...(needsKey && { secretKey }) },
    destinations: destinations.map((profile) => ({ host, ...profile })),
  };
}
