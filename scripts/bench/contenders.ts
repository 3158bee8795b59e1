import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { HDFS_USER, type Hadoop } from '../lab/hadoop.ts';
import { LOOPBACK } from '../lab/loopback.ts';
import { execute } from '../lab/programs.ts';

const CONSOLE = fileURLToPath(new URL('../../console.sh', import.meta.url));

export interface Source {
  readonly path: string;
  /** Absent for a local folder. */
  readonly cluster: Hadoop | undefined;
}

/** One copy. `scratch` is an empty folder for whatever else the contender writes. */
export interface Heat {
  readonly source: Source;
  readonly destination: string;
  readonly scratch: string;
}

export interface Contender {
  readonly name: string;
  /** Too slow to repeat. */
  readonly isTimedOnce?: boolean;
  before?(heat: Heat): Promise<unknown>;
  /** The part that is timed. When it resolves, the copy is on the disk. */
  copy(heat: Heat): Promise<unknown>;
  after?(heat: Heat): Promise<unknown>;
}

/** A call of the console, with `scratch` for its home. */
export function callFerry(scratch: string, ...words: string[]): Promise<string> {
  return execute('bash', [CONSOLE, ...words], { FERRY_HOME: scratch });
}

/** Writes the file of a job named `bench`, and returns its path. */
export function jobFileOf({ source, destination, scratch }: Heat, ...more: string[]): string {
  const store = source.cluster
    ? ['srcType=hdfs', `srcDomain=${source.cluster.domain}`, `srcAccessKey=${HDFS_USER}`]
    : ['srcType=local'];
  const keys = ['jobName=bench', ...store, `srcPrefix=${source.path}`, `destPrefix=${destination}`, ...more];
  writeFileSync(join(scratch, 'job.cfg'), keys.join('\n'));
  return join(scratch, 'job.cfg');
}

export function ferry(auditMode: string): [warm: Contender, cold: Contender] {
  const call = ({ scratch }: Heat, ...words: string[]): Promise<string> => callFerry(scratch, ...words);
  const jobFile = (heat: Heat): string => jobFileOf(heat, `auditMode=${auditMode}`);
  return [
    {
      name: 'ferry',
      before: (heat) => call(heat, 'start'),
      copy: (heat) => call(heat, 'submit', jobFile(heat)).then(() => call(heat, 'wait', 'bench')),
      after: (heat) => call(heat, 'stop'),
    },
    { name: 'ferry, cold run', copy: (heat) => call(heat, 'run', jobFile(heat)) },
  ];
}

export function rclone(name: string, program: string, flags: readonly string[]): Contender {
  return peer(name, ({ source: { cluster, path }, destination }) => {
    const remote = cluster && `:hdfs,namenode='${LOOPBACK}:${cluster.nameNodes[0]?.rpc}',username=${HDFS_USER}:`;
    return execute(program, ['copy', '--config=', ...flags, (remote ?? '') + path, destination]);
  });
}

export function rsync(): Contender {
  return peer('rsync', ({ source, destination }) =>
    execute('rsync', ['-a', '--inplace', `${source.path}/`, destination]),
  );
}

export function distCp(cluster: Hadoop): Contender {
  const flags = ['-Dmapreduce.framework.name=local', '-Dmapreduce.local.map.tasks.maximum=2', '-m', '2'];
  const copy = ({ source, destination }: Heat): Promise<string> =>
    cluster.tool('tools.DistCp', ...flags, '-direct', '-skipcrccheck', source.path, `file://${destination}`);
  // It writes a checksum file beside each copy.
  const after = ({ destination }: Heat): Promise<string> =>
    execute('find', [destination, '-name', '.*.crc', '-delete']);
  return { ...peer('DistCp', copy), after, isTimedOnce: true };
}

/** No peer makes its copy durable, which ferry does before it says "succeed". */
function peer(name: string, copy: Contender['copy']): Contender {
  return { name, copy: (heat) => copy(heat).then(() => execute('sync', ['-f', heat.destination])) };
}
