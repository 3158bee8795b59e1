// Mirrors a changing source to each kind of store, and takes a Hive warehouse through the runbook.

import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { startAzurite, startMinio, startNginx, startPureFtpd, startSshd } from '../../scripts/lab/servers.ts';
import { Bucket } from '../../src/stores/object/bucket.ts';
import { ObjectMover } from '../../src/stores/object/object-mover.ts';
import { openDialect } from '../../src/stores/object/s3/open-dialect.ts';
import { TestCluster } from '../support/hdfs.ts';
import { mountTmpfs } from '../support/mounts.ts';
import { signal } from '../support/open-store.ts';
import { serverForFile } from '../support/server-lifetime.ts';
import { azuriteStore, s3Store, urlListStore, webHdfsStore } from '../support/server-stores.ts';
import { settingsOf } from '../support/settings.ts';
import { sharedHome } from '../support/shared-home.ts';
import { Site } from '../support/site.ts';
import { destinationKeys, digestsOf, folderStore, folderWith } from '../support/test-stores.ts';
import { MIB, seededBytes, textsIn, utf8 } from '../support/trees.ts';

const home = sharedHome();
const cluster = new TestCluster();
const [minio, azurite, sshd, pureFtpd, nginx] = [startMinio, startAzurite, startSshd, startPureFtpd, startNginx].map(
  serverForFile,
);
const MIRROR = { isIncremental: true, onSourceDelete: 'trash' };

const DESTINATIONS = {
  s3: () => s3Store(minio.server),
  'versioned s3': () => s3Store(minio.server, true),
  azure: () => azuriteStore(azurite.server),
  sftp: () => folderStore(sshd.server.keys),
  ftp: () => folderStore(pureFtpd.server.keys),
  webhdfs: () => webHdfsStore(cluster),
};

async function copiesIn(store) {
  return Object.fromEntries(Object.entries(await digestsOf(store)).filter(([path]) => !path.startsWith('.ferry/')));
}

test.each(Object.keys(DESTINATIONS))('%s follows renames and deletions, and gives its trash back', async (name) => {
  const dropped = utf8('dropped/deep/中 文+#%');
  const source = folderWith({ [dropped]: 10, 'old/file': 20, kind: 30, damaged: 40, kept: 50, 'empty/': '' });
  const destination = await DESTINATIONS[name]();
  const site = home.copySite(source, destination, MIRROR);
  await site.expectSuccess();
  const before = await digestsOf(source);

  for (const path of ['dropped', 'kind', 'empty']) fs.rmSync(join(source.root, path), { recursive: true });
  fs.renameSync(join(source.root, 'old'), join(source.root, 'new'));
  // MinIO does not list a prefix if an object, or even a delete marker, has its name.
  source.put({ [name.endsWith('s3') ? 'other/file' : 'kind/file']: 60 });
  await destination.put({ damaged: 'cut' });
  expect(await site.nextRun('finish')).toMatchObject({
    verdict: 'identical',
    files: { total: 4, transferred: 2, moved: 1, trashed: 3 },
  });
  expect(await copiesIn(destination)).toEqual(await digestsOf(source));

  await site.ferry('trash', 'job', '--restore');
  expect(await copiesIn(destination)).toMatchObject({ ...(await digestsOf(source)), [dropped]: before[dropped] });
  await site.must('trash', 'job', '--empty');
  expect(Object.keys(await destination.readFiles()).filter((path) => path.startsWith('.ferry/trash/'))).toEqual([]);
});

test('a large object is moved in parts, with its metadata', async () => {
  const store = await s3Store(minio.server);
  await store.put({ large: 11 * MIB }, { Metadata: { mtime: '1500000000.5', colour: 'blue' }, ContentType: 'a/b' });
  const { destination } = settingsOf(destinationKeys(store));
  const dialect = { ...(await openDialect(destination)), maxCopyBytes: 5 * MIB };
  const mover = new ObjectMover(new Bucket(destination, dialect), false);
  await mover.move('large', 'moved', false, signal).finally(() => mover.close());
  expect(Object.keys(await store.readFiles())).toEqual(['moved']);
  expect((await store.readFiles()).moved.equals(seededBytes(11 * MIB, 'large'))).toBe(true);
  expect(await store.call('headObject', { Key: 'data/moved' })).toMatchObject({
    ETag: expect.stringMatching(/-3"$/),
    ContentType: 'a/b',
    Metadata: { mtime: expect.stringMatching(/^1500000000\.50*$/), colour: 'blue' },
  });
});

test('check warns of a lifecycle rule that would empty the trash of a versioned bucket', async () => {
  const store = await s3Store(minio.server, true);
  const site = home.copySite(folderWith({ file: 1 }), store, MIRROR);
  expect((await site.ferry('check', site.jobFile)).err).not.toContain('lifecycle rule');
  const rule = {
    ID: 'old',
    Status: 'Enabled',
    Filter: { Prefix: '' },
    NoncurrentVersionExpiration: { NoncurrentDays: 1 },
  };
  await store.call('putBucketLifecycleConfiguration', { LifecycleConfiguration: { Rules: [rule] } });
  expect((await site.ferry('check', site.jobFile)).err).toContain('lifecycle rule');
});

test('of an HTTP list only the destination is checked, and a line that is removed makes nothing stale', async () => {
  const [source, destination] = [urlListStore(nginx.server), folderStore()];
  source.put({ 'd/lost': 'a', unlisted: 'b', kept: 'c' });
  const site = home.copySite(source, destination, MIRROR);
  await site.expectSuccess();
  fs.rmSync(join(destination.root, 'd/lost'));
  fs.rmSync(join(source.root, 'unlisted'));
  source.put({});
  expect(await site.nextRun('finish')).toMatchObject({ verdict: 'superset', files: { trashed: 0 } });
  expect(textsIn(destination.root)).toEqual({ 'd/lost': 'a', unlisted: 'b', kept: 'c' });
});

test.each(['hdfs', 'webhdfs'])(
  'over %s, a Hive warehouse on two pools ends with the rows of its source',
  async (via) => {
    const warehouse = await webHdfsStore(cluster);
    let rowCount = 0;
    const rows = (count) => Array.from({ length: count }, () => `${(rowCount += 1)},${'x'.repeat(90)}\n`).join('');
    const partition = (path, ...counts) => ({
      ...Object.fromEntries(counts.map((count, index) => [`${path}/00000${index}_0`, rows(count)])),
      [`${path}/_SUCCESS`]: '',
    });
    const drop = (path) => cluster.rest('DELETE', `${warehouse.root}/${path}`, 'op=DELETE&recursive=true');
    const rename = (from, to) =>
      cluster.rest('PUT', `${warehouse.root}/${from}`, `op=RENAME&destination=${warehouse.root}/${to}`);
    for (let day = 1; day <= 8; day += 1) await warehouse.put(partition(`sales/day${day}`, 2000, 2000, 2000));

    const site = new Site();
    const pools = ['cube1', 'cube2'].map((name) => join(site.root, name, 'data'));
    pools.forEach((pool, index) => mountTmpfs(pool, index === 0 ? '3m' : '16m'));
    site.setSystemKeys({ storagePools: pools.join(), poolReserve: '512k' });
    const jobFile = join(site.root, 'warehouse.cfg');
    const example = fs.readFileSync('conf/warehouse.cfg', 'utf8');
    fs.writeFileSync(
      jobFile,
      example.replaceAll('/mnt/', `${site.root}/`).replace('/user/hive/warehouse', warehouse.root),
    );
    const domain = via === 'hdfs' ? cluster.hadoop.domain : cluster.hadoop.webDomain;
    const keys = ['jobName=job', `srcDomain=${domain}`, `srcAccessKey=${cluster.webKeys.AccessKey}`, 'minAge=0'];
    await site.must('start');
    await site.must('run', jobFile, ...keys.flatMap((key) => ['--set', key]));

    // One partition is overwritten, one compacted, one renamed and one dropped, and a query is still writing.
    await warehouse.put(partition('sales/.hive-staging_hive_1/out', 500));
    await drop('sales/day1');
    await rename('sales/.hive-staging_hive_1/out', 'sales/day1');
    await drop('sales/day2');
    await warehouse.put({ 'sales/day2/base_1/bucket_0': rows(6000), 'sales/day3/_temporary/0/part': rows(100) });
    await rename('sales/day7', 'sales/day17');
    await warehouse.put({ '.Trash/Current/': '' });
    await rename('sales/day8', '.Trash/Current/day8');
    expect((await site.nextRun()).files).toMatchObject({ transferred: 3, moved: 4, trashed: 10 });
    await rename('sales', 'orders');
    expect(await site.nextRun('finish')).toMatchObject({
      verdict: 'identical',
      files: { transferred: 0, trashed: 0 },
      leftOut: { excludedDirectories: 3 },
      sourceMayBeDeleted: false,
    });

    // Hive reads every file whose path has no name that starts with a dot or an underscore.
    const rowsIn = (files) =>
      files.flatMap(([path, text]) => (/(^|\/)[._]/.test(path) ? [] : `${path}\n${text}`)).sort();
    const copies = pools.map((pool) => textsIn(join(pool, 'warehouse')));
    const downloaded = join(site.root, 'downloaded');
    await cluster.shell('-get', warehouse.root, downloaded);
    expect(rowsIn(copies.flatMap(Object.entries))).toEqual(rowsIn(Object.entries(textsIn(downloaded))));
    const [first, second] = copies.map((texts) => new Set(Object.keys(texts).map(dirname)));
    expect([first.size, second.size]).not.toContain(0);
    expect([...first].filter((directory) => second.has(directory))).toEqual([]);
  },
);
