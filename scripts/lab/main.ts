import { once } from 'node:events';
import { Command } from 'commander';
import { interruption } from '../../src/console/interruption.ts';
import { messageOf } from '../../src/model/ferry-error.ts';
import { Hadoop, HDFS_USER } from './hadoop.ts';
import { installHadoop } from './programs.ts';

const program = new Command('bash scripts/lab/run').description('Real servers on loopback. Needs Java 17 and Maven.');

program
  .command('install')
  .description("fetch the servers' programs")
  .action(async () => console.log(await installHadoop()));

program
  .command('hdfs')
  .description('start an HDFS cluster, and stop and delete it at Ctrl-C')
  .option('--failover', 'two NameNodes and three DataNodes')
  .option('--put <folder>', 'load this folder as /data')
  .action(async ({ failover, put }: { failover?: boolean; put?: string }) => {
    const interrupted = once(interruption(), 'abort');
    const cluster = await Hadoop.start(failover ? { nameNodes: 2, dataNodes: 3 } : {});
    try {
      if (put !== undefined) await cluster.tool('fs.FsShell', '-put', '-d', '-t', '8', put, '/data');
      console.log(`srcType=hdfs\nsrcDomain=${cluster.domain}\nsrcAccessKey=${HDFS_USER}`);
      await interrupted;
    } finally {
      await cluster.stop();
    }
  });

await program.parseAsync().catch((error: unknown) => program.error(`Error: ${messageOf(error)}`));
