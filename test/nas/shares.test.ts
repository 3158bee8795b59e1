import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { mount, mountTmpfs, unmount } from '../support/mounts.ts';
import { PROTOCOLS, Share } from '../support/shares.ts';
import { Site } from '../support/site.ts';
import { filesIn, KIB, manyFiles, modesIn, snapshot, textsIn, writeTree } from '../support/trees.ts';

const NOBODY = 65534;

test.each(Object.keys(PROTOCOLS))(
  '%s: a remount needs no operator, another share interrupts the job, and deletions and renames are followed',
  async (protocol) => {
    const site = new Site();
    const [source, destination, otherShare] = [new Share(protocol), new Share(protocol), new Share(protocol)];
    writeTree(source.served, manyFiles(40, 4 * KIB, 10));
    source.mountAt(site.source);
    destination.mountAt(site.destination);
    await site.must('start');
    await site.must('submit', site.job({ isIncremental: true, maxFilesPerSecond: 1 }));
    await site.untilRun((run) => run.files.transferred > 0);

    destination.unmount();
    await site.untilRun((run) => run.copyOutage?.includes('put the mount back'));
    expect(fs.readdirSync(site.destination)).toEqual([]);
    otherShare.mountAt(site.destination);
    await site.untilRun((run) => run.copyOutage?.includes('put the old one back'));
    expect(fs.readdirSync(otherShare.served)).toEqual([]);
    otherShare.unmount();
    await site.must('update', 'job', '--set', 'maxFilesPerSecond=off');
    destination.mountAt(site.destination);
    await site.must('wait', 'job');

    // Mount each share again with a different device number, as happens after a reboot.
    const { dev } = fs.statSync(site.source);
    for (const share of [source, destination]) share.unmount();
    for (const name of ['one', 'two']) mountTmpfs(join(site.root, name), '1m');
    writeTree(source.served, { 'd0/new': 10 });
    source.mountAt(site.source);
    destination.mountAt(site.destination);
    expect(fs.statSync(site.source).dev).not.toBe(dev);
    await site.must('finish', 'job');
    await site.must('wait', 'job');
    expect(await site.stat()).toMatchObject({ state: 'succeed', files: { transferred: 1, skipped: 40 } });
    expect(snapshot(destination.served)).toEqual(snapshot(source.served));

    fs.rmSync(join(site.source, 'd1'), { recursive: true });
    fs.renameSync(join(site.source, 'd2'), join(site.source, 'renamed'));
    await site.must('finish', 'job', '--set', 'onSourceDelete=trash');
    await site.must('wait', 'job');
    expect(await site.stat()).toMatchObject({ verdict: 'identical', files: { moved: 10, trashed: 10 } });
    expect(textsIn(destination.served)).toEqual(textsIn(source.served));
  },
);

test('under root_squash, a copy that loses its owner is narrowed, and its new owner can read it', async () => {
  const site = new Site({ 'team/shared': 1, 'team/public': 1, 'team/sealed': 1 });
  site.launcher = [];
  const modes = { 'team/': 0o750, 'team/shared': 0o640, 'team/public': 0o2644, 'team/sealed': 0 };
  for (const [path, mode] of Object.entries(modes)) {
    fs.chownSync(join(site.source, path), 1000, 1000);
    fs.chmodSync(join(site.source, path), mode);
  }
  fs.mkdirSync(site.destination);
  mount('-t', 'nfs', '-o', 'vers=3,nolock', '127.0.0.1:/srv/squashed', site.destination);
  onTestFinished(() => unmount(site.destination));
  await site.must('run', site.job({ destPrefix: join(site.destination, 'copy'), auditMode: 'detailed' }));
  expect(modesIn('/srv/squashed/copy')).toEqual({
    'team/': `700 ${NOBODY}:${NOBODY}`,
    'team/shared': `600 ${NOBODY}:${NOBODY}`,
    'team/public': `644 ${NOBODY}:${NOBODY}`,
    'team/sealed': `400 ${NOBODY}:${NOBODY}`,
  });
  expect((await site.stat()).notKept).toEqual({ owner: 5, mode: 3, setid: 1 });
});

test.each(['NFSv3', 'NFSv4.2'])(
  '%s: an ACL that is not kept narrows the copy, and one of the destination is not inherited',
  async (protocol) => {
    const site = new Site();
    const [source, destination] = [new Share(protocol), new Share(protocol)];
    writeTree(source.served, { listed: 1, plain: 1 });
    fs.chmodSync(join(source.served, 'listed'), 0o600);
    fs.chmodSync(join(source.served, 'plain'), 0o640);
    execFileSync('setfacl', ['-m', 'u:1234:rw', join(source.served, 'listed')]);
    execFileSync('setfacl', ['-d', '-m', 'u:4321:rwx', destination.served]);
    source.mountAt(site.source);
    destination.mountAt(site.destination);
    await site.must('run', site.job({ preserve: 'mode' }));
    expect(modesIn(destination.served)).toEqual({ listed: '600 0:0', plain: '640 0:0' });
    expect(execFileSync('getfacl', ['-pn', join(destination.served, 'plain')], { encoding: 'utf8' })).not.toContain(
      '4321',
    );
  },
);

test('SMB: a fixed mode interrupts the job at a private file until preserve=none, and a name that differs only in case fails', async () => {
  const site = new Site({ key: 'secret', README: 'upper', readme: 'lower' });
  fs.chmodSync(join(site.source, 'key'), 0o600);
  const share = new Share('SMB');
  share.mountAt(site.destination);
  await site.must('start');
  await site.must('submit', site.job());
  await site.untilRun((run) => /key: .*0755.*0600.*preserve=none/.test(run.copyOutage));
  expect(filesIn(share.served).map((path) => fs.readFileSync(join(share.served, path), 'utf8'))).not.toContain(
    'secret',
  );

  await site.must('update', 'job', '--set', 'preserve=none');
  expect(await site.ferry('wait', 'job')).toMatchObject({
    code: 1,
    err: expect.stringContaining('1 of 3 files failed'),
  });
  const [copiedName] = filesIn(share.served).filter((path) => path !== 'key');
  expect(filesIn(share.served)).toHaveLength(2);
  expect(fs.readFileSync(join(share.served, copiedName))).toEqual(fs.readFileSync(join(site.source, copiedName)));
});

test('one folder that is mounted over NFS and over SMB is refused', async () => {
  const site = new Site();
  const share = new Share('NFSv3');
  writeTree(share.served, { file: 1 });
  share.mountAt(site.source);
  new Share('SMB', share.served).mountAt(site.destination);
  const before = snapshot(share.served);
  expect(await site.ferry('run', site.job())).toMatchObject({
    code: 1,
    err: expect.stringContaining('choose another destination'),
  });
  expect(snapshot(share.served)).toEqual(before);
});
