// The tools that the benchmark times: ferry and its peers.

import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Hadoop } from '../lab/hadoop.ts';
import { execute, PLAIN_NODE } from '../lab/programs.ts';
import { NO_CLOUD_METADATA, type StoreFolder } from './testbed.ts';
import { startTmpfsRoot, type TmpfsRoot } from './tmpfs-root.ts';

const CONSOLE = fileURLToPath(new URL('../../console.sh', import.meta.url));
/** A limit of 100 GB/s for the whole day. ferry must account for every byte, but never has to wait. */
const AMPLE_LIMIT = 'jobNetFlowLimiter=worker-level-netflow-policy,000000:235959:100000000000';
/** With `repeatCount=1`, the timed run is the job's last, and so ends with the closing check. */
const RUNBOOK_KEYS = ['auditMode=detailed', 'isIncremental=true', 'repeatCount=1'];

/** The folders of one timed copy. `scratch` is an empty folder for anything else that the tool writes. */
export interface CopySetup {
  readonly source: StoreFolder;
  readonly destination: StoreFolder;
  readonly scratch: string;
}

export interface Tool {
  readonly name: string;
  /** True for a tool that is so slow that it is timed only once, whatever `--runs` says. */
  readonly isTimedOnce?: boolean;
  /** True if the copy holds the files in tars. */
  readonly isPacked?: boolean;
  before?(setup: CopySetup): Promise<unknown>;
  /** Makes the copy, which is on the disk when the promise resolves. Only this method is timed. */
  copy(setup: CopySetup): Promise<unknown>;
  after?(setup: CopySetup): Promise<unknown>;
}

/** Runs a console command with `scratch` as the home. */
export function callFerry(scratch: string, ...args: string[]): Promise<string> {
  return execute('bash', [CONSOLE, ...args], { ...PLAIN_NODE, FERRY_HOME: scratch });
}

/**
 * Returns the seconds that a console command takes. A shell measures the time, because this process blocks while it
 * samples memory.
 */
export async function timeFerryCall(scratch: string, ...args: string[]): Promise<number> {
  const script = 'from=$EPOCHREALTIME; bash "$0" "$@" >/dev/null && echo $((${EPOCHREALTIME/[.,]} - ${from/[.,]}))';
  return Number(await execute('bash', ['-c', script, CONSOLE, ...args], { ...PLAIN_NODE, FERRY_HOME: scratch })) / 1e6;
}

/** Writes the file of a job named `bench`, and returns its path. */
export function writeJobFile({ source, destination, scratch }: CopySetup, ...extraKeys: string[]): string {
  const linesOf = (side: string, { keys, path }: StoreFolder): string[] =>
    Object.entries({ ...keys, Prefix: path }).map(([key, value]) => `${side}${key}=${value}`);
  const keys = ['jobName=bench', ...linesOf('src', source), ...linesOf('dest', destination), ...extraKeys];
  writeFileSync(join(scratch, 'job.cfg'), keys.join('\n'));
  return join(scratch, 'job.cfg');
}

export function ferry(keys: readonly string[]): [warm: Tool, cold: Tool] {
  const call = ({ scratch }: CopySetup, ...args: string[]): Promise<string> => callFerry(scratch, ...args);
  const jobFile = (setup: CopySetup): string => writeJobFile(setup, ...keys);
  return [
    {
      name: 'ferry',
      before: (setup) => call(setup, 'start'),
      copy: (setup) => call(setup, 'submit', jobFile(setup)).then(() => call(setup, 'wait', 'bench')),
      after: (setup) => call(setup, 'stop'),
    },
    { name: 'ferry, cold run', copy: (setup) => call(setup, 'run', jobFile(setup)) },
  ];
}

/** Returns ferry with the settings of docs/runbook.md. The destination must be a local folder, which becomes a pool. */
export function runbookFerry(): Tool {
  let root: TmpfsRoot | undefined;
  const call = ({ scratch }: CopySetup, ...args: string[]): Promise<string> =>
    execute('nsenter', [...root!.nsenterOptions, 'bash', CONSOLE, ...args], { ...PLAIN_NODE, FERRY_HOME: scratch });
  return {
    name: "ferry, runbook's settings",
    before: async (setup) => {
      const { scratch, destination } = setup;
      for (const folder of [join(scratch, 'conf'), destination.path]) mkdirSync(folder);
      writeFileSync(join(scratch, 'conf/sys.properties'), `storagePools=${destination.path}/\n${AMPLE_LIMIT}\n`);
      root = await startTmpfsRoot(scratch);
      await call(setup, 'start');
    },
    copy: (setup) =>
      call(setup, 'submit', writeJobFile(setup, ...RUNBOOK_KEYS)).then(() => call(setup, 'wait', 'bench')),
    after: async (setup) => root && call(setup, 'stop').finally(root.stop),
  };
}

export function rclone(name: string, program: string, flags: readonly string[], command = 'copy'): Tool {
  return peer(name, ({ source, destination }) => {
    const environment = { ...NO_CLOUD_METADATA, ...source.rcloneEnvironment };
    return execute(program, [command, '--config=', ...flags, source.rclone, destination.rclone], environment);
  });
}

export function s5cmd(program: string): Tool {
  return peer('s5cmd', ({ source, destination }) => {
    const { Domain = '', AccessKey, SecretKey } = { ...source.keys, ...destination.keys };
    const [from, to] = [source, destination].map(({ keys, path }) =>
      keys.Bucket ? `s3://${keys.Bucket}/${path}` : `${path}/`,
    );
    const environment = {
      ...NO_CLOUD_METADATA,
      AWS_ACCESS_KEY_ID: AccessKey,
      AWS_SECRET_ACCESS_KEY: SecretKey,
      AWS_REGION: 'us-east-1',
    };
    return execute(
      program,
      ['--endpoint-url', Domain, '--log', 'error', '--numworkers', '64', 'cp', `${from}*`, `${to}`],
      environment,
    );
  });
}

export function rsync(name: string, flags: readonly string[]): Tool {
  return peer(name, ({ source, destination }) =>
    execute('rsync', ['-a', ...flags, `${source.path}/`, destination.path]),
  );
}

export function cp(): Tool {
  return peer('cp', ({ source, destination }) =>
    execute('cp', ['-a', '--reflink=never', source.path, destination.path]),
  );
}

export function distCp(cluster: Hadoop): Tool {
  const flags = ['-Dmapreduce.framework.name=local', '-Dmapreduce.local.map.tasks.maximum=2', '-m', '2'];
  const copy = ({ source, destination }: CopySetup): Promise<string> =>
    cluster.tool('tools.DistCp', ...flags, '-direct', '-skipcrccheck', source.path, `file://${destination.path}`);
  // DistCp writes a checksum file beside each copy, which would make the comparison with the source fail.
  const after = ({ destination }: CopySetup): Promise<string> =>
    execute('find', [destination.path, '-name', '.*.crc', '-delete']);
  return { ...peer('DistCp', copy), after, isTimedOnce: true };
}

/** Follows a peer's copy with `sync`. No peer makes its copy durable, but ferry does before it reports "succeed". */
function peer(name: string, copy: Tool['copy']): Tool {
  return { name, copy: (setup) => copy(setup).then(() => execute('sync', ['-f', setup.scratch])) };
}
