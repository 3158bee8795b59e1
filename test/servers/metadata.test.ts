// Tests that a copy between folders keeps all metadata under root, and counts what another user cannot keep.

import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { manifestIn } from '../support/manifests.ts';
import { Disk, mountTmpfs } from '../support/mounts.ts';
import { memberNamesIn, packsIn, unpackedCopyOf } from '../support/gnu-tar.ts';
import { runIn, writeRichTree } from '../support/rich-tree.ts';
import { rsyncDifferences } from '../support/rsync.ts';
import { Site } from '../support/site.ts';
import { allocatedBytesOf, filesIn, inodesIn, KIB, manyFiles, MIB, modesIn, writeTree } from '../support/trees.ts';

/** Without these capabilities, root may set no more metadata than any other user. */
const LIKE_A_USER = ['setpriv', '--bounding-set=-chown,-fowner,-fsetid,-setfcap,-sys_admin'];

/** Each command changes one kind of metadata of one entry. */
const CHANGES = {
  'team/plan': 'chown 1:2',
  'team/deep/granted': 'setfacl -x u:77',
  'private/key': 'setfattr -x user.colour',
  large: 'setfattr -n user.new -v 1',
  program: 'chmod u-s',
  dangling: 'chown -h 3:4',
  inheriting: 'setfacl -k',
  private: 'chmod 750',
  empty: 'setfattr -n user.new -v 1',
};
const changeMetadata = (folder) =>
  runIn(
    folder,
    Object.entries(CHANGES)
      .map(([path, command]) => `${command} ${path}`)
      .join(';'),
  );

function richSite() {
  const site = new Site();
  site.launcher = [];
  writeRichTree(site.source);
  return site;
}

const expectFaithful = (site) => expect(rsyncDifferences(site.source, site.destination)).toEqual([]);

/** A symbolic link is made again for a new owner, which moves no content. */
function inodesOfFiles({ destination }) {
  return Object.entries(inodesIn(destination)).filter(([path]) => fs.lstatSync(join(destination, path)).isFile());
}

test('with no key set, rsync finds no difference, and a change of metadata alone sends no bytes', async () => {
  const site = richSite();
  await site.firstRun({ isIncremental: true });
  expectFaithful(site);
  expect((await site.stat()).notKept).toEqual({});
  const inodes = inodesOfFiles(site);
  changeMetadata(site.source);
  runIn(site.source, 'chown 9:9 .; setfacl -m u:1:x .');
  expect(await site.nextRun()).toMatchObject({ bytes: { transferred: 0 }, notKept: {} });
  expectFaithful(site);
  expect(await site.nextRun('finish')).toMatchObject({ verdict: 'identical', files: { transferred: 0 } });
  expect(inodesOfFiles(site)).toEqual(inodes);
});

test.each([
  ['isSkipExistFile', { jobName: 'again', isSkipExistFile: true }],
  ['an update of preserve', undefined],
])('after %s, copies that were made without metadata get it in place', async (_, keys) => {
  const site = richSite();
  runIn(site.source, 'rm plan private/plan team/link');
  await site.firstRun({ preserve: 'none', isIncremental: keys === undefined });
  const inodes = inodesOfFiles(site);
  if (keys === undefined) {
    await site.must('update', 'job', '--set', 'preserve=mode,owner,acl,xattr');
    await site.nextRun();
  } else {
    await site.must('run', site.job(keys));
  }
  // A new job does not change a top folder that was not empty.
  expect(rsyncDifferences(site.source, site.destination).filter((line) => !line.endsWith(' ./'))).toEqual([]);
  expect(inodesOfFiles(site)).toEqual(inodes);
});

test('an audit names each entry whose metadata differs, and the closing check mends them all', async () => {
  const site = richSite();
  await site.firstRun({ isIncremental: true });
  const audit = () => site.ferry('run', site.job({ jobName: 'audit', jobType: 'audit' }));
  expect(await audit()).toMatchObject({ code: 0 });
  changeMetadata(site.destination);
  expect(await audit()).toMatchObject({ code: 1 });
  const folder = (await site.must('report', 'audit')).trim();
  const failed = runIn(folder, 'tail -qn +2 failed_list/*');
  for (const path of Object.keys(CHANGES))
    expect(decodeURIComponent(failed)).toMatch(new RegExp(`/${path}/?,.*the copy has`));
  expect((await site.nextRun('finish')).verdict).toBe('identical');
  expectFaithful(site);
});

test('ownerMap changes owners and ACLs, by name or by number', async () => {
  const site = new Site({ byNumber: 1, byName: 1, unmapped: 1 });
  runIn(site.source, 'chown 1234:1234 byNumber; chown daemon:daemon byName; chown 7:7 unmapped');
  runIn(site.source, 'chmod 644 *; setfacl -m u:1234:r unmapped');
  const ownerMap = join(site.root, 'owners');
  fs.writeFileSync(ownerMap, '\ufeff# accounts\r\nuser 1234 nobody\r\n  USER daemon 500\r\ngroup daemon\t600\r\n');
  await site.must('run', site.job({ ownerMap }));
  expect(modesIn(site.destination)).toEqual({ byNumber: '644 65534:1234', byName: '644 500:600', unmapped: '644 7:7' });
  expect(runIn(site.destination, 'getfacl -n unmapped')).toContain('user:65534:r--');
  await site.must('run', site.job({ jobName: 'audit', jobType: 'audit', ownerMap }));
});

test('a user who is not root keeps what they can, the rest is counted, and root restores it from the manifest', async () => {
  const site = richSite();
  site.launcher = LIKE_A_USER;
  await site.must('run', site.job({ manifest: true }));
  const { verdict, notKept } = await site.stat();
  expect([verdict, notKept.owner, notKept.hardlinks, notKept.setid]).toEqual(['identical', 12, undefined, 3]);
  expect(runIn(site.destination, 'getfattr --only-values -n user.colour private/key')).toBe('blue');
  expect(manifestIn(site.destination).lines.program).toMatchObject({
    mode: '6755',
    user: 5,
    lacks: ['owner', 'setid'],
  });
  expect(
    await site.ferry('run', site.job({ jobName: 'strict', destPrefix: `${site.destination}-2`, preserve: 'owner' })),
  ).toMatchObject({
    code: 1,
    err: expect.stringContaining('did not keep the owner'),
  });

  const second = new Site();
  second.launcher = [];
  await second.must('run', second.job({ srcPrefix: site.destination, preserve: 'acl,xattr,hardlinks,sparse,setid' }));
  // Only root can see the attributes in `trusted.`.
  expect(rsyncDifferences(site.source, second.destination)).toEqual(['.f........x large']);
});

test('an attribute that does not fit the destination is counted, and fails if preserve names attributes', async () => {
  const site = new Site();
  new Disk('xfs').mountAt(site.source);
  new Disk('ext4').mountAt(site.destination);
  writeTree(site.source, { file: 1 });
  runIn(site.source, `setfattr -n user.long -v ${'x'.repeat(20 * KIB)} file; setfattr -n user.short -v 1 file`);
  const keys = { destPrefix: join(site.destination, 'copy') };
  expect(await site.must('run', site.job(keys))).toContain('Not kept: the extended attributes of 1 path');
  expect(runIn(keys.destPrefix, 'getfattr file')).toContain('user.short');
  expect(await site.ferry('run', site.job({ ...keys, preserve: 'xattr' }))).toMatchObject({ code: 1 });
});

test('two small pools take a tree with holes, and a new home restores it from them or names what is missing', async () => {
  const site = richSite();
  writeTree(site.source, manyFiles(30, 200 * KIB, 5));
  const pools = ['pool0', 'pool1'].map((name) => join(site.root, name));
  for (const pool of pools) mountTmpfs(pool, '8m');
  site.setSystemKeys({ storagePools: pools.join(), poolReserve: '1m' });
  const folders = pools.map((pool) => join(pool, 'data'));
  await site.must('run', site.job({ destPrefix: folders[0], destOverflowPrefix: folders[1] }));
  for (const folder of folders) {
    const listed = Object.values(manifestIn(folder).lines).filter(({ type }) => type !== 'directory');
    expect(listed.map(({ path }) => path).sort()).toEqual(Object.keys(inodesIn(folder)).sort());
  }

  const second = new Site();
  second.launcher = [];
  await second.must('verify', ...folders.toReversed());
  for (const [present, missing] of [folders, folders.toReversed()]) {
    const failure = { code: 1, err: expect.stringContaining(`has also written to ${missing}`) };
    expect(await second.ferry('verify', present)).toMatchObject(failure);
    expect(await second.ferry('run', second.job({ srcPrefix: present }))).toMatchObject(failure);
  }
  expect(filesIn(second.destination)).toEqual([]);
  expect(await second.must('errors', 'job')).toContain('ferry finish job --set srcOverflowPrefix=FOLDER');
  const preserve = 'acl,xattr,hardlinks,sparse,setid';
  await second.must('run', second.job({ srcPrefix: folders[0], srcOverflowPrefix: folders[1], preserve }));
  expect(rsyncDifferences(site.source, second.destination)).toEqual([]);
  expect(allocatedBytesOf(join(second.destination, 'image'))).toBeLessThan(MIB);
});

test('GNU tar and a second leg restore every kind of metadata from packs', async () => {
  const site = new Site();
  site.launcher = [];
  writeRichTree(site.source);
  await site.must('run', site.job({ pack: 'tar' }));
  expect(memberNamesIn(site.destination)).toEqual([
    'capable',
    'inheriting/heir',
    'private/key',
    'program',
    'team/deep/granted',
  ]);
  expect(rsyncDifferences(site.source, unpackedCopyOf([site.destination]))).toEqual([]);
  await site.must('run', site.job({ pack: 'tar', jobName: 'audit', jobType: 'audit' }));
  expect(await site.stat('audit')).toMatchObject({ verdict: 'identical' });
  const destPrefix = join(site.root, 'second');
  const preserve = 'setid,acl,xattr,hardlinks,sparse';
  await site.must('run', site.job({ jobName: 'second', srcPrefix: site.destination, destPrefix, preserve }));
  expect(rsyncDifferences(site.source, destPrefix)).toEqual([]);

  // A pack alone gives its directories their permissions.
  const bare = join(site.root, 'bare');
  fs.mkdirSync(bare);
  for (const pack of packsIn(site.destination)) runIn(bare, `tar -xpf ${pack} --warning=none`);
  expect(fs.statSync(join(bare, 'private'))).toMatchObject({ mode: 0o40700, uid: 42 });
});
