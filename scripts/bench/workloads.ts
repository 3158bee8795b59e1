import { KIB, MIB } from '../../src/model/units.ts';
import type { DataSet } from './data.ts';

export interface Workload extends DataSet {
  readonly source: 'local' | 'hdfs';
  /** The quickest of those that were tried; docs/performance.md lists the others. */
  readonly rcloneFlags: readonly string[];
}

const UNCHECKED = ['--ignore-checksum', '--no-check-dest', '--inplace'];

export const WORKLOADS = {
  'local-small': { source: 'local', files: 200_000, fileBytes: 4 * KIB, rcloneFlags: [...UNCHECKED, '--transfers=16'] },
  'hdfs-small': { source: 'hdfs', files: 20_000, fileBytes: 4 * KIB, rcloneFlags: [...UNCHECKED, '--transfers=16'] },
  'hdfs-large': {
    source: 'hdfs',
    files: 4,
    fileBytes: 512 * MIB,
    rcloneFlags: [...UNCHECKED, '--transfers=4', '--multi-thread-streams=0'],
  },
} satisfies Record<string, Workload>;
