// Checks this machine, and installs this build of ferry on the other hosts.

import { availableParallelism, totalmem } from 'node:os';
import { readHosts } from '../../config/hosts.ts';
import { commandLine } from '../../model/command-line.ts';
import { MIB } from '../../model/units.ts';
import type { PoolStatus } from '../../output/status/json-types.ts';
import { statvfs } from '../../system/statvfs.ts';
import type { LedgerContext } from '../context.ts';
import { deployOn } from '../fleet/remote.ts';
import { onOtherHosts, type HostResult } from '../fleet/ssh.ts';
import { poolStatuses } from '../status/pools.ts';

/** This is enough for the ledger and the file log of about three million files. */
const RECOMMENDED_FREE_BYTES = 1024 * MIB;

export interface FolderSpace {
  readonly purpose: 'logs' | 'ledger';
  readonly path: string;
  readonly freeBytes: number;
}

export interface MachineReport {
  readonly nodeVersion: string;
  readonly cores: number;
  readonly memoryBytes: number;
  readonly folders: readonly FolderSpace[];
  readonly isLedgerShared: boolean;
  readonly pools: readonly PoolStatus[];
}

/** Returns the results of the other hosts. `onMachineChecked` is called before ferry is sent to them. */
export async function deployFleet(
  context: LedgerContext,
  onMachineChecked: (report: MachineReport) => void,
): Promise<HostResult[]> {
  const report = await checkMachine(context);
  onMachineChecked(report);
  for (const { path, freeBytes } of report.folders) {
    if (freeBytes < RECOMMENDED_FREE_BYTES) context.warn(`${path} has little room, and jobs wait when it is full`);
  }
  const hosts = await readHosts(context.home);
  if (hosts[0]?.isLocal === false)
    context.warn(
      `the master is ${hosts[0].name}, so the logs are there; ${commandLine('deploy')} sends it an edit of the limits`,
    );
  return onOtherHosts(hosts, async (host) => {
    const output = await deployOn(context, host);
    // The host suggests its own `start` as the next command, but the operator should run the one of this machine.
    return output.replace(/ Next: .*/, '');
  });
}

async function checkMachine({ home, ledger }: LedgerContext): Promise<MachineReport> {
  const folders = [spaceOf('logs', home.logDirectory)];
  if (!ledger.isShared) folders.push(spaceOf('ledger', home.ledgerDirectory));
  return {
    nodeVersion: process.versions.node,
    cores: availableParallelism(),
    memoryBytes: totalmem(),
    folders,
    isLedgerShared: ledger.isShared,
    pools: await poolStatuses(ledger, home.system.settings),
  };
}

function spaceOf(purpose: FolderSpace['purpose'], path: string): FolderSpace {
  return { purpose, path, freeBytes: statvfs(path).freeBytes };
}
