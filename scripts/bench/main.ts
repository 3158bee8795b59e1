import { mkdtempSync, rmSync, statfsSync } from 'node:fs';
import { availableParallelism, cpus, release, totalmem } from 'node:os';
import { join, resolve } from 'node:path';
import { Argument, Command } from 'commander';
import { integer } from '../../src/config/values.ts';
import { messageOf } from '../../src/model/ferry-error.ts';
import { formatBytes, formatNumber, MIB } from '../../src/model/units.ts';
import { TMPFS } from '../../src/runtime/file-systems.ts';
import { Hadoop } from '../lab/hadoop.ts';
import { execute, installFromConda } from '../lab/programs.ts';
import { measureCatchUp } from './catch-up.ts';
import { measureControl } from './control.ts';
import { distCp, ferry, rclone, rsync } from './contenders.ts';
import { makeData } from './data.ts';
import { measureLimits } from './limits.ts';
import { race, tableOf } from './race.ts';
import { WORKLOADS, type Workload } from './workloads.ts';

type Name = keyof typeof WORKLOADS;

interface Options {
  readonly directory: string;
  readonly runs: number;
  readonly auditMode: string;
  readonly shrink: number;
  readonly distcp: boolean;
}

/** What is measured apart from the races. Each resolves with the lines of its tables. */
const OTHERS: Readonly<Record<string, (directory: string, options: Options) => Promise<string[]>>> = {
  'catch-up': (directory, { runs, shrink }) => measureCatchUp(directory, runs, shrink),
  limits: (directory, { auditMode }) => measureLimits(directory, auditMode),
  control: measureControl,
};
const CHOICES = [...Object.keys(WORKLOADS), ...Object.keys(OTHERS)];

async function measure(name: Name, directory: string, rclonePath: string, options: Options): Promise<string[]> {
  const full: Workload = WORKLOADS[name];
  const isLarge = full.fileBytes > MIB;
  const shrunk = isLarge ? 'fileBytes' : 'files';
  const workload: Workload = { ...full, [shrunk]: Math.ceil(full[shrunk] / options.shrink) };
  const title = `${formatNumber(workload.files)} × ${formatBytes(workload.fileBytes)}, ${workload.source} to local`;
  console.error(title);
  const original = join(directory, name);
  makeData(original, workload, name);

  const cluster = workload.source === 'hdfs' ? await Hadoop.start({ parent: directory }) : undefined;
  try {
    await cluster?.tool('fs.FsShell', '-put', '-d', '-t', '8', original, '/data');
    const others = cluster === undefined ? [rsync()] : options.distcp ? [distCp(cluster)] : [];
    const rclones = [
      rclone('rclone', rclonePath, workload.rcloneFlags),
      rclone('rclone, default flags', rclonePath, []),
    ];
    const contenders = [...ferry(options.auditMode), ...rclones, ...others];
    const source = { cluster, path: cluster === undefined ? original : '/data' };
    const times = await race({ source, original, directory, keepsCopies: !isLarge }, contenders, options.runs);
    return tableOf(title, times, 'rclone');
  } finally {
    await cluster?.stop();
  }
}

async function bench(named: string[], options: Options): Promise<void> {
  if (statfsSync(options.directory).type === TMPFS) {
    throw new Error(`${options.directory} is a tmpfs; give --directory on a disk`);
  }
  const names = named.length > 0 ? named : CHOICES;
  const rclonePath = await installFromConda('rclone');
  const [rcloneVersion] = (await execute(rclonePath, ['version'])).split('\n');
  console.log(`${availableParallelism()} × ${cpus()[0]?.model}, ${formatBytes(totalmem())}, Linux ${release()}`);
  console.log(`Node ${process.versions.node}, ${rcloneVersion}, auditMode=${options.auditMode}`);

  const directory = mkdtempSync(join(resolve(options.directory), 'ferry-bench-'));
  try {
    for (const name of names) {
      const lines = await (OTHERS[name]?.(directory, options) ?? measure(name as Name, directory, rclonePath, options));
      console.log(['', ...lines].join('\n'));
    }
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}

const program = new Command('bash scripts/bench/run')
  .description('Times ferry beside its peers on seeded data, and checks every copy.')
  .addArgument(new Argument('[workload...]', 'all, if none is named').choices(CHOICES))
  .option('--directory <folder>', 'where the data and the copies go; all workloads need 25 GiB', '/var/tmp')
  .option('--runs <count>', 'timed runs of each tool', integer(1), 3)
  .option('--audit-mode <mode>', "ferry's auditMode", 'general')
  .option('--shrink <factor>', 'use this many times less data, to try the benchmark itself', integer(1), 1)
  .option('--no-distcp', 'leave out DistCp, which takes minutes')
  .action(bench);

await program.parseAsync().catch((error: unknown) => program.error(`Error: ${messageOf(error)}`));
