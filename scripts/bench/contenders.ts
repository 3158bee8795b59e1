import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Hadoop } from '../lab/hadoop.ts';
import { execute, PLAIN_NODE } from '../lab/programs.ts';
import { NO_CLOUD, type Place } from './stages.ts';

const CONSOLE = fileURLToPath(new URL('../../console.sh', import.meta.url));

/** One copy. `scratch` is an empty folder for whatever else the contender writes. */
export interface Heat {
  readonly source: Place;
  readonly destination: Place;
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
  return execute('bash', [CONSOLE, ...words], { ...PLAIN_NODE, FERRY_HOME: scratch });
}

/** By the clock of a shell, since this process stalls while it samples memory. */
export async function secondsOfCall(scratch: string, ...words: string[]): Promise<number> {
  const script = 'from=$EPOCHREALTIME; bash "$0" "$@" >/dev/null && echo $((${EPOCHREALTIME/[.,]} - ${from/[.,]}))';
  return Number(await execute('bash', ['-c', script, CONSOLE, ...words], { ...PLAIN_NODE, FERRY_HOME: scratch })) / 1e6;
}

/** Writes the file of a job named `bench`, and returns its path. */
export function jobFileOf({ source, destination, scratch }: Heat, ...more: string[]): string {
  const linesOf = (side: string, { keys, path }: Place): string[] =>
    Object.entries({ ...keys, Prefix: path }).map(([key, value]) => `${side}${key}=${value}`);
  const keys = ['jobName=bench', ...linesOf('src', source), ...linesOf('dest', destination), ...more];
  writeFileSync(join(scratch, 'job.cfg'), keys.join('\n'));
  return join(scratch, 'job.cfg');
}

export function ferry(keys: readonly string[]): [warm: Contender, cold: Contender] {
  const call = ({ scratch }: Heat, ...words: string[]): Promise<string> => callFerry(scratch, ...words);
  const jobFile = (heat: Heat): string => jobFileOf(heat, ...keys);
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
  return peer(name, ({ source, destination }) =>
    execute(program, ['copy', '--config=', ...flags, source.rclone, destination.rclone], NO_CLOUD),
  );
}

export function s5cmd(program: string): Contender {
  return peer('s5cmd', ({ source, destination }) => {
    const { Domain = '', AccessKey, SecretKey } = { ...source.keys, ...destination.keys };
    const [from, to] = [source, destination].map(({ keys, path }) =>
      keys.Bucket ? `s3://${keys.Bucket}/${path}` : `${path}/`,
    );
    const login = {
      ...NO_CLOUD,
      AWS_ACCESS_KEY_ID: AccessKey,
      AWS_SECRET_ACCESS_KEY: SecretKey,
      AWS_REGION: 'us-east-1',
    };
    return execute(
      program,
      ['--endpoint-url', Domain, '--log', 'error', '--numworkers', '64', 'cp', `${from}*`, `${to}`],
      login,
    );
  });
}

export function rsync(name: string, flags: readonly string[]): Contender {
  return peer(name, ({ source, destination }) =>
    execute('rsync', ['-a', ...flags, `${source.path}/`, destination.path]),
  );
}

export function cp(): Contender {
  return peer('cp', ({ source, destination }) => execute('cp', ['-a', source.path, destination.path]));
}

export function distCp(cluster: Hadoop): Contender {
  const flags = ['-Dmapreduce.framework.name=local', '-Dmapreduce.local.map.tasks.maximum=2', '-m', '2'];
  const copy = ({ source, destination }: Heat): Promise<string> =>
    cluster.tool('tools.DistCp', ...flags, '-direct', '-skipcrccheck', source.path, `file://${destination.path}`);
  // It writes a checksum file beside each copy.
  const after = ({ destination }: Heat): Promise<string> =>
    execute('find', [destination.path, '-name', '.*.crc', '-delete']);
  return { ...peer('DistCp', copy), after, isTimedOnce: true };
}

/** No peer makes its copy durable, which ferry does before it says "succeed". */
function peer(name: string, copy: Contender['copy']): Contender {
  return { name, copy: (heat) => copy(heat).then(() => execute('sync', ['-f', heat.scratch])) };
}
