import { JOB_KEYS } from './keys.ts';
import type { KeyTable } from './key.ts';
import { SIDED_KEYS } from './store-keys.ts';

type JobKeys = typeof JOB_KEYS;
type LiveKey = { [Name in keyof JobKeys]: JobKeys[Name] extends { isLive: true } ? Name : never }[keyof JobKeys];
type LiveField = Exclude<LiveKey, keyof typeof SIDED_KEYS>;

/** The keys that `update` may change in a job that has begun. */
export const LIVE_KEYS: readonly string[] = Object.entries(JOB_KEYS as KeyTable)
  .filter(([, row]) => row.isLive)
  .map(([name]) => name);

/** The live keys that are fields of `JobSettings`. The others belong to the source or the destination. */
export const LIVE_FIELDS: readonly LiveField[] = LIVE_KEYS.filter((name): name is LiveField => !(name in SIDED_KEYS));
