import { Processes } from '../../ledger/sqlite/processes.ts';
import { ROLES, type Role } from '../../model/member.ts';
import { stopDaemons } from '../daemons.ts';
import { stopOn } from '../fleet/remote.ts';
import { onOtherHosts } from '../fleet/ssh.ts';
import { anyHome, anyHosts } from '../installation.ts';
import { print, type ExitCode } from '../output.ts';

/** It needs no ledger. The other hosts go first, so that the tracker logs what they record on their way out. */
export async function stop(role: Role | undefined): Promise<ExitCode> {
  const home = await anyHome();
  home.prepare();
  const code = await onOtherHosts(role === undefined ? await anyHosts(home) : [], (host) => stopOn(home, host));
  const processes = Processes.open(home.ledgerDirectory);
  const roles: readonly string[] = role === undefined ? ROLES : [role];
  const daemons = processes.living();
  await stopDaemons(
    processes,
    processes.all().filter((record) => roles.includes(record.role)),
  );
  processes.close();
  print(
    ...roles.map((each) => `${each} ${daemons.some((daemon) => daemon.role === each) ? 'stopped' : 'was not running'}`),
  );
  return code;
}
