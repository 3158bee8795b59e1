// The commands that set up a home and run its daemons: init, deploy, start and stop.

import { join } from 'node:path';
import { loadContext, loadValidContext, withLedger } from '../../app/context.ts';
import type { HostResult } from '../../app/fleet/ssh.ts';
import { deployFleet, type MachineReport } from '../../app/lifecycle/deploy.ts';
import { initHome } from '../../app/lifecycle/init.ts';
import { startInBackground, startInForeground, type LocalStart } from '../../app/lifecycle/start.ts';
import { stopRoles } from '../../app/lifecycle/stop.ts';
import { commandLine } from '../../model/command-line.ts';
import { formatAddress } from '../../model/location.ts';
import type { Role } from '../../model/member.ts';
import { formatBytes, formatCount } from '../../model/units.ts';
import { interruption } from '../interruption.ts';
import { consoleInvocation } from '../invocation.ts';
import { combinedExitCode, EXIT, print, printError, type ExitCode } from '../output.ts';
import { poolText } from '../status-text.ts';

export async function init(): Promise<ExitCode> {
  const { folder, writtenCount, keptCount } = initHome(await loadContext(consoleInvocation()));
  const kept = keptCount > 0 ? `, and left ${keptCount} that were there` : '';
  print(
    `wrote ${formatCount(writtenCount, 'example')} into ${folder}${kept}`,
    `Edit one, then: ${commandLine(`check ${join(folder, 'local_job.cfg')}`)}`,
  );
  return EXIT.done;
}

export async function deploy(): Promise<ExitCode> {
  const context = await loadValidContext(consoleInvocation());
  const code = printHostResults(await withLedger(context, (opened) => deployFleet(opened, printMachineReport)));
  if (code === EXIT.done) print(`deploy success! Next: ${commandLine('start')}`);
  return code;
}

export async function start(role: Role | undefined, options: { foreground?: boolean }): Promise<ExitCode> {
  return withLedger(await loadValidContext(consoleInvocation()), async (context) => {
    if (!options.foreground) return printHostResults(await startInBackground(context, role, printLocalStart));
    await startInForeground(context, role, interruption(), printLocalStart);
    return EXIT.done;
  });
}

export async function stop(role: Role | undefined): Promise<ExitCode> {
  let code: ExitCode = EXIT.done;
  const results = await stopRoles(await loadContext(consoleInvocation()), role, (hostResults) => {
    code = printHostResults(hostResults);
  });
  for (const result of results) print(`${result.role} ${result.wasRunning ? 'stopped' : 'was not running'}`);
  return code;
}

function printMachineReport({ nodeVersion, cores, memoryBytes, folders, isLedgerShared, pools }: MachineReport): void {
  print(`machine: Node ${nodeVersion}, ${formatCount(cores, 'core')}, ${formatBytes(memoryBytes)} of memory`);
  for (const { purpose, path, freeBytes } of folders) print(`${purpose}: ${path} (${formatBytes(freeBytes)} free)`);
  if (isLedgerShared) print('ledger: the one at ledgerUrl, which answers');
  print(...pools.map(poolText));
}

function printLocalStart({ daemons, dashboardAddress }: LocalStart): void {
  for (const { role, pid, wasRunning } of daemons)
    print(`${role} ${wasRunning ? 'is already running' : 'started'}, pid ${pid}`);
  if (dashboardAddress !== undefined)
    print(`dashboard: http://${formatAddress(dashboardAddress)}/ (if it does not come up, tracker.log says why)`);
}

function printHostResults(results: readonly HostResult[]): ExitCode {
  const codes = results.map((result) => {
    if ('error' in result) return printError(result.error);
    print(...result.lines.map((line) => `${result.host}: ${line}`));
    return EXIT.done;
  });
  return combinedExitCode(codes);
}
