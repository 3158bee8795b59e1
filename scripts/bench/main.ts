import { existsSync, mkdtempSync, statfsSync } from 'node:fs';
import { availableParallelism, cpus, release, totalmem } from 'node:os';
import { join, resolve } from 'node:path';
import { Argument, Command } from 'commander';
import { integer } from '../../src/config/values.ts';
import { messageOf } from '../../src/model/ferry-error.ts';
import { formatBytes, formatNumber, MIB } from '../../src/model/units.ts';
import { TMPFS } from '../../src/system/file-system-types.ts';
import { execute, installFromConda } from '../lab/programs.ts';
import { measureCatchUp } from './catch-up.ts';
import { cp, distCp, ferry, rclone, rsync, runbookFerry, s5cmd, type Tool } from './tools.ts';
import { measureControl } from './control.ts';
import { measureCutOver } from './cut-over.ts';
import { makeData, type DataSet } from './data.ts';
import { measureFleet } from './fleet.ts';
import { measureFollow } from './follow.ts';
import { measureHdfsCatchUp } from './hdfs-catch-up.ts';
import { measureLimits } from './limits.ts';
import { measureListing } from './listing.ts';
import { measureSeconds, timeTools, timingTable } from './timing.ts';
import { measureScale } from './scale.ts';
import { measureSoak } from './soak.ts';
import { startTestbed, type Testbed } from './testbed.ts';
import { SETS, WORKLOADS, type Peer, type Variant, type Workload } from './workloads.ts';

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
  'scale-flat': (directory, { shrink }) => measureScale(directory, 'flat', { shrink, hasCrash: true }),
  'scale-deep': (directory, { shrink }) => measureScale(directory, 'deep', { shrink, hasCrash: true }),
  'scale-flat-copy': (directory, { shrink }) => measureScale(directory, 'flat', { shrink, hasCrash: false }),
  'scale-deep-copy': (directory, { shrink }) => measureScale(directory, 'deep', { shrink, hasCrash: false }),
  limits: (directory, { auditMode }) => measureLimits(directory, auditMode),
  control: measureControl,
  fleet: (directory, { shrink }) => measureFleet(directory, shrink),
  soak: (directory, { shrink }) => measureSoak(directory, shrink),
};
const CHOICES = [...Object.keys(WORKLOADS), ...Object.keys(MEASUREMENTS)];

async function toolsFor(
  { auditMode, keys = [], variants = ['default'], peers = ['rclone'], rcloneFlags = [] }: Workload,
  { cluster }: Testbed,
  options: Options,
): Promise<{ variants: Tool[]; peers: Tool[] }> {
  const program = await installFromConda('rclone');
  const jobKeys = [`auditMode=${auditMode ?? options.auditMode}`, ...keys];
  const [warm, cold] = ferry(jobKeys);
  const allVariants: Record<Variant, Tool> = {
    default: warm,
    runbook: runbookFerry(),
    packed: { ...ferry([...jobKeys, 'pack=tar'])[0], name: 'ferry, pack=tar', isPacked: true },
  };
  const allPeers: Record<Peer, Tool> = {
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
  return {
    variants: variants.map((variant) => allVariants[variant]),
    peers: [...peers.map((peer) => allPeers[peer]), ...(options.others && peers.includes('rclone') ? others : [])],
  };
}

/** Returns the folder with a data set. Workloads that need the same data share it, so only the first makes it. */
function sharedData(directory: string, data: DataSet): string {
  const name = ['data', data.files, data.fileBytes, data.filesPerFolder].filter((part) => part !== undefined).join('-');
  const folder = join(directory, name);
  if (!existsSync(folder)) makeData(folder, data, name);
  return folder;
}

/** Removes the copies' folders with several processes at once, since one `rm` would use one core and wait for the disk. */
async function removeAll(directory: string): Promise<void> {
  const script = 'find "$0" -mindepth 3 -maxdepth 3 -type d -print0 | xargs -0 -P 8 -n 16 rm -rf; rm -rf "$0"';
  await execute('sh', ['-c', script, directory]);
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
  const original = tree ?? sharedData(directory, workload);

  const testbed = await startTestbed(workload, original, directory);
  try {
    const { variants, peers } = await toolsFor(workload, testbed, options);
    const times = await timeTools(
      { testbed, original, directory, keepsCopies: !isLarge },
      [...variants, ...peers],
      options.runs,
    );
    return timingTable(title, times, files, variants.length);
  } finally {
    await testbed.stop();
  }
}

async function bench(requested: string[], options: Options): Promise<void> {
  if (statfsSync(options.directory).type === TMPFS) {
    throw new Error(`${options.directory} is a tmpfs; give --directory on a disk`);
  }
  const names = requested.length > 0 ? requested.flatMap((name) => SETS[name] ?? name) : CHOICES;
  const rclonePath = await installFromConda('rclone');
  const [rcloneVersion] = (await execute(rclonePath, ['version'])).split('\n');
  console.log(`${availableParallelism()} × ${cpus()[0]?.model}, ${formatBytes(totalmem())}, Linux ${release()}`);
  console.log(`Node ${process.versions.node}, ${rcloneVersion}, auditMode=${options.auditMode}`);

  const directory = mkdtempSync(join(resolve(options.directory), 'ferry-bench-'));
  try {
    for (const name of names) {
      const seconds = await measureSeconds(async () => {
        const lines = await (MEASUREMENTS[name]?.(directory, options) ?? measure(name, directory, options));
        console.log(['', ...lines].join('\n'));
      });
      console.error(`${name} took ${seconds.toFixed(0)} s, with its setup and checks`);
    }
  } finally {
    await removeAll(directory);
  }
}

const program = new Command('bash scripts/bench/run')
  .description('Times ferry beside its peers on seeded data, and checks every copy.')
  .addArgument(
    new Argument('[workload...]', 'workloads or sets of them; all, if none is named').choices([
      ...Object.keys(SETS),
      ...CHOICES,
    ]),
  )
  .option('--directory <folder>', 'where the data and the copies go; all workloads need 60 GiB', '/var/tmp')
  .option('--runs <count>', 'timed runs of each tool', integer(1), 3)
  .option('--audit-mode <mode>', "ferry's auditMode", 'general')
  .option('--shrink <factor>', 'use this many times less data, to try the benchmark itself', integer(1), 1)
  .option('--others', "also time ferry's cold `run`, rclone on its default flags, and DistCp")
  .action(bench);

await program.parseAsync().catch((error: unknown) => program.error(`Error: ${messageOf(error)}`));
