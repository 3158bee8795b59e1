import { hostname } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import type { Pools } from '../model/pools.ts';
import type { KeyValueStore } from './key-value.ts';

/** The pools, with the volumes that this machine last found them on. */
export async function withKnownVolumes(notes: KeyValueStore, pools: Pools): Promise<Pools> {
  return pools.paths.length === 0 ? pools : { ...pools, volumes: await notes.get(`pools of ${hostname()}`) };
}

export async function rememberVolumes(notes: KeyValueStore, found: NonNullable<Pools['volumes']>): Promise<void> {
  if (Object.keys(found).length === 0) return;
  const known = await notes.get(`pools of ${hostname()}`);
  const volumes = { ...known, ...found };
  if (!isDeepStrictEqual(volumes, known)) await notes.set(`pools of ${hostname()}`, volumes);
}
