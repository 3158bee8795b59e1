import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readHosts, type Host } from '../../config/hosts.ts';
import { dashboardAddressOf } from '../../config/system-file.ts';
import { Processes } from '../../ledger/sqlite/processes.ts';
import { commandLine } from '../../model/command-line.ts';
import { FerryError } from '../../model/ferry-error.ts';
import type { Address } from '../../model/location.ts';
import { ROLES, type Role } from '../../model/member.ts';
import type { LedgerContext } from '../context.ts';
import { startOn } from '../fleet/remote.ts';
import { onOtherHosts, type HostResult } from '../fleet/ssh.ts';
import { hasExited, startDaemons, stopDaemons, type StartedDaemon } from './daemon-processes.ts';

/** What was started on this machine. */
export interface LocalStart {
  readonly daemons: readonly { readonly role: Role; readonly pid: number; readonly wasRunning: boolean }[];
  /** Where the tracker will serve the dashboard, if it is among the daemons and has an address. */
  readonly dashboardAddress: Address | undefined;
}

/** Starts one role on this machine, or without `role` the daemons of every host. Returns the other hosts' results. */
export async function startInBackground(
  context: LedgerContext,
  role: Role | undefined,
  onLocalStart: (start: LocalStart) => void,
): Promise<HostResult[]> {
  const hosts = role === undefined ? await readHosts(context.home) : [];
  const roles = role === undefined ? localRolesAmong(hosts) : [role];
  const processes = Processes.open(context.home.ledgerDirectory);
  const started = await startDaemons(context, processes, roles, { lifetime: 'permanent', isForeground: false });
  onLocalStart(localStartOf(context, started));
  return onOtherHosts(hosts, (host) => startOn(context, host));
}

/**
 * Starts daemons on this machine, and returns when the signal has stopped them. If one daemon ends, the others are
 * stopped too, so that a service manager notices and starts them all again.
 */
export async function startInForeground(
  context: LedgerContext,
  role: Role | undefined,
  signal: AbortSignal,
  onLocalStart: (start: LocalStart) => void,
): Promise<void> {
  const interrupted = once(signal, 'abort');
  const roles = role === undefined ? ROLES : [role];
  const processes = Processes.open(context.home.ledgerDirectory);
  const started = await startDaemons(context, processes, roles, { lifetime: 'permanent', isForeground: true });
  onLocalStart(localStartOf(context, started));

  const children = started.flatMap(({ child }) => child ?? []);
  if (children.length === 0)
    throw new FerryError('refused', `the daemons are running already; stop them first with ${commandLine('stop')}`);
  await Promise.race([interrupted, ...children.map(waitForExit)]);
  const ownDaemons = processes.living().filter((record) => children.some((child) => child.pid === record.pid));
  await stopDaemons(context, processes, ownDaemons);
  await Promise.all(children.map(waitForExit));
  const failed = started.find(({ child }) => child !== undefined && child.exitCode !== 0);
  if (failed !== undefined) throw new FerryError('refused', `the ${failed.role} ended unexpectedly`);
}

/** The first host runs all the roles, and every other host runs a worker. */
function localRolesAmong(hosts: readonly Host[]): readonly Role[] {
  if (hosts.length === 0 || hosts[0]?.isLocal) return ROLES;
  return hosts.some((host) => host.isLocal) ? ['worker'] : [];
}

function localStartOf({ home }: LedgerContext, started: readonly StartedDaemon[]): LocalStart {
  const hasTracker = started.some(({ role }) => role === 'tracker');
  return {
    daemons: started.map(({ role, pid, child }) => ({ role, pid, wasRunning: child === undefined })),
    dashboardAddress: hasTracker ? dashboardAddressOf(home.system.settings) : undefined,
  };
}

async function waitForExit(child: ChildProcess): Promise<void> {
  if (!hasExited(child)) await once(child, 'exit');
}
