// Stopping does not open the ledger, so it also works while a shared ledger is unreachable.

import { Processes } from '../../ledger/sqlite/processes.ts';
import { ROLES, type Role } from '../../model/member.ts';
import { readHostsOrWarn, type Context } from '../context.ts';
import { stopOn } from '../fleet/remote.ts';
import { onOtherHosts, type HostResult } from '../fleet/ssh.ts';
import { stopDaemons } from './daemon-processes.ts';

export interface StopResult {
  readonly role: Role;
  readonly wasRunning: boolean;
}

/**
 * Stops one role on this machine, or without `role` the daemons of every host. The other hosts stop first, so that the
 * tracker logs what they record while they stop.
 */
export async function stopRoles(
  context: Context,
  role: Role | undefined,
  onOtherHostsStopped: (results: readonly HostResult[]) => void,
): Promise<StopResult[]> {
  context.home.prepare();
  const hosts = role === undefined ? await readHostsOrWarn(context) : [];
  onOtherHostsStopped(await onOtherHosts(hosts, (host) => stopOn(context, host)));

  const roles: readonly Role[] = role === undefined ? ROLES : [role];
  const processes = Processes.open(context.home.ledgerDirectory);
  const runningRoles = new Set(processes.living().map((record) => record.role));
  // Dead daemons are included, so that a supervisor does not start one of them again.
  const daemons = processes.all().filter((record) => record.role !== 'run' && roles.includes(record.role));
  await stopDaemons(context, processes, daemons);
  processes.close();
  return roles.map((each) => ({ role: each, wasRunning: runningRoles.has(each) }));
}
