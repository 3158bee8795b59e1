import { statfsSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import { formatBytes, formatCount, MIB } from '../../model/units.ts';
import { checkedHome, inHome } from '../installation.ts';
import { commandLine, EXIT, say, warn, type ExitCode } from '../output.ts';

/** The ledger and the file log of about three million files. */
const COMFORTABLE_FREE_BYTES = 1024 * MIB;

export async function deploy(): Promise<ExitCode> {
  return inHome(await checkedHome(), async ({ home }) => {
    say(
      `machine: Node ${process.versions.node}, ${formatCount(availableParallelism(), 'core')}, ${formatBytes(totalmem())} of memory`,
    );
    for (const [what, directory] of Object.entries({ logs: home.logDirectory, ledger: home.ledgerDirectory })) {
      const { bavail, bsize } = statfsSync(directory);
      say(`${what}: ${directory} (${formatBytes(bavail * bsize)} free)`);
      if (bavail * bsize < COMFORTABLE_FREE_BYTES) warn(`${directory} has little room, and jobs wait when it is full`);
    }
    say(`deploy success! Next: ${commandLine('start')}`);
    return EXIT.done;
  });
}
