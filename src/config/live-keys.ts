import type { JobSettings } from '../model/job.ts';
import { JOB_KEYS } from './keys.ts';

export const LIVE_FIELDS = [
  ...['priority', 'maxBandwidth', 'maxFilesPerSecond', 'concurrentTasks', 'destOverflowPrefix', 'preserve', 'symlinks'],
  ...['schedule', 'maxRuns', 'startAt', 'runWindow', 'timeZone', 'incrementalModeInterval', 'repeatCount'],
] as const satisfies readonly (keyof JobSettings)[];

const LOGINS = Object.keys(JOB_KEYS).filter((key) =>
  /(AccessKey|SecretKey|SessionToken|CredentialsFile|Profile|KeyFile|HostKey|CaFile|MaxConnections)$/.test(key),
);
export const LIVE_KEYS: readonly string[] = [...LIVE_FIELDS, ...LOGINS];
