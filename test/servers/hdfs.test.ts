import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { neverLosesFiles } from '../stores/lost-at-destination.ts';
import { CopySite } from '../support/copy-site.ts';
import { BLOCK_BYTES, PAGE_ENTRIES, TestCluster } from '../support/hdfs.ts';
import { ledgerBreakpoint } from '../support/ledger-breakpoint.ts';
import { MockOss } from '../support/mock-oss.ts';
import { stopAfterTest } from '../support/server-lifetime.ts';
import { hdfsStore } from '../support/server-stores.ts';
import { Site } from '../support/site.ts';
import { conformsBothWays, folderStore, folderWith, ossStore } from '../support/test-stores.ts';
import { filesIn, KIB, manyFiles, MIB, ODD_NAMES, snapshot, textsIn } from '../support/trees.ts';

const cluster = new TestCluster({
  keys: ['zone-key'],
  settings: { 'dfs.block.access.token.enable': true, 'dfs.datanode.hostname': 'localhost' },
});

conformsBothWays('HDFS', () => hdfsStore(cluster), {
  names: ODD_NAMES,
  pagedCount: 3 * PAGE_ENTRIES + 1,
  lacks: ['far times'],
});

neverLosesFiles('HDFS', () => hdfsStore(cluster));

async function hdfsWith(files) {
  const store = await hdfsStore(cluster);
  await store.put(files);
  return store;
}

test('the runbook copies a tree with its times, and retry fetches the file that was unreadable', async () => {
  const site = new Site({ ...manyFiles(60, 4 * KIB, 25), large: 5 * BLOCK_BYTES + 1, nothing: 0, 'a/empty/': '' });
  const path = await cluster.put(site.source);
  await cluster.rest('PUT', `${path}/d0/f7`, 'op=SETPERMISSION&permission=600');
  const keys = {
    srcDomain: cluster.hadoop.domain,
    srcHadoopConfDir: undefined,
    srcAccessKey: 'operator',
    srcSecretKey: 'hdfs',
    srcBucket: 'hdfs',
    destType: 'local',
  };
  await site.must('deploy');
  await site.must('start');
  await site.must('submit', site.job({ ...cluster.keys(path), ...keys, auditMode: 'simple' }));
  expect((await site.ferry('wait', 'job')).code).toBe(1);
  expect(site.failureCauses).toEqual({
    [`${path}/d0/f7`]: expect.stringContaining('Permission denied: user=operator'),
  });

  await cluster.rest('PUT', `${path}/d0/f7`, 'op=SETPERMISSION&permission=644');
  await site.must('retry', 'job');
  await site.must('wait', 'job');
  expect(site.log('job_status.log').at(-2)).toMatch(/JobState:succeed$/);
  expect(site.rows()).toHaveLength(62 + 1);
  expect(snapshot(site.destination, { times: false })).toEqual(snapshot(site.source, { times: false }));
  for (const name of ['large', 'd1/f30', 'd0', 'a/empty']) {
    const { FileStatus } = await cluster.rest('GET', `${path}/${name}`, 'op=GETFILESTATUS');
    const { mtimeNs } = fs.statSync(join(site.destination, name), { bigint: true });
    expect(mtimeNs).toBe(BigInt(FileStatus.modificationTime) * 1_000_000n);
  }
});

test.each([
  [
    'CRC32 in chunks of 100 bytes',
    ['-Ddfs.checksum.type=CRC32', '-Ddfs.bytes-per-checksum=100', '-Ddfs.blocksize=1000000'],
  ],
  ['CRC32C in chunks of 64 KiB', ['-Ddfs.bytes-per-checksum=65536']],
])('files written with %s are read in parts', async (_, options) => {
  const site = new Site({ large: 4 * MIB + 5, small: 99 });
  const path = await cluster.put(site.source, ...options);
  const parts = { multipartUploadThreshold: '1m', multipartUploadPartSize: '333k', uploadThreadNumPerLargeFile: 4 };
  await site.must('run', site.job({ ...cluster.keys(path), ...parts, auditMode: 'detailed' }));
  await site.expectPerfectCopy({ prefix: path, times: false });
});

test('with block tokens, the DataNode refuses no read', async () => {
  const site = new CopySite(await hdfsWith(manyFiles(30, KIB)), folderStore());
  await site.expectSuccess();
  expect(cluster.hadoop.logOf('dn0')).not.toMatch(/token verification failed/);
});

test('with dfs.client.use.datanode.hostname, a DataNode is reached by its name', async () => {
  const [store, copy] = [await hdfsWith({ file: 'text' }), folderStore()];
  // Nothing listens at the address that stands in for the DataNode's own.
  const site = new CopySite(store, copy, { srcHostMap: '127.0.0.1=127.0.0.9' });
  await site.must('submit', site.jobFile);
  await site.must('start');
  await site.untilInterrupted(/cannot reach HDFS DataNode 127\.0\.0\.9/);
  const confDirectory = cluster.confWith({ 'dfs.client.use.datanode.hostname': true });
  await site.must('update', 'job', '--set', `srcHadoopConfDir=${confDirectory}`);
  await site.must('wait', 'job');
  expect(textsIn(copy.root)).toEqual({ file: 'text' });
});

test('kill -9 inside a listing and inside a large file costs nothing', async () => {
  const site = new Site({ ...manyFiles(1100, 0, 1100), 'z/large': 20 * MIB });
  const path = await cluster.put(site.source);
  const breakpoint = await ledgerBreakpoint(
    site,
    'before insert on tasks when (select sum(file_count) from tasks) > 0',
  );
  site.limitBandwidth(2 * MIB);
  await site.must('submit', site.job({ ...cluster.keys(path), taskObjectCountLimit: 500 }));
  await site.must('start', 'master');
  await breakpoint.untilHit();
  await site.kill('master');
  breakpoint.remove();
  expect((await site.stat()).scanFinished).toBe(false);

  await site.must('start');
  await site.untilRun((run) => run.bytes.partial > 0);
  await site.kill('master', 'worker', 'tracker');
  site.setSystemKeys({});
  await site.must('start');
  await site.must('wait', 'job');
  await site.expectPerfectCopy({ prefix: path, times: false });
});

test('a write goes on after kill -9 from its checkpoint, and Hadoop reads the same bytes, mode and time', async () => {
  const [source, store] = [folderWith({ large: 9 * MIB + 777 }), await hdfsStore(cluster)];
  fs.chmodSync(join(source.root, 'large'), 0o751);
  fs.utimesSync(join(source.root, 'large'), 1e9, 1e9);
  const site = new CopySite(source, store, { preserve: 'mode', auditMode: 'detailed' });
  site.limitBandwidth(700_001);
  await site.must('submit', site.jobFile);
  await site.must('start');
  await site.untilRun((run) => run.bytes.partial > 0);
  await site.kill('master', 'worker', 'tracker');
  const statuses = async () => (await cluster.rest('GET', store.root, 'op=LISTSTATUS')).FileStatuses.FileStatus;
  const [temporary] = await statuses();
  expect(temporary).toMatchObject({ pathSuffix: expect.stringMatching(/^\.ferry-/), permission: '600' });

  site.setSystemKeys({});
  await site.must('start');
  await site.must('wait', 'job');
  expect(snapshot(await cluster.get(store.root), { times: false })).toEqual(snapshot(source.root, { times: false }));
  expect(await statuses()).toMatchObject([{ fileId: temporary.fileId, modificationTime: 1e12, permission: '711' }]);
});

test('a write that goes on after kill -9 is read back if its source has a checksum for the whole file', async () => {
  const source = ossStore(await stopAfterTest(new MockOss().start()));
  await source.put({ large: 9 * MIB });
  const site = new CopySite(source, await hdfsStore(cluster));
  site.limitBandwidth(700_001);
  await site.must('submit', site.jobFile);
  await site.must('start');
  await site.untilRun((run) => run.bytes.partial > 0);
  await site.kill('master', 'worker', 'tracker');
  site.setSystemKeys({});
  await site.must('start');
  await site.must('wait', 'job');
  expect((await site.stat()).verifications).toEqual({ 'read-back': 1 });
  await site.expectSame();
});

test.each([
  ['a destination inside its source', '', '/in', 'import'],
  ['a source inside its destination', '/in', '', 'import'],
  ['an audit of a folder against itself', '', '', 'audit'],
])('%s is refused, although the cluster has two addresses', async (_, from, to, jobType) => {
  const { root } = await hdfsWith({ 'in/in/x': 'inner', 'in/x': 'outer' });
  const site = new Site();
  const keys = { ...cluster.keys(root + from), ...cluster.destinationKeys(root + to, cluster.webKeys), jobType };
  const { code, err } = await site.ferry('run', site.job(keys));
  expect([code, err]).toEqual([1, expect.stringContaining('both sides are one HDFS cluster')]);
});

test.each(['auto', 'off'])('with changeFeed=%s, a chmod or a chown between runs sends no bytes', async (changeFeed) => {
  const [store, copy] = [await hdfsWith({ 'd/mode': 100, 'd/owner': 100, same: 100 }), folderStore()];
  const site = new CopySite(store, copy, { isIncremental: true, preserve: 'mode', changeFeed });
  await site.must('start');
  await site.expectSuccess();
  const inodes = () => ['d/mode', 'd/owner'].map((name) => fs.statSync(join(copy.root, name)).ino);
  const before = inodes();
  await cluster.rest('PUT', `${store.root}/d/mode`, 'op=SETPERMISSION&permission=400');
  await cluster.rest('PUT', `${store.root}/d`, 'op=SETPERMISSION&permission=700');
  await cluster.rest('PUT', `${store.root}/d/owner`, 'op=SETOWNER&owner=other');
  expect(await site.nextRun()).toMatchObject({ files: { total: 3, transferred: 0 }, bytes: { transferred: 0 } });
  expect(['d/mode', 'd'].map((name) => fs.statSync(join(copy.root, name)).mode & 0o777)).toEqual([0o400, 0o700]);
  expect(await site.nextRun('finish')).toMatchObject({ verdict: 'identical', files: { transferred: 0 } });
  expect(inodes()).toEqual(before);
});

test('open files, and a zone with no KMS, fail by name, and a child job settles its parent', async () => {
  const [store, copy] = [await hdfsWith({ plain: 'a', 'zone/': '' }), folderStore()];
  const { root } = store;
  await cluster.hadoop.tool('hdfs.tools.CryptoAdmin', '-createZone', '-keyName', 'zone-key', '-path', `${root}/zone`);
  await store.put({ 'zone/secret': 'b' });
  const close = await cluster.holdOpen(`${root}/open`);
  const site = new CopySite(store, copy);
  await site.must('start');
  expect((await site.run()).code).toBe(1);
  expect(site.failureCauses).toEqual({
    [`${root}/zone/secret`]: expect.stringMatching(/encryption zone.*not in a KMS.*webhdfs/),
    [`${root}/open`]: expect.stringMatching(/still being written/),
  });
  expect(filesIn(copy.root)).toEqual(['plain']);

  await site.must('retry', 'job', '--as', 'web', '--set', `srcDomain=${cluster.webKeys.Domain}`);
  expect((await site.ferry('wait', 'web')).code).toBe(1);
  expect((await site.ferry('wait', 'job')).code).toBe(1);
  await close('c');
  await site.must('retry', 'web');
  await site.must('wait', 'web');
  await site.must('wait', 'job');
  expect(textsIn(copy.root)).toEqual({ plain: 'a', 'zone/secret': 'b', open: 'c' });
  expect(await site.summary('--full')).toMatchObject({ state: 'succeed', files: { failed: 0 } });
});

test('a file that is open for appending fails the last run, although its size and time are those of its copy', async () => {
  const [store, copy] = [await hdfsWith({ log: 'begun' }), folderStore()];
  const site = new CopySite(store, copy, { isIncremental: true });
  await site.must('start');
  await site.expectSuccess();
  const close = await cluster.holdOpen(`${store.root}/log`, 'APPEND');
  const { decisions } = JSON.parse(await site.must('survey', site.jobFile, '--json'));
  expect(decisions).toMatchObject([{ kind: 'open', files: 1 }]);
  await site.must('finish', 'job');
  expect((await site.ferry('wait', 'job')).code).toBe(1);
  await close(', and ended');
  await site.must('retry', 'job');
  await site.must('wait', 'job');
  expect(textsIn(copy.root)).toEqual({ log: 'begun, and ended' });
});

test('a Router is read although another of its clusters is down, and check names the setting for whole listings', async () => {
  const store = await hdfsWith(manyFiles(12, KIB));
  const site = new CopySite(
    { ...store, keys: { ...store.keys, Domain: await cluster.hadoop.startRouter() } },
    folderStore(),
  );
  const { code, out, err } = await site.ferry('check', site.jobFile);
  expect([code, out + err]).toEqual([0, expect.stringContaining('allow-partial-listing=false')]);
  await site.expectSuccess();
  await cluster.hadoop.killNode('router');
});

test.each([
  ['a missing srcPrefix', () => ({ srcPrefix: '/no/such/' }), /no such directory in HDFS/],
  ['the HTTP port', () => ({ srcDomain: `127.0.0.1:${cluster.hadoop.nameNodes[0].http}` }), /speaks HTTP.*RPC port/],
])('%s gives one message, and makes nothing', async (_, keys, message) => {
  const site = new Site();
  const { code, err } = await site.ferry('run', site.job({ ...cluster.keys('/'), ...keys() }));
  expect([code, err.split('\n')]).toEqual([1, [expect.stringMatching(message), '']]);
  expect(fs.existsSync(site.destination)).toBe(false);
});
