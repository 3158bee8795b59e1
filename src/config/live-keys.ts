import { JOB_KEYS } from './keys.ts';
import type { KeyTable } from './key.ts';
import { SIDED_KEYS } from './store-keys.ts';

type JobKeys = typeof JOB_KEYS;
type LiveKey = { [Name in keyof JobKeys]: JobKeys[Name] extends { isLive: true } ? Name : never }[keyof JobKeys];
type LiveField = Exclude<LiveKey, keyof typeof SIDED_KEYS>;

const ROWS = Object.entries(JOB_KEYS as KeyTable);

/** The keys that `update` may change, and that a run in progress obeys at once. */
export const LIVE_KEYS: readonly string[] = ROWS.filter(([, row]) => row.isLive).map(([name]) => name);

/** The keys that `update` may change for the runs that have not begun. */
export const NEXT_RUN_KEYS: readonly string[] = ROWS.filter(([, row]) => row.isLiveFromNextRun).map(([name]) => name);

/** The live keys that are fields of `JobSettings`. The others belong to the source or the destination. */
export const LIVE_FIELDS: readonly LiveField[] = LIVE_KEYS.filter((name): name is LiveField => !(name in SIDED_KEYS));
