import fs from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openSource } from '../../src/stores/open.ts';
import { sourceConformance } from '../stores/source-conformance.ts';
import { BLOCK_BYTES, PAGE_ENTRIES, TestCluster } from '../support/hdfs.ts';
import { ledgerBreakpoint } from '../support/ledger-breakpoint.ts';
import { settingsOf } from '../support/settings.ts';
import { Site, until } from '../support/site.ts';
import { filesIn, KIB, manyFiles, MIB, ODD_NAMES, scratchDirectory, snapshot, writeTree } from '../support/trees.ts';

const cluster = new TestCluster({
  dataNodes: 3,
  keys: ['zone-key'],
  settings: { 'dfs.replication': 1, 'dfs.block.access.token.enable': true },
});

const failureCausesOf = (site) =>
  Object.fromEntries(site.rows().flatMap((row) => (row[12] === 'failed' ? [[row[4], unescape(row[13])]] : [])));

sourceConformance('HDFS', {
  names: ODD_NAMES,
  pagedCount: 3 * PAGE_ENTRIES + 1,
  async make(files) {
    const folder = scratchDirectory();
    writeTree(folder, files);
    const path = await cluster.put(folder);
    const reopen = async () => {
      const source = await openSource(settingsOf(cluster.keys(path)), {});
      onTestFinished(() => source.close());
      return source;
    };
    const overwrite = (name, content) => cluster.rest('PUT', `${path}/${name}`, 'op=CREATE&overwrite=true', content);
    return { source: await reopen(), reopen, overwrite };
  },
});

test('the runbook copies a tree with its times, and retry fetches the file that was unreadable', async () => {
  const site = new Site({ ...manyFiles(60, 4 * KIB, 25), large: 5 * BLOCK_BYTES + 1, nothing: 0, 'a/empty/': '' });
  const path = await cluster.put(site.source);
  await cluster.rest('PUT', `${path}/d0/f7`, 'op=SETPERMISSION&permission=600');
  const keys = { srcAccessKey: 'operator', srcSecretKey: 'hdfs', srcBucket: 'hdfs', destType: 'local' };
  await site.must('deploy');
  await site.must('start');
  await site.must('submit', site.job({ ...cluster.keys(path), ...keys, auditMode: 'simple' }));
  expect((await site.ferry('wait', 'job')).code).toBe(1);
  expect(failureCausesOf(site)).toEqual({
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

test('erasure-coded, encrypted and open files fail by name with the remedy, and the rest arrive', async () => {
  const site = new Site({ plain: 10, 'coded/': '', 'zone/': '' });
  const path = await cluster.put(site.source);
  await cluster.rest('PUT', '/', 'op=ENABLEECPOLICY&ecpolicy=XOR-2-1-1024k');
  await cluster.rest('PUT', `${path}/coded`, 'op=SETECPOLICY&ecpolicy=XOR-2-1-1024k');
  await cluster.hadoop.tool('hdfs.tools.CryptoAdmin', '-createZone', '-keyName', 'zone-key', '-path', `${path}/zone`);
  for (const folder of ['coded', 'zone']) await cluster.shell('-put', join(site.source, 'plain'), `${path}/${folder}`);
  const { Location } = await cluster.rest('PUT', `${path}/open`, 'op=CREATE&noredirect=true');
  const writer = request(Location, { method: 'PUT' });
  const closed = new Promise((resolve) => writer.on('response', resolve));
  writer.write('begun');
  await until('the file', () => cluster.rest('GET', `${path}/open`, 'op=GETFILESTATUS').catch(() => false));

  expect((await site.ferry('run', site.job(cluster.keys(path)))).code).toBe(1);
  expect(failureCausesOf(site)).toEqual({
    [`${path}/coded/plain`]: expect.stringMatching(/erasure-coded.*webhdfs/),
    [`${path}/zone/plain`]: expect.stringMatching(/encrypted.*webhdfs/),
    [`${path}/open`]: expect.stringMatching(/still being written; retry/),
  });
  expect(filesIn(site.destination)).toEqual(['plain']);
  await site.must('start');
  await site.must('retry', 'job', '--as', 'web', '--set', `srcDomain=${cluster.webKeys.Domain}`);
  await site.ferry('wait', 'web');
  expect(filesIn(site.destination).sort()).toEqual(['coded/plain', 'plain', 'zone/plain']);

  writer.end(', and ended');
  await closed;
  await site.must('retry');
  await site.ferry('run', site.job(cluster.keys(path)));
  expect(fs.readFileSync(join(site.destination, 'open'), 'utf8')).toBe('begun, and ended');
});

test.each([
  ['a missing srcPrefix', () => ({ srcPrefix: '/no/such/' }), /no such directory in HDFS; check srcPrefix/],
  ['the HTTP port', () => ({ srcDomain: `127.0.0.1:${cluster.hadoop.nameNodes[0].http}` }), /speaks HTTP.*RPC port/],
])('%s gives one message, and makes nothing', async (_, keys, message) => {
  const site = new Site();
  const { code, err } = await site.ferry('run', site.job({ ...cluster.keys('/'), ...keys() }));
  expect([code, err.split('\n')]).toEqual([1, [expect.stringMatching(message), '']]);
  expect(fs.existsSync(site.destination)).toBe(false);
});
