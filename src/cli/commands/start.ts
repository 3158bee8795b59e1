import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readHosts, type Host } from '../../config/hosts.ts';
import { dashboardAddressOf } from '../../config/system-file.ts';
import { Processes } from '../../ledger/sqlite/processes.ts';
import { FerryError } from '../../model/ferry-error.ts';
import { formatAddress } from '../../model/location.ts';
import { ROLES, type Role } from '../../model/member.ts';
import { startDaemons, stopDaemons, type Started } from '../daemons.ts';
import { startOn } from '../fleet/remote.ts';
import { onOtherHosts } from '../fleet/ssh.ts';
import { checkedHome, inHome } from '../installation.ts';
import { interruption } from '../interruption.ts';
import { EXIT, print, type ExitCode } from '../output.ts';

export async function start(
  role: Role | undefined,
  { foreground = false }: { foreground?: boolean },
): Promise<ExitCode> {
  return inHome(await checkedHome(), async (installation) => {
    const { home } = installation;
    const interrupted = foreground ? once(interruption(), 'abort') : undefined;
    const hosts = role === undefined && !foreground ? await readHosts(home) : [];
    const processes = Processes.open(home.ledgerDirectory);
    const roles = role === undefined ? ownRoles(hosts) : [role];
    const started = await startDaemons(installation, processes, roles, 'permanent', foreground);
    print(
      ...started.map(
        (daemon) => `${daemon.role} ${daemon.child ? 'started' : 'is already running'}, pid ${daemon.pid}`,
      ),
    );
    const address = roles.includes('tracker') ? dashboardAddressOf(home.system.settings) : undefined;
    if (address !== undefined)
      print(`dashboard: http://${formatAddress(address)}/ (if it does not come up, tracker.log says why)`);
    if (interrupted !== undefined) return stayWith(processes, started, interrupted);
    return onOtherHosts(hosts, (host) => startOn(home, host));
  });
}

function ownRoles(hosts: readonly Host[]): readonly Role[] {
  if (hosts.length === 0 || hosts[0]?.isLocal) return ROLES;
  return hosts.some((host) => host.isLocal) ? ['worker'] : [];
}

/** When one daemon ends, the others are stopped too, so that a service manager sees it and starts them all again. */
async function stayWith(
  processes: Processes,
  started: readonly Started[],
  interrupted: Promise<unknown>,
): Promise<ExitCode> {
  const children = started.flatMap(({ child }) => child ?? []);
  if (children.length === 0)
    throw new FerryError('refused', 'nothing was left to start in the foreground; stop the daemons first');
  await Promise.race([interrupted, ...children.map(ending)]);
  const own = processes.living().filter((record) => children.some((child) => child.pid === record.pid));
  await stopDaemons(processes, own);
  await Promise.all(children.map(ending));
  const failed = started.find(({ child }) => child !== undefined && child.exitCode !== 0);
  if (failed !== undefined) throw new FerryError('refused', `the ${failed.role} ended unexpectedly`);
  return EXIT.done;
}

async function ending(child: ChildProcess): Promise<void> {
  if (child.exitCode === null && child.signalCode === null) await once(child, 'exit');
}
