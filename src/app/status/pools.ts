import { poolsOf, type SystemSettings } from '../../config/system-file.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { rememberVolumes, withKnownVolumes } from '../../ledger/pool-volumes.ts';
import type { PoolState, Pools } from '../../model/pools.ts';
import { describeVolume } from '../../model/volume.ts';
import type { PoolStatus } from '../../output/status/json-types.ts';
import { runIsolated } from '../isolated/run-isolated.ts';

const HELPER_TIMEOUT_MS = 3000;

/** Also records the volume of each pool that it finds mounted for the first time. */
export async function poolStatuses({ unfencedKeyValues }: Ledger, system: SystemSettings): Promise<PoolStatus[]> {
  const pools = await withKnownVolumes(unfencedKeyValues, poolsOf(system));
  const results = await Promise.all(pools.paths.map(async (path) => ({ path, pool: await readPool(path, pools) })));
  const volumes = results.flatMap(({ path, pool }) =>
    pool?.volume === undefined || pool.state === 'another volume' ? [] : [[path, pool.volume] as const],
  );
  // This write fails when the ledger's disk is full, and an operator needs the status most at that time.
  await rememberVolumes(unfencedKeyValues, Object.fromEntries(volumes)).catch(() => {});
  return results.map(({ path, pool }) => ({
    path,
    state: pool?.state ?? 'not answering',
    freeBytes: pool?.space?.freeBytes ?? null,
    totalBytes: pool?.space?.totalBytes ?? null,
    volume: pool?.volume === undefined ? null : describeVolume(pool.volume),
  }));
}

/** Returns undefined if the pool does not answer. Each pool has its own process, so a hung one hides no other. */
function readPool(path: string, pools: Pools): Promise<PoolState | undefined> {
  const state = runIsolated(path, HELPER_TIMEOUT_MS, (helper) => helper.call('readPoolState', path, pools));
  return state.catch(() => undefined);
}
