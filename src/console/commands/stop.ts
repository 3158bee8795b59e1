import { ROLES, type Role } from '../../runtime/programs.ts';
import { stopDaemons } from '../daemons.ts';
import { anyHome, inHome } from '../installation.ts';
import { EXIT, say, type ExitCode } from '../output.ts';

export async function stop(role: Role | undefined): Promise<ExitCode> {
  return inHome(await anyHome(), async ({ ledger }) => {
    const roles: readonly string[] = role === undefined ? ROLES : [role];
    const daemons = (await ledger.processes.living()).filter((record) => roles.includes(record.role));
    await stopDaemons(ledger, daemons);
    say(
      ...roles.map(
        (each) => `${each} ${daemons.some((daemon) => daemon.role === each) ? 'stopped' : 'was not running'}`,
      ),
    );
    return EXIT.done;
  });
}
