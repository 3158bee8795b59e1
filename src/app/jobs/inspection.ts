// What the use cases share that look at a job's stores and write nothing.

import { existsSync } from 'node:fs';
import type { Home } from '../../config/home.ts';
import { settingsForRun } from '../../config/schedule/run-settings.ts';
import { poolsOf } from '../../config/system-file.ts';
import { Ledger } from '../../ledger/ledger.ts';
import { mountPointsInUse } from '../../ledger/mounts-in-use.ts';
import { withKnownVolumes } from '../../ledger/pool-volumes.ts';
import { ledgerPath } from '../../ledger/sqlite/sqlite-engine.ts';
import { FerryError, messageOf } from '../../model/ferry-error.ts';
import { type JobSettings } from '../../model/job.ts';
import type { DryRunRequest } from '../isolated/inspect-destination.ts';

export const WALK_TIMEOUT_MS = 120_000;

/** Date macros are expanded for the present, because those of a later run may name a folder that does not exist yet. */
export function settingsNow(job: JobSettings, isFirst = true): JobSettings {
  return settingsForRun(job, { plannedMs: Date.now(), isFirst, isLast: false });
}

/** What a store says is no mistake of the call, whatever its kind. */
export function refuse(error: unknown): never {
  throw new FerryError('refused', messageOf(error));
}

/** It does not create a ledger, since that would be a write. */
export async function withExistingLedger<Result>(
  home: Home,
  use: (ledger: Ledger | undefined) => Promise<Result>,
): Promise<Result> {
  if (home.ledgerLocation.url === undefined && !existsSync(ledgerPath(home.ledgerDirectory))) return use(undefined);
  const ledger = await Ledger.open(home.ledgerLocation);
  try {
    return await use(ledger);
  } finally {
    await ledger.close();
  }
}

/** Reads what the ledger knows of pools and mounts. */
export async function knownVolumes(home: Home, ledger: Ledger | undefined): Promise<Omit<DryRunRequest, 'settings'>> {
  const pools = poolsOf(home.system.settings);
  if (ledger === undefined) return { pools };
  return {
    pools: await withKnownVolumes(ledger.keyValues, pools),
    mountPointsInUse: await mountPointsInUse(ledger.runs),
  };
}
