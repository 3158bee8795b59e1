import { KIB, MIB } from '../../src/model/units.ts';
import type { DataSet } from './data.ts';

export type Peer = 'rclone' | 'rsync' | 'renaming rsync' | 'cp' | 's5cmd';

export interface Workload extends DataSet {
  /** The other end is a local folder. */
  readonly store: 'local' | 'mount' | 'hdfs' | 's3' | 'sftp';
  readonly isUpload?: boolean;
  readonly roundTripMs?: number;
  /** A folder of this machine to copy, in place of seeded data. */
  readonly tree?: string;
  readonly auditMode?: string;
  /** Further lines of ferry's job file. */
  readonly keys?: readonly string[];
  /** rclone alone, unless they are named. */
  readonly peers?: readonly Peer[];
  /** The flags with which rclone is quickest on this workload. */
  readonly rcloneFlags?: readonly string[];
}

const UNCHECKED = ['--ignore-checksum', '--no-check-dest', '--inplace'];
const S3 = [...UNCHECKED, '--s3-no-check-bucket', '--s3-no-head', '--s3-disable-checksum', '--use-server-modtime'];
const SFTP = [...UNCHECKED, '--sftp-chunk-size=255k'];
const ONE_STREAM = '--multi-thread-streams=0';
const FAR = { store: 'sftp', roundTripMs: 50 } as const;
const LARGE = { files: 4, fileBytes: 512 * MIB };

function eachWay(name: string, workload: Workload): Record<string, Workload> {
  return { [`${name}-down`]: workload, [`${name}-up`]: { ...workload, isUpload: true } };
}

export const WORKLOADS: Readonly<Record<string, Workload>> = {
  'local-small': {
    store: 'local',
    files: 200_000,
    fileBytes: 4 * KIB,
    peers: ['rclone', 'rsync', 'renaming rsync'],
    rcloneFlags: [...UNCHECKED, '--transfers=16'],
  },
  'local-large': { store: 'local', ...LARGE, auditMode: 'simple', peers: ['cp'] },
  'local-large-detailed': {
    store: 'local',
    ...LARGE,
    auditMode: 'detailed',
    rcloneFlags: ['--no-check-dest', '--inplace', ONE_STREAM],
  },
  'local-mixed': {
    store: 'local',
    files: 0,
    fileBytes: 0,
    tree: '/usr',
    keys: ['symlinks=preserve', 'preserve=mode,owner'],
    peers: ['rsync'],
  },
  'mount-small': {
    store: 'mount',
    isUpload: true,
    roundTripMs: 2,
    files: 20_000,
    fileBytes: 4 * KIB,
    filesPerFolder: 100,
    rcloneFlags: [...UNCHECKED, '--transfers=64', '--checkers=64'],
  },
  'hdfs-small': { store: 'hdfs', files: 20_000, fileBytes: 4 * KIB, rcloneFlags: [...UNCHECKED, '--transfers=16'] },
  'hdfs-large': { store: 'hdfs', ...LARGE, rcloneFlags: [...UNCHECKED, '--transfers=4', ONE_STREAM] },
  ...eachWay('s3-small', { store: 's3', files: 50_000, fileBytes: 4 * KIB, peers: ['s5cmd'] }),
  ...eachWay('s3-large', {
    store: 's3',
    ...LARGE,
    peers: ['rclone', 's5cmd'],
    rcloneFlags: [...S3, ONE_STREAM, '--s3-upload-cutoff=1G'],
  }),
  ...eachWay('sftp-small', {
    store: 'sftp',
    files: 20_000,
    fileBytes: 4 * KIB,
    rcloneFlags: [...SFTP, '--transfers=16'],
  }),
  ...eachWay('sftp-large', { store: 'sftp', ...LARGE, rcloneFlags: [...SFTP, ONE_STREAM] }),
  ...eachWay('sftp-far-small', { ...FAR, files: 2000, fileBytes: 4 * KIB, rcloneFlags: [...SFTP, '--transfers=64'] }),
  ...eachWay('sftp-far-large', { ...FAR, ...LARGE, rcloneFlags: SFTP }),
};
