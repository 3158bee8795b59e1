import { statfsSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import { poolStatuses } from '../../app/status/pools.ts';
import { readHosts } from '../../config/hosts.ts';
import { formatBytes, formatCount, MIB } from '../../model/units.ts';
import { deployOn } from '../fleet/remote.ts';
import { onOtherHosts } from '../fleet/ssh.ts';
import { checkedHome, inHome } from '../installation.ts';
import { commandLine, EXIT, print, printWarnings, type ExitCode } from '../output.ts';
import { poolText } from '../status-text.ts';

/** The ledger and the file log of about three million files. */
const COMFORTABLE_FREE_BYTES = 1024 * MIB;

export async function deploy(): Promise<ExitCode> {
  return inHome(await checkedHome(), async ({ home, ledger }) => {
    print(
      `machine: Node ${process.versions.node}, ${formatCount(availableParallelism(), 'core')}, ${formatBytes(totalmem())} of memory`,
    );
    const places = { logs: home.logDirectory, ...(!ledger.isShared && { ledger: home.ledgerDirectory }) };
    for (const [what, directory] of Object.entries(places)) {
      const { bavail, bsize } = statfsSync(directory);
      print(`${what}: ${directory} (${formatBytes(bavail * bsize)} free)`);
      if (bavail * bsize < COMFORTABLE_FREE_BYTES)
        printWarnings(`${directory} has little room, and jobs wait when it is full`);
    }
    if (ledger.isShared) print('ledger: the one at ledgerUrl, which answers');
    print(...(await poolStatuses(ledger, home.system.settings)).map(poolText));
    const hosts = await readHosts(home);
    if (hosts[0]?.isLocal === false)
      printWarnings(
        `the master is ${hosts[0].name}, so the logs are there; deploy again to send it an edit of the limits`,
      );
    // A host's own last line would name a command that is not the next one.
    const code = await onOtherHosts(hosts, async (host) => (await deployOn(home, host)).replace(/ Next: .*/, ''));
    if (code === EXIT.done) print(`deploy success! Next: ${commandLine('start')}`);
    return code;
  });
}
