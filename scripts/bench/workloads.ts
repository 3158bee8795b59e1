import { KIB, MIB } from '../../src/model/units.ts';
import type { DataSet } from './data.ts';

export type Variant = 'default' | 'runbook' | 'packed';

export type Peer =
  | 'rclone'
  | 'rsync'
  | 'renaming rsync'
  | 'cp'
  | 's5cmd'
  | 'unchecked ferry'
  | 'ferry without manifest'
  | 'ferry without server';

export interface Workload extends DataSet {
  /** The store on one side of the copy. The other side is a local folder. */
  readonly store: 'local' | 'mount' | 'hdfs' | 's3' | 'sftp';
  readonly isUpload?: boolean;
  /** The copy goes to a second bucket of the same server, and not to a local folder. */
  readonly isBetweenBuckets?: boolean;
  readonly roundTripMs?: number;
  /** The cluster requires Kerberos, and encrypts every connection. */
  readonly hasPrivacy?: boolean;
  /** An existing folder of this machine, which is copied instead of seeded data. */
  readonly tree?: string;
  readonly auditMode?: string;
  /** Extra lines for ferry's job file. */
  readonly keys?: readonly string[];
  /** The settings with which ferry is timed. Each is compared with the others, and with every peer. */
  readonly variants?: readonly Variant[];
  /** The tools to compare ferry with. The default is rclone alone. */
  readonly peers?: readonly Peer[];
  /** The flags with which rclone is quickest on this workload. */
  readonly rcloneFlags?: readonly string[];
}

const NO_CHECK_FLAGS = ['--ignore-checksum', '--no-check-dest', '--inplace'];
const S3_FLAGS = [
  ...NO_CHECK_FLAGS,
  '--s3-no-check-bucket',
  '--s3-no-head',
  '--s3-disable-checksum',
  '--use-server-modtime',
];
const SFTP_FLAGS = [...NO_CHECK_FLAGS, '--sftp-chunk-size=255k'];
const ONE_STREAM = '--multi-thread-streams=0';
const DISTANT_SFTP = { store: 'sftp', roundTripMs: 50 } as const;
const LARGE = { files: 4, fileBytes: 512 * MIB };
const LOCAL_SMALL: Workload = {
  store: 'local',
  files: 200_000,
  fileBytes: 4 * KIB,
  peers: ['rclone', 'rsync', 'renaming rsync'],
  rcloneFlags: [...NO_CHECK_FLAGS, '--transfers=16'],
};
const MOUNT_SMALL: Workload = {
  store: 'mount',
  isUpload: true,
  roundTripMs: 2,
  files: 20_000,
  fileBytes: 4 * KIB,
  filesPerFolder: 100,
  rcloneFlags: [...NO_CHECK_FLAGS, '--transfers=64', '--checkers=64'],
};
const S3_LARGE: Workload = {
  store: 's3',
  ...LARGE,
  peers: ['rclone', 's5cmd'],
  rcloneFlags: [...S3_FLAGS, ONE_STREAM, '--s3-upload-cutoff=1G'],
};
const HDFS_SMALL: Workload = {
  store: 'hdfs',
  files: 20_000,
  fileBytes: 4 * KIB,
  rcloneFlags: [...NO_CHECK_FLAGS, '--transfers=16'],
};
const HDFS_LARGE: Workload = { store: 'hdfs', ...LARGE, rcloneFlags: [...NO_CHECK_FLAGS, '--transfers=4', ONE_STREAM] };

function bothDirections(name: string, workload: Workload): Record<string, Workload> {
  return { [`${name}-down`]: workload, [`${name}-up`]: { ...workload, isUpload: true } };
}

export const WORKLOADS: Readonly<Record<string, Workload>> = {
  'local-small': LOCAL_SMALL,
  'closing-check': { store: 'local', files: 200_000, fileBytes: 4 * KIB, peers: ['unchecked ferry'] },
  manifest: {
    store: 'local',
    files: 200_000,
    fileBytes: 4 * KIB,
    keys: ['manifest=true'],
    peers: ['ferry without manifest'],
  },
  'hdfs-manifest': { ...HDFS_SMALL, keys: ['manifest=true'], peers: ['ferry without manifest', 'rclone'] },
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
    peers: ['rsync'],
  },
  'mount-small': MOUNT_SMALL,
  'hdfs-small': HDFS_SMALL,
  'hdfs-large': HDFS_LARGE,
  'hdfs-privacy-small': { ...HDFS_SMALL, hasPrivacy: true },
  'hdfs-privacy-large': { ...HDFS_LARGE, hasPrivacy: true },
  ...bothDirections('s3-small', { store: 's3', files: 50_000, fileBytes: 4 * KIB, peers: ['s5cmd'] }),
  ...bothDirections('s3-large', S3_LARGE),
  's3-prefixes': {
    store: 's3',
    files: 50_000,
    fileBytes: 4 * KIB,
    filesPerFolder: 2,
    peers: ['rclone', 'unchecked ferry'],
    rcloneFlags: [...S3_FLAGS, '--fast-list', '--transfers=32', '--checkers=32'],
  },
  's3-to-s3-small': {
    store: 's3',
    isBetweenBuckets: true,
    files: 20_000,
    fileBytes: 4 * KIB,
    peers: ['rclone', 'ferry without server'],
    rcloneFlags: [...S3_FLAGS, '--fast-list', '--transfers=32', '--checkers=32'],
  },
  's3-to-s3-large': {
    store: 's3',
    isBetweenBuckets: true,
    ...LARGE,
    peers: ['rclone', 'ferry without server'],
    rcloneFlags: S3_FLAGS,
  },
  ...bothDirections('sftp-small', {
    store: 'sftp',
    files: 20_000,
    fileBytes: 4 * KIB,
    rcloneFlags: [...SFTP_FLAGS, '--transfers=16'],
  }),
  ...bothDirections('sftp-large', { store: 'sftp', ...LARGE, rcloneFlags: [...SFTP_FLAGS, ONE_STREAM] }),
  ...bothDirections('sftp-far-small', {
    ...DISTANT_SFTP,
    files: 2000,
    fileBytes: 4 * KIB,
    rcloneFlags: [...SFTP_FLAGS, '--transfers=64'],
  }),
  ...bothDirections('sftp-far-large', { ...DISTANT_SFTP, ...LARGE, rcloneFlags: SFTP_FLAGS }),
  'local-small-variants': {
    ...LOCAL_SMALL,
    variants: ['default', 'runbook', 'packed'],
    peers: ['rclone', 'renaming rsync'],
  },
  'hdfs-small-variants': { ...HDFS_SMALL, variants: ['default', 'runbook'] },
  'mount-small-packed': { ...MOUNT_SMALL, variants: ['packed'] },
  's3-small-packed': {
    store: 's3',
    isUpload: true,
    files: 20_000,
    fileBytes: 4 * KIB,
    variants: ['packed'],
    peers: ['s5cmd'],
  },
  's3-large-down-rclone': { ...S3_LARGE, peers: ['rclone'] },
};

/**
 * Names that stand for several workloads. A server's small files are deleted when it stops, which slows ext4 down for a
 * while, so a workload of large files comes next.
 */
export const SETS: Readonly<Record<string, readonly string[]>> = {
  targets: [
    'local-small-variants',
    'local-large',
    'hdfs-small-variants',
    'hdfs-large',
    'mount-small-packed',
    'sftp-large-down',
    'sftp-large-up',
    's3-small-packed',
    's3-large-down-rclone',
  ],
};
