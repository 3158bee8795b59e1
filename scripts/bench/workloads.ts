import { KIB, MIB } from '../../src/model/units.ts';
import type { DataSet } from './data.ts';

export interface Workload extends DataSet {
  /** The other end is a local folder. */
  readonly store: 'local' | 'hdfs' | 's3' | 'sftp';
  readonly isUpload?: boolean;
  readonly roundTripMs?: number;
  /** The quickest of those that were tried; docs/performance.md lists the others. */
  readonly rcloneFlags: readonly string[];
}

const UNCHECKED = ['--ignore-checksum', '--no-check-dest', '--inplace'];
const S3 = [...UNCHECKED, '--s3-no-check-bucket', '--s3-no-head', '--s3-disable-checksum', '--use-server-modtime'];
const LARGE = { files: 4, fileBytes: 512 * MIB };

function eachWay(name: string, workload: Workload): Record<string, Workload> {
  return { [`${name}-down`]: workload, [`${name}-up`]: { ...workload, isUpload: true } };
}

function sftp(name: string, roundTripMs?: number): Record<string, Workload> {
  const rcloneFlags = [...UNCHECKED, '--sftp-chunk-size=255k'];
  const common = { store: 'sftp', roundTripMs } as const;
  return {
    ...eachWay(`${name}-small`, {
      ...common,
      files: 5000,
      fileBytes: 4 * KIB,
      rcloneFlags: [...rcloneFlags, `--transfers=${roundTripMs ? 64 : 16}`],
    }),
    ...eachWay(`${name}-large`, {
      ...common,
      files: 4,
      fileBytes: 128 * MIB,
      rcloneFlags: [...rcloneFlags, '--multi-thread-cutoff=64M'],
    }),
  };
}

export const WORKLOADS: Readonly<Record<string, Workload>> = {
  'local-small': { store: 'local', files: 200_000, fileBytes: 4 * KIB, rcloneFlags: [...UNCHECKED, '--transfers=16'] },
  'hdfs-small': { store: 'hdfs', files: 20_000, fileBytes: 4 * KIB, rcloneFlags: [...UNCHECKED, '--transfers=16'] },
  'hdfs-large': { store: 'hdfs', ...LARGE, rcloneFlags: [...UNCHECKED, '--transfers=4', '--multi-thread-streams=0'] },
  ...eachWay('s3-small', { store: 's3', files: 50_000, fileBytes: 4 * KIB, rcloneFlags: [...S3, '--transfers=32'] }),
  ...eachWay('s3-large', { store: 's3', ...LARGE, rcloneFlags: [...S3, '--multi-thread-streams=0'] }),
  ...sftp('sftp'),
  ...sftp('sftp-far', 50),
};
