import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { TestCluster } from '../support/hdfs.ts';
import { Site, until } from '../support/site.ts';
import { filesIn, KIB, manyFiles, MIB, seededBytes } from '../support/trees.ts';

// Hadoop's block scanner is off, because it would find and replace the replicas that a test corrupts.
const cluster = new TestCluster({ nameNodes: 2, dataNodes: 2, settings: { 'dfs.datanode.scan.period.hours': -1 } });

/** Returns the path of the one file on a DataNode's disk that holds a block with this content. */
function replicaOf(content, node) {
  const root = join(cluster.hadoop.directory, node);
  const blocks = filesIn(root).filter((path) => /blk_\d+$/.test(path));
  const found = blocks.map((path) => join(root, path)).filter((path) => fs.readFileSync(path).equals(content));
  expect(found).toHaveLength(1);
  return found[0];
}

function flipByte(path, offset) {
  const content = fs.readFileSync(path);
  content[offset] ^= 1;
  fs.writeFileSync(path, content);
}

async function startSlowCopy() {
  const site = new Site({ ...manyFiles(100, 20 * KIB), large: 6 * MIB });
  const path = await cluster.put(site.source);
  site.limitBandwidth(100 * KIB);
  const running = site.ferry('run', site.job(cluster.keys(path)));
  await site.untilRun((run) => run.files.transferred > 0);
  const finish = async () => {
    site.setSystemKeys({});
    expect((await running).code).toBe(0);
    await site.expectPerfectCopy({ prefix: path, times: false });
    expect(new Set(site.rows().map((row) => row[11]))).toEqual(new Set(['1']));
  };
  const untilInterrupted = (cause) => until(`the console to say ${cause}`, () => cause.test(running.outputSoFar()));
  return { finish, untilInterrupted };
}

test('a bad replica is passed over, and a file with no good one fails by name', async () => {
  const blocks = Object.fromEntries(
    ['crossed', 'lost', 'tail'].map((name) => [name, seededBytes(900 * KIB + 7, name)]),
  );
  const site = new Site(blocks);
  const path = await cluster.put(site.source);
  // Both replicas of `crossed` are damaged, at different offsets. So the read must switch replicas, whichever it starts
  // with.
  flipByte(replicaOf(blocks.crossed, 'dn0'), 100 * KIB);
  flipByte(replicaOf(blocks.crossed, 'dn1'), 800 * KIB);
  for (const node of ['dn0', 'dn1']) {
    flipByte(replicaOf(blocks.lost, node), 500 * KIB);
    flipByte(replicaOf(blocks.tail, node), 900 * KIB + 6);
  }

  expect((await site.ferry('run', site.job({ ...cluster.keys(path), auditMode: 'simple' }))).code).toBe(1);
  expect(filesIn(site.destination)).toEqual(['crossed']);
  expect(fs.readFileSync(join(site.destination, 'crossed')).equals(blocks.crossed)).toBe(true);
  const failed = site.rows().filter((row) => row[12] === 'failed');
  expect(failed.map((row) => row[4]).sort()).toEqual([`${path}/lost`, `${path}/tail`]);
  for (const row of failed) expect(row[13]).toMatch(/no good replica.*checksum mismatch.*hdfs fsck/);
});

test('with no NameNode active the job waits, and goes on with the one that takes over', async () => {
  const { finish, untilInterrupted } = await startSlowCopy();
  await cluster.hadoop.makeStandby('nn0');
  await untilInterrupted(/interrupted.*on standby/);
  await cluster.hadoop.makeActive('nn1');
  await finish();
});

test('a NameNode that is down is passed over', async () => {
  await cluster.hadoop.makeStandby('nn0');
  await cluster.hadoop.makeActive('nn1');
  const { finish } = await startSlowCopy();
  await cluster.hadoop.killNode('nn0');
  await finish();
});

test('with every DataNode dead the job waits, and one that comes back is enough', async () => {
  const { finish, untilInterrupted } = await startSlowCopy();
  for (const node of ['dn0', 'dn1']) await cluster.hadoop.killNode(node);
  await untilInterrupted(/interrupted.*DataNode/);
  cluster.hadoop.startNode('dn1');
  await finish();
});
