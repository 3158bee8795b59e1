import { poolsOf, type SystemSettings } from '../../config/system-file.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { rememberVolumes, withKnownVolumes } from '../../ledger/pool-volumes.ts';
import type { PoolState, Pools } from '../../model/pools.ts';
import { describeVolume } from '../../model/volume.ts';
import type { PoolStatus } from '../../output/status/shapes.ts';
import { runIsolated } from '../isolated/run-isolated.ts';

const POOL_SILENCE_MS = 3000;

/** It remembers the volume of each pool that it sees mounted for the first time. */
export async function poolStatuses(
  { unfencedKeyValues: notes }: Ledger,
  system: SystemSettings,
): Promise<PoolStatus[]> {
  const pools = await withKnownVolumes(notes, poolsOf(system));
  const looks = await Promise.all(pools.paths.map(async (path) => ({ path, look: await lookAt(path, pools) })));
  const found = looks.flatMap(({ path, look }) =>
    look?.volume === undefined || look.state === 'another volume' ? [] : [[path, look.volume] as const],
  );
  // The status is needed most when the ledger's disk is full.
  await rememberVolumes(notes, Object.fromEntries(found)).catch(() => {});
  return looks.map(({ path, look }) => ({
    path,
    state: look?.state ?? 'not answering',
    freeBytes: look?.space?.freeBytes ?? null,
    totalBytes: look?.space?.totalBytes ?? null,
    volume: look?.volume === undefined ? null : describeVolume(look.volume),
  }));
}

/** Each has a process of its own, so that one that hangs hides no other. Undefined if it does not answer. */
function lookAt(path: string, pools: Pools): Promise<PoolState | undefined> {
  return runIsolated(path, POOL_SILENCE_MS, (errand) => errand.call('readPoolState', path, pools)).catch(
    () => undefined,
  );
}
