import { hostname } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import type { Pools } from '../model/pools.ts';
import type { KeyValueStore } from './key-value.ts';

/** Adds to the pools the volumes that this machine last found them on. */
export async function withKnownVolumes(keyValues: KeyValueStore, pools: Pools): Promise<Pools> {
  return pools.paths.length === 0 ? pools : { ...pools, volumes: await keyValues.get(`pools of ${hostname()}`) };
}

export async function rememberVolumes(keyValues: KeyValueStore, found: NonNullable<Pools['volumes']>): Promise<void> {
  if (Object.keys(found).length === 0) return;
  const known = await keyValues.get(`pools of ${hostname()}`);
  const volumes = { ...known, ...found };
  if (!isDeepStrictEqual(volumes, known)) await keyValues.set(`pools of ${hostname()}`, volumes);
}
