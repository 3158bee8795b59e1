// The stored form of the table `notes`, which holds single values by name.

import type { FleetPart } from '../../config/system-file.ts';
import type { Limits, RateWindow } from '../../limits/windows.ts';
import type { Pools } from '../../model/pools.ts';
import { listCodec, objectCodec, recordCodec, UNCHANGED_TEXT, type Codec } from './codec.ts';
import { VOLUME_CODEC } from './store-profiles.ts';

/** A log file holds every batch of outcomes up to `sequence` in its first `offsetBytes`, and those bytes are synced. */
export interface LogCursor {
  readonly sequence: number;
  readonly offsetBytes: number;
  /** The file's inode number with the host name, since a tracker on another machine may have the same number. */
  readonly inode: string;
}

/** Each key is the stored name. */
export interface KeyValues {
  'file-log': LogCursor;
  'success-log': LogCursor;
  'fail-log': LogCursor;
  /** The last batch of outcomes that the Simple Log Service has accepted. */
  'sls-sequence': number;
  /** The limits that the worker obeys. After a bad edit they differ from what `sys.properties` says. */
  limits: Limits;
  /** The settings that apply on every machine. */
  fleet: { settings: FleetPart; timeZone: string };
  /** The salt that the encryption key is derived with from `ledgerSecret`. */
  salt: string;
  /** The volume that each pool of one host was last found on. */
  [name: `pools of ${string}`]: NonNullable<Pools['volumes']>;
}

const LOG_CURSOR = objectCodec<LogCursor>({ sequence: 'sequence', offsetBytes: 'offsetBytes', inode: 'inode' });

const RATE_WINDOWS = listCodec(
  objectCodec<RateWindow>({
    name: 'name',
    startSecond: 'startSecond',
    endSecond: 'endSecond',
    bytesPerSecond: 'bytesPerSecond',
  }),
);

const FLEET_SETTINGS = objectCodec<FleetPart>({
  jobNetFlowLimiter: ['jobNetFlowLimiter', RATE_WINDOWS as Codec<RateWindow[]>],
  'workerMaxThroughput(KB/s)': 'workerMaxThroughput(KB/s)',
  poolReserve: ['poolReserve', objectCodec({ bytes: 'bytes', percent: 'percent' })],
  workerTaskThreadNum: 'workerTaskThreadNum',
  workerRecordMd5: 'workerRecordMd5',
  maxRunningJobs: 'maxRunningJobs',
  maxConcurrentTasks: 'maxConcurrentTasks',
  storagePools: 'storagePools',
  uid: 'uid',
  region: 'region',
});

const CODECS: { readonly [Name in Exclude<keyof KeyValues, `pools of ${string}`>]: Codec<KeyValues[Name]> } = {
  'file-log': LOG_CURSOR,
  'success-log': LOG_CURSOR,
  'fail-log': LOG_CURSOR,
  'sls-sequence': { encode: Number, decode: Number },
  limits: objectCodec<Limits>({
    windows: ['windows', RATE_WINDOWS],
    workerBytesPerSecond: 'workerBytesPerSecond',
    workers: 'workers',
  }),
  fleet: objectCodec({ settings: ['settings', FLEET_SETTINGS], timeZone: 'timeZone' }),
  salt: UNCHANGED_TEXT,
};

export function codecOfKey<Name extends keyof KeyValues>(name: Name): Codec<KeyValues[Name]> {
  const codec = name.startsWith('pools of ') ? recordCodec(VOLUME_CODEC) : CODECS[name as keyof typeof CODECS];
  return codec as Codec<unknown> as Codec<KeyValues[Name]>;
}
