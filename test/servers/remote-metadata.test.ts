// Tests what buckets and file servers keep of a folder's metadata, with and without a manifest.

import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { startAzurite, startMinio, startSshd, startVsftpd } from '../../scripts/lab/servers.ts';
import { CopySite } from '../support/copy-site.ts';
import { MockOss } from '../support/mock-oss.ts';
import { rcloneCopy, rcloneRemoteOf } from '../support/rclone.ts';
import { runIn, writeRichTree } from '../support/rich-tree.ts';
import { rsyncDifferences } from '../support/rsync.ts';
import { serverForFile, stopAfterTest } from '../support/server-lifetime.ts';
import { azuriteStore, s3Store } from '../support/server-stores.ts';
import { folderStore, folderWith, ossStore } from '../support/test-stores.ts';
import { allocatedBytesOf, filesIn, MIB, modesIn } from '../support/trees.ts';

const [minio, azurite, sshd, vsftpd] = [startMinio, startAzurite, startSshd, startVsftpd].map(serverForFile);

const BUCKETS = {
  S3: () => s3Store(minio.server),
  Azure: () => azuriteStore(azurite.server),
  OSS: async () => ossStore(await stopAfterTest(new MockOss().start())),
};
const SERVERS = { SFTP: () => folderStore(sshd.server.keys), FTP: () => folderStore(vsftpd.server.keys) };

function rootSite(source, destination, keys) {
  const site = new CopySite(source, destination, keys);
  site.launcher = [];
  return site;
}

const copy = async (...args) => {
  const site = rootSite(...args);
  await site.must('run', site.jobFile);
  return site;
};

test.each(Object.entries({ ...BUCKETS, ...SERVERS }))(
  'a folder goes to %s and back with a manifest, and rsync finds no difference',
  async (_, makeStore) => {
    const [folder, remote, back] = [folderStore(), await makeStore(), folderStore()];
    writeRichTree(folder.root);
    await copy(folder, remote, { manifest: true });
    const second = await copy(remote, back);
    expect(await second.stat()).toMatchObject({ verdict: 'identical', sourceManifest: { unlisted: 0 } });
    expect(rsyncDifferences(folder.root, back.root)).toEqual([
      '.f........x capable',
      '.f...p..... program',
      '.d...p..... team/',
    ]);
    const trusting = folderStore();
    await copy(remote, trusting, { preserve: 'acl,xattr,hardlinks,sparse,setid' });
    expect(rsyncDifferences(folder.root, trusting.root)).toEqual([]);
    expect(allocatedBytesOf(join(trusting.root, 'image'))).toBeLessThan(MIB);
  },
);

describe.each(Object.entries(BUCKETS))('%s', (_, makeStore) => {
  test('objects hold modes, owners and links, and a change of those sends no bytes', async () => {
    const [folder, bucket, back] = [folderWith({ small: 1, large: 17 * MIB }), await makeStore(), folderStore()];
    runIn(folder.root, 'chown 12:34 small; chmod 640 small; ln -s small link; chown -h 5:6 link');
    const site = rootSite(folder, bucket, { isIncremental: true });
    await site.must('start');
    await site.must('run', site.jobFile);
    runIn(folder.root, 'chown 56:78 large; chmod 600 small');
    const audit = () => rootSite(folder, bucket, { jobType: 'audit' }).run();
    expect(await audit()).toMatchObject({ code: 1, err: expect.stringContaining('2 of 3 files') });
    expect(await site.nextRun('finish')).toMatchObject({ verdict: 'identical', files: { transferred: 0 } });
    expect(await audit()).toMatchObject({ code: 0 });
    await copy(bucket, back);
    expect(rsyncDifferences(folder.root, back.root, '--omit-dir-times')).toEqual([]);
  });

  test('an object that is changed after its manifest fails by name', async () => {
    const [bucket, back] = [await makeStore(), folderStore()];
    await copy(folderWith({ changed: 'one', kept: 'two' }), bucket, { manifest: true });
    await bucket.put({ changed: 'ONE' });
    expect(await rootSite(bucket, back).run()).toMatchObject({ code: 1, err: expect.stringContaining('changed: ') });
    expect(filesIn(back.root)).toEqual(['kept']);
  });
});

test("rclone's --metadata reads the modes and owners that ferry writes, and ferry those that rclone writes", async () => {
  const [folder, byRclone, byFerry] = [folderWith({ file: 1, large: 17 * MIB }), folderStore(), folderStore()];
  runIn(folder.root, 'chown 12:34 file large; chmod 640 file; chmod 755 large');
  const [first, second] = [await s3Store(minio.server), await s3Store(minio.server)];
  await copy(folder, first);
  await rcloneCopy('--metadata', rcloneRemoteOf(first), byRclone.root);
  await rcloneCopy('--metadata', folder.root, rcloneRemoteOf(second));
  await copy(second, byFerry);
  for (const { root } of [byRclone, byFerry]) expect(modesIn(root)).toEqual(modesIn(folder.root));
});

test("a change of mode keeps an object's own headers and tags", async () => {
  const [folder, bucket] = [folderWith({ 'page.html': 'text' }), await s3Store(minio.server)];
  const own = { ContentType: 'text/x-odd', CacheControl: 'no-cache', StorageClass: 'REDUCED_REDUNDANCY' };
  fs.utimesSync(join(folder.root, 'page.html'), 1e9, 1e9);
  await bucket.put({ 'page.html': 'text' }, { ...own, Tagging: 'a=b', Metadata: { mine: '1', mtime: '1000000000' } });
  const site = await copy(folder, bucket, { isSkipExistFile: true });
  expect((await site.stat()).skips).toEqual({ unchanged: 1 });
  expect(await bucket.call('headObject', { Key: 'data/page.html' })).toMatchObject({
    ...own,
    Metadata: { mine: '1', mode: '100644', uid: '0' },
  });
  expect((await bucket.call('getObjectTagging', { Key: 'data/page.html' })).TagSet).toEqual([{ Key: 'a', Value: 'b' }]);
});

test('a change of mode keeps the ACL of an OSS object, and a bucket with versions gets none for a first mode', async () => {
  const oss = await stopAfterTest(new MockOss().start());
  const [folder, plain, versioned] = [folderWith({ file: 'text' }), ossStore(oss), ossStore(oss, true)];
  fs.utimesSync(join(folder.root, 'file'), 1e9, 1e9);
  const notKept = [];
  for (const bucket of [plain, versioned]) {
    await bucket.put({ file: 'text' }, { 'x-oss-object-acl': 'private', 'x-oss-meta-mtime': '1000000000' });
    notKept.push((await (await copy(folder, bucket, { isSkipExistFile: true })).stat()).notKept);
  }
  expect(plain.objects.get('data/file')).toMatchObject([
    { headers: { 'x-oss-object-acl': 'private', 'x-oss-meta-mode': '100644' } },
  ]);
  expect([versioned.objects.get('data/file').length, notKept]).toEqual([1, [{}, { mode: 1, owner: 1 }]]);
});

test('a private directory counts as not kept in a bucket', async () => {
  const folder = folderWith({ 'private/file': 1, 'public/file': 1 });
  fs.chmodSync(join(folder.root, 'private'), 0o700);
  expect((await (await copy(folder, await BUCKETS.OSS())).stat()).notKept).toEqual({ mode: 1 });
});
