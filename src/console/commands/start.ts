import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { FerryError } from '../../model/ferry-error.ts';
import { ROLES, type Role } from '../../runtime/programs.ts';
import { startDaemons, stopDaemons, type Started } from '../daemons.ts';
import { checkedHome, inHome, type Installation } from '../installation.ts';
import { interruption } from '../interruption.ts';
import { EXIT, say, type ExitCode } from '../output.ts';

export async function start(
  role: Role | undefined,
  { foreground = false }: { foreground?: boolean },
): Promise<ExitCode> {
  return inHome(await checkedHome(), async (installation) => {
    const interrupted = foreground ? once(interruption(), 'abort') : undefined;
    const started = await startDaemons(installation, role === undefined ? ROLES : [role], 'permanent', foreground);
    say(
      ...started.map(
        (daemon) => `${daemon.role} ${daemon.child ? 'started' : 'is already running'}, pid ${daemon.pid}`,
      ),
    );
    return interrupted === undefined ? EXIT.done : stayWith(installation, started, interrupted);
  });
}

/** When one daemon ends, the others are stopped too, so that a service manager sees it and starts them all again. */
async function stayWith(
  { ledger }: Installation,
  started: readonly Started[],
  interrupted: Promise<unknown>,
): Promise<ExitCode> {
  const children = started.flatMap(({ child }) => child ?? []);
  if (children.length === 0)
    throw new FerryError('refused', 'nothing was left to start in the foreground; stop the daemons first');
  await Promise.race([interrupted, ...children.map(ending)]);
  const own = (await ledger.processes.living()).filter((record) => children.some((child) => child.pid === record.pid));
  await stopDaemons(ledger, own);
  await Promise.all(children.map(ending));
  const failed = started.find(({ child }) => child !== undefined && child.exitCode !== 0);
  if (failed !== undefined) throw new FerryError('refused', `the ${failed.role} ended unexpectedly`);
  return EXIT.done;
}

async function ending(child: ChildProcess): Promise<void> {
  if (child.exitCode === null && child.signalCode === null) await once(child, 'exit');
}
