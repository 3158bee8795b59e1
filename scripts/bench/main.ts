import { mkdtempSync, rmSync, statfsSync } from 'node:fs';
import { availableParallelism, cpus, release, totalmem } from 'node:os';
import { join, resolve } from 'node:path';
import { Argument, Command } from 'commander';
import { integer } from '../../src/config/values.ts';
import { messageOf } from '../../src/model/ferry-error.ts';
import { formatBytes, formatNumber, MIB } from '../../src/model/units.ts';
import { TMPFS } from '../../src/system/file-system-types.ts';
import { execute, installFromConda } from '../lab/programs.ts';
import { measureCatchUp } from './catch-up.ts';
import { cp, distCp, ferry, rclone, rsync, s5cmd, type Tool } from './tools.ts';
import { measureControl } from './control.ts';
import { measureCutOver } from './cut-over.ts';
import { makeData } from './data.ts';
import { measureFleet } from './fleet.ts';
import { measureFollow } from './follow.ts';
import { measureHdfsCatchUp } from './hdfs-catch-up.ts';
import { measureLimits } from './limits.ts';
import { measureListing } from './listing.ts';
import { timeTools, timingTable } from './timing.ts';
import { measureScale } from './scale.ts';
import { measureSoak } from './soak.ts';
import { startTestbed, type Testbed } from './testbed.ts';
import { WORKLOADS, type Peer, type Workload } from './workloads.ts';

interface Options {
  readonly directory: string;
  readonly runs: number;
  readonly auditMode: string;
  readonly shrink: number;
  readonly others: boolean;
}

/** The measurements that are not in `WORKLOADS`. Each resolves with the lines of its Markdown tables. */
const MEASUREMENTS: Readonly<Record<string, (directory: string, options: Options) => Promise<string[]>>> = {
  'catch-up': (directory, { runs, shrink }) => measureCatchUp(directory, runs, shrink),
  'hdfs-catch-up': (directory, { runs, shrink }) => measureHdfsCatchUp(directory, runs, Math.ceil(1e5 / shrink)),
  'hdfs-catch-up-million': (directory, { runs, shrink }) =>
    measureHdfsCatchUp(directory, runs, Math.ceil(1e6 / shrink)),
  's3-listing': (directory, { runs, shrink }) => measureListing(directory, runs, shrink),
  follow: (directory, { shrink }) => measureFollow(directory, shrink),
  'cut-over': (directory, { shrink }) => measureCutOver(directory, shrink),
  'scale-flat': (directory, { shrink }) => measureScale(directory, 'flat', shrink),
  'scale-deep': (directory, { shrink }) => measureScale(directory, 'deep', shrink),
  limits: (directory, { auditMode }) => measureLimits(directory, auditMode),
  control: measureControl,
  fleet: (directory, { shrink }) => measureFleet(directory, shrink),
  soak: (directory, { shrink }) => measureSoak(directory, shrink),
};
const CHOICES = [...Object.keys(WORKLOADS), ...Object.keys(MEASUREMENTS)];

async function toolsFor(
  { auditMode, keys = [], peers = ['rclone'], rcloneFlags = [] }: Workload,
  { cluster }: Testbed,
  options: Options,
): Promise<Tool[]> {
  const program = await installFromConda('rclone');
  const jobKeys = [`auditMode=${auditMode ?? options.auditMode}`, ...keys];
  const [warm, cold] = ferry(jobKeys);
  const all: Record<Peer, Tool> = {
    rclone: rclone('rclone', program, rcloneFlags),
    s5cmd: s5cmd(await installFromConda('s5cmd')),
    rsync: rsync('rsync', ['--inplace']),
    'renaming rsync': rsync('rsync, with temporaries', []),
    cp: cp(),
    'unchecked ferry': { ...ferry([...jobKeys, 'closingCheck=false'])[0], name: 'ferry, closingCheck=false' },
    'ferry without server': { ...ferry([...jobKeys, 'serverSideCopy=false'])[0], name: 'ferry, serverSideCopy=false' },
    'ferry without manifest': {
      ...ferry(jobKeys.filter((key) => key !== 'manifest=true'))[0],
      name: 'ferry, no manifest',
    },
  };
  const others = [cold, rclone('rclone, default flags', program, []), ...(cluster ? [distCp(cluster)] : [])];
  return [warm, ...peers.map((peer) => all[peer]), ...(options.others && peers.includes('rclone') ? others : [])];
}

async function measure(name: string, directory: string, options: Options): Promise<string[]> {
  const full = WORKLOADS[name]!;
  const isLarge = full.fileBytes > MIB;
  const shrunkField = isLarge ? 'fileBytes' : 'files';
  const workload: Workload = { ...full, [shrunkField]: Math.ceil(full[shrunkField] / options.shrink) };
  const { isUpload, roundTripMs, tree } = workload;
  const store = workload.hasPrivacy ? `${workload.store} under privacy` : workload.store;
  const route = `${isUpload ? `local to ${store}` : `${store} to ${workload.isBetweenBuckets ? 'a second bucket' : 'local'}`}${roundTripMs ? `, ${roundTripMs} ms away` : ''}`;
  const files = tree ? (await execute('find', [tree, '-type', 'f', '-printf', '.'])).length : workload.files;
  const title = `${formatNumber(files)} ${tree ? `files in ${tree}` : `× ${formatBytes(workload.fileBytes)}`}, ${route}`;
  console.error(title);
  const original = tree ?? join(directory, name);
  if (!tree) makeData(original, workload, name);

  const testbed = await startTestbed(workload, original, directory);
  try {
    const tools = await toolsFor(workload, testbed, options);
    const times = await timeTools({ testbed, directory, keepsCopies: !isLarge }, tools, options.runs);
    return timingTable(title, times, files);
  } finally {
    await testbed.stop();
    if (isLarge && !tree) rmSync(original, { recursive: true });
  }
}

async function bench(requested: string[], options: Options): Promise<void> {
  if (statfsSync(options.directory).type === TMPFS) {
    throw new Error(`${options.directory} is a tmpfs; give --directory on a disk`);
  }
  const names = requested.length > 0 ? requested : CHOICES;
  const rclonePath = await installFromConda('rclone');
  const [rcloneVersion] = (await execute(rclonePath, ['version'])).split('\n');
  console.log(`${availableParallelism()} × ${cpus()[0]?.model}, ${formatBytes(totalmem())}, Linux ${release()}`);
  console.log(`Node ${process.versions.node}, ${rcloneVersion}, auditMode=${options.auditMode}`);

  const directory = mkdtempSync(join(resolve(options.directory), 'ferry-bench-'));
  try {
    for (const name of names) {
      const lines = await (MEASUREMENTS[name]?.(directory, options) ?? measure(name, directory, options));
      console.log(['', ...lines].join('\n'));
    }
  } finally {
    // For millions of files, `rm` is many times faster than Node's `rmSync`.
    await execute('rm', ['-rf', directory]);
  }
}

const program = new Command('bash scripts/bench/run')
  .description('Times ferry beside its peers on seeded data, and checks every copy.')
  .addArgument(new Argument('[workload...]', 'all, if none is named').choices(CHOICES))
  .option('--directory <folder>', 'where the data and the copies go; all workloads need 60 GiB', '/var/tmp')
  .option('--runs <count>', 'timed runs of each tool', integer(1), 3)
  .option('--audit-mode <mode>', "ferry's auditMode", 'general')
  .option('--shrink <factor>', 'use this many times less data, to try the benchmark itself', integer(1), 1)
  .option('--others', "also time ferry's cold `run`, rclone on its default flags, and DistCp")
  .action(bench);

await program.parseAsync().catch((error: unknown) => program.error(`Error: ${messageOf(error)}`));
