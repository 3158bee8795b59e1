// Tests `pack=tar` with real servers and pools. GNU tar and rsync judge the results.

import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startMinio, startSshd, startVsftpd } from '../../scripts/lab/servers.ts';
import { memberNamesIn, packFilesIn, unpackedCopyOf } from '../support/gnu-tar.ts';
import { TestCluster } from '../support/hdfs.ts';
import { mountTmpfs } from '../support/mounts.ts';
import { runIn } from '../support/rich-tree.ts';
import { rsyncDifferences } from '../support/rsync.ts';
import { serverForFile } from '../support/server-lifetime.ts';
import { hdfsStore, s3Store } from '../support/server-stores.ts';
import { Site } from '../support/site.ts';
import { destinationKeys, folderStore, folderWith, sourceKeys } from '../support/test-stores.ts';
import { filesIn, KIB, manyFiles, MIB, snapshot, trashIn, utf8, writeTree } from '../support/trees.ts';

const cluster = new TestCluster();
const [minio, sshd, vsftpd] = [startMinio, startSshd, startVsftpd].map(serverForFile);

const DESTINATIONS = {
  MinIO: () => s3Store(minio.server),
  'a versioned bucket': () => s3Store(minio.server, true),
  SFTP: () => folderStore(sshd.server.keys),
  FTP: () => folderStore(vsftpd.server.keys),
  HDFS: () => hdfsStore(cluster),
};

function rootSite(files) {
  const site = new Site(files);
  site.launcher = [];
  return site;
}

const download = async (store) => folderWith(await store.readFiles()).root;
const contentsOf = (folder) => snapshot(folder, { times: false });

test.each(Object.keys(DESTINATIONS))('packs in %s follow changes, and a second leg unpacks them', async (name) => {
  const store = await DESTINATIONS[name]();
  const small = { ...manyFiles(24, 50 * KIB, 12), nothing: 0, 'd0/changed': 'old', 'd0/deleted': 'deleted' };
  const site = rootSite({ ...small, [utf8(`d1/中 文+#%${'long'.repeat(30)}`)]: 10, 'd1/grows': 10, large: 2 * MIB });
  runIn(site.source, 'chown 12:34 d0/f1; chmod 640 d0/f1; setfattr -n user.colour -v blue d0/f2');
  const keys = { ...destinationKeys(store), pack: 'tar', isIncremental: true, onSourceDelete: 'trash' };
  expect(await site.firstRun(keys)).toMatchObject({ code: 0 });

  writeTree(site.source, { 'd0/changed': 'newer', 'd1/grows': MIB, 'd2/added': 10 });
  runIn(site.source, 'rm d0/deleted');
  expect(await site.nextRun()).toMatchObject({ files: { transferred: 3, trashed: 1, failed: 0 } });
  expect(await site.nextRun('finish')).toMatchObject({ verdict: 'identical', files: { transferred: 0 } });

  const folder = await download(store);
  const unpacked = unpackedCopyOf([folder]);
  expect(contentsOf(unpacked)).toEqual(contentsOf(site.source));
  expect(memberNamesIn(folder)).toHaveLength(filesIn(site.source).length - 2);
  expect(rsyncDifferences(join(site.source, 'd0'), join(unpacked, 'd0')).filter((line) => line[1] !== 'd')).toEqual([]);

  const back = { jobName: 'back', ...sourceKeys(store) };
  const part = await site.ferry('run', site.job({ ...back, jobName: 'part', srcPrefix: join(back.srcPrefix, 'd1/') }));
  expect([part.code > 0, part.out + part.err]).toEqual([true, expect.stringContaining('whose packs may hold')]);
  await site.must('run', site.job(back));
  expect(await site.stat('back')).toMatchObject({ verdict: 'identical', sourceManifest: { unlisted: 0 } });
  expect(rsyncDifferences(site.source, site.destination)).toEqual([]);

  expect(trashIn(folder)).toEqual({ '2/d0/deleted': 'deleted' });
  await site.must('trash', 'job', '--restore');
  expect(String((await store.readFiles())['d0/deleted'])).toBe('deleted');
});

test('over SFTP, packs are found above the target of a linked prefix, also by a later run', async () => {
  const site = rootSite({ 'a/small': 's' });
  writeTree(site.destination, { 'a/': '' });
  const link = join(site.root, 'current');
  symlinkSync(join(site.destination, 'a'), link);
  const keys = { ...sourceKeys(folderStore(sshd.server.keys)), srcPrefix: link, isIncremental: true };
  await site.must('start');
  await site.must('submit', site.job({ jobName: 'second', destPrefix: join(site.root, 'second'), ...keys }));
  await site.must('wait', 'second');
  await site.firstRun({ pack: 'tar' });
  await site.must('finish', 'second');
  const { code, out, err } = await site.ferry('wait', 'second');
  expect([code, out + err]).toEqual([1, expect.stringContaining(`lies below ${site.destination}/`)]);
});

test('packs from HDFS keep each owner, by name if this machine has no such account', async () => {
  const store = await hdfsStore(cluster);
  await store.put({ 'sales/known': 100, 'sales/unknown': 100, large: 2 * MIB });
  await cluster.rest('PUT', `${store.root}/sales/known`, 'op=SETOWNER&owner=daemon&group=daemon');
  await cluster.rest('PUT', `${store.root}/sales/unknown`, 'op=SETOWNER&owner=etl&group=analysts');
  const site = rootSite();
  await site.must('run', site.job({ ...sourceKeys(store), pack: 'tar' }));

  const listing = runIn(site.destination, 'for pack in ferry-packs-*/*.tar; do tar -tvf $pack; done');
  expect(listing).toMatch(/ etl\/analysts .* sales\/unknown\n/);
  const unpacked = unpackedCopyOf([site.destination]);
  expect(runIn(unpacked, 'stat -c %U:%G sales/known sales/unknown')).toBe('daemon:daemon\nroot:root\n');
  await cluster.expectCopy(store.root, unpacked);
});

test('packs from MinIO hold its small objects', async () => {
  const store = await s3Store(minio.server);
  const small = { ...manyFiles(30, 10 * KIB, 10), nothing: 0 };
  await store.put({ ...small, 'd0/large': 2 * MIB });
  const site = rootSite();
  await site.must('run', site.job({ ...sourceKeys(store), pack: 'tar' }));
  expect(await site.stat()).toMatchObject({ verdict: 'identical' });
  expect(memberNamesIn(site.destination)).toEqual(Object.keys(small).sort());
  expect(contentsOf(unpackedCopyOf([site.destination]))).toEqual(contentsOf(await download(store)));
});

test('packs on an SFTP server are private, although their source has no modes', async () => {
  const [source, destination] = [await s3Store(minio.server), folderStore(sshd.server.keys)];
  await source.put({ file: 10 });
  const site = rootSite();
  await site.must('run', site.job({ ...sourceKeys(source), ...destinationKeys(destination), pack: 'tar' }));
  expect(runIn(destination.root, 'stat -c %a ferry-packs-*/*.tar')).toBe('600\n');
});

test('packs go on in the second pool when the first is full, and a second leg joins both', async () => {
  const site = rootSite(manyFiles(120, 100 * KIB, 10));
  const pools = ['pool0', 'pool1'].map((name) => join(site.root, name));
  mountTmpfs(pools[0], '6m');
  mountTmpfs(pools[1], '32m');
  site.setSystemKeys({ storagePools: pools.join(), poolReserve: '1m' });
  const folders = pools.map((pool) => join(pool, 'data'));
  const keys = { destPrefix: folders[0], destOverflowPrefix: folders[1], taskObjectCountLimit: 10 };
  await site.firstRun({ ...keys, pack: 'tar', isIncremental: true, onSourceDelete: 'trash' });
  expect(folders.map((folder) => packFilesIn(folder).length > 0)).toEqual([true, true]);

  const [deleted, changed] = memberNamesIn(folders[0]);
  runIn(site.source, `rm ${deleted}; echo more >> ${changed}`);
  expect(await site.nextRun('finish')).toMatchObject({ verdict: 'identical', files: { transferred: 1, trashed: 1 } });
  expect(rsyncDifferences(site.source, unpackedCopyOf(folders))).toEqual([]);

  await site.must('run', site.job({ jobName: 'back', srcPrefix: folders[0], srcOverflowPrefix: folders[1] }));
  expect(rsyncDifferences(site.source, site.destination)).toEqual([]);
});

test('a job that has no file to pack ends well in a bucket, which then has no folder of packs', async () => {
  const site = rootSite({ large: MIB });
  await site.must('run', site.job({ ...destinationKeys(await s3Store(minio.server)), pack: 'tar' }));
  expect(await site.stat()).toMatchObject({ verdict: 'identical' });
});
