import { once } from 'node:events';
import { Command } from 'commander';
import { interruption } from '../../src/cli/interruption.ts';
import { messageOf } from '../../src/model/ferry-error.ts';
import { PRIVACY_SETTINGS } from './hadoop-config.ts';
import { Hadoop } from './hadoop.ts';
import { runInNasGuest } from './nas.ts';
import { crashPostgres, newDatabase, startPostgres } from './postgres.ts';
import { installAll } from './programs.ts';
import {
  startAzurite,
  startGarage,
  startMinio,
  startProftpd,
  startPureFtpd,
  startSeaweedFs,
  startSshd,
  startVsftpd,
} from './servers.ts';

const program = new Command('bash scripts/lab/run').description(
  'Real servers on loopback. .ci/run names the packages that they need.',
);

program.command('install').description("fetch the servers' programs").action(installAll);

program
  .command('hdfs')
  .description('start an HDFS cluster, and stop and delete it at Ctrl-C')
  .option('--failover', 'two NameNodes and three DataNodes')
  .option('--kerberos', 'with a KDC, a KMS that has the key `zone`, and every connection encrypted')
  .option('--put <folder>', 'load this folder as /data')
  .action(async ({ failover, kerberos, put }: { failover?: boolean; kerberos?: boolean; put?: string }) => {
    const interrupted = once(interruption(), 'abort');
    const cluster = await Hadoop.start({
      ...(failover && { nameNodes: 2, dataNodes: 3 }),
      ...(kerberos && { kerberos: {}, hasKms: true, keys: ['zone'], settings: PRIVACY_SETTINGS }),
    });
    try {
      if (put !== undefined) await cluster.tool('fs.FsShell', '-put', '-d', '-t', '8', put, '/data');
      for (const [key, value] of Object.entries(cluster.keys)) console.log(`src${key}=${value}`);
      console.log(`# or srcDomain=${cluster.domain}\n# or srcDomain=${cluster.webDomain}`);
      await interrupted;
    } finally {
      await cluster.stop();
    }
  });

program
  .command('postgres')
  .description('start a server for a shared ledger, and stop and delete it at Ctrl-C')
  .action(async () => {
    const interrupted = once(interruption(), 'abort');
    const [server, access] = await startPostgres();
    console.log(`ledgerUrl=${newDatabase(access).url}`);
    await interrupted;
    await crashPostgres(server).then(() => server.stop());
  });

program
  .command('nas')
  .description('run a command in a guest that serves NFS and SMB, and print its output when it ends')
  .argument('<words...>', 'the command, after --')
  .action(async (command: string[]) => {
    const { code, output } = await runInNasGuest(command, interruption());
    console.log(output);
    process.exitCode = code ?? 1;
  });

const SIMPLE_SERVERS = {
  minio: startMinio,
  garage: startGarage,
  seaweedfs: startSeaweedFs,
  proftpd: startProftpd,
  azurite: startAzurite,
  sshd: startSshd,
  vsftpd: startVsftpd,
  'pure-ftpd': startPureFtpd,
};
for (const [name, start] of Object.entries(SIMPLE_SERVERS)) {
  program
    .command(name)
    .description('start one, and stop and delete it at Ctrl-C')
    .action(async () => {
      const interrupted = once(interruption(), 'abort');
      const server = await start();
      for (const [key, value] of Object.entries(server.keys)) console.log(`src${key}=${value}`);
      await interrupted;
      await server.stop();
    });
}

await program.parseAsync().catch((error: unknown) => program.error(`Error: ${messageOf(error)}`));
