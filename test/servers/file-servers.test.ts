import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Link } from '../../scripts/lab/link.ts';
import { startNginx, startPureFtpd, startSshd, startVsftpd } from '../../scripts/lab/servers.ts';
import { CopySite } from '../support/copy-site.ts';
import { ftpProxy } from '../support/ftp.ts';
import { httpProxy } from '../support/http-proxy.ts';
import { serverForFile, stopAfterTest } from '../support/server-lifetime.ts';
import { urlListStore } from '../support/server-stores.ts';
import { folderStore, folderWith } from '../support/test-stores.ts';
import { KIB, manyFiles, MIB, pathsIn, seededBytes, snapshot, temporariesIn, utf8 } from '../support/trees.ts';

const [sshd, vsftpd, nginx] = [startSshd, startVsftpd, startNginx].map(serverForFile);
const withAddressOf = (store, { address }) => ({ ...store, keys: { ...store.keys, Domain: address } });
const guestOf = ({ keys, directory }) => ({
  ...keys,
  AccessKey: 'guest',
  PrivateKeyFile: undefined,
  SecretKey: fs.readFileSync(join(directory, 'guest.txt'), 'utf8').trim(),
});

describe.each([
  ['SFTP', sshd],
  ['FTP', vsftpd],
])('a large file over %s', (_, holder) => {
  const SIZE = 40 * MIB;

  test.each(['up', 'down'])('goes on %s after a crash, from what was saved', async (direction) => {
    const { keys } = holder.server;
    const stores =
      direction === 'up'
        ? [folderWith({ large: SIZE }), folderStore(keys)]
        : [folderWith({ large: SIZE }, keys), folderStore()];
    const site = new CopySite(...stores, { maxBandwidth: '5m', auditMode: 'detailed' });
    await site.must('start');
    await site.must('submit', site.jobFile);
    await site.untilRun((run) => run.bytes.partial > SIZE / 2);
    await site.kill('worker');
    // Damage the start of the temporary. If the next attempt sent the start again, verification would pass at the first
    // try.
    const temporary = fs.openSync(join(stores[1].root, temporariesIn(stores[1].root)[0]), 'r+');
    fs.writeSync(temporary, Buffer.alloc(9), 0, 9, 0);
    await site.must('update', 'job', '--set', 'maxBandwidth=off');
    expect((await site.expectSuccess()).map((row) => [row[11], row[15]])).toEqual([['2', 'read-back']]);
  });
});

describe('SFTP', () => {
  test('an unknown or wrong host key is refused with what to set, and then a password works', async () => {
    const site = new CopySite(folderWith({ file: 1 }, { ...guestOf(sshd.server), HostKey: undefined }), folderStore());
    const fingerprint = execFileSync('ssh-keygen', ['-lf', join(sshd.server.directory, 'host.pub')], {
      encoding: 'utf8',
    }).split(' ')[1];
    expect((await site.run()).err).toContain(
      `is not known; if ssh-keygen -l on the server agrees, set srcHostKey=${fingerprint}\n`,
    );
    expect((await site.run(`srcHostKey=SHA256:${'A'.repeat(43)}`)).err).toContain('is not the one in srcHostKey');
    site.environment = { WRONG: 'wrong' };
    expect((await site.run(`srcHostKey=${fingerprint}`, 'srcSecretKey=${env:WRONG}')).err).toContain(
      'the login was refused',
    );
    await site.expectSuccess(`srcHostKey=${fingerprint}`);
  });

  test('modes, owners and times are kept both ways, and nothing is written through a link', async () => {
    const [first, middle, last] = [
      folderWith({ 'd/file': 1, 'empty/': '' }),
      folderStore(sshd.server.keys),
      folderStore(),
    ];
    for (const path of ['d/file', 'd', 'empty']) fs.utimesSync(join(first.root, path), 1e9, 1e9);
    fs.chownSync(join(first.root, 'd/file'), 0, 4321);
    fs.chmodSync(join(first.root, 'd/file'), 0o2750);
    await new CopySite(first, middle, { preserve: 'mode,owner' }).expectSuccess();
    await new CopySite(middle, last, { preserve: 'mode,owner,setid' }).expectSuccess();
    expect(snapshot(last.root)).toEqual(snapshot(first.root));
    expect(fs.statSync(join(last.root, 'd/file'))).toMatchObject({ mode: 0o102750, gid: 4321 });

    const [linked, outside] = [folderStore(sshd.server.keys), folderStore()];
    fs.symlinkSync(outside.root, join(linked.root, 'd'));
    expect((await new CopySite(first, linked).run()).code).toBe(1);
    expect(pathsIn(outside.root)).toEqual([]);
  });

  test('names that are not UTF-8 fail, and do not count as vanished', async () => {
    const source = folderWith(
      { 'one\xff': 1, 'dir\xff/inner': 1, 'twins/a\xff': 1, 'twins/a\xfe': 1, good: 1 },
      sshd.server.keys,
    );
    const site = new CopySite(source, folderStore());
    await site.run();
    expect(Object.values(site.failureCauses).every((cause) => cause.includes('not UTF-8'))).toBe(true);
    expect((await site.stat()).files).toMatchObject({ transferred: 1, skipped: 0, failed: site.rows().length - 1 });
    expect(
      Object.keys(site.failureCauses)
        .map((path) => path.slice(source.root.length + 1).replace(/[^ -~]+/, '?'))
        .sort(),
    ).toEqual(['dir?', 'one?', 'twins', 'twins/a?']);
  });

  test('a directory that may be read but not searched fails, and does not count as empty', async () => {
    const source = folderWith({ 'closed/inner': 1, 'empty/': '', good: 1 }, guestOf(sshd.server));
    fs.chmodSync(join(source.root, 'closed'), 0o644);
    const site = new CopySite(source, folderStore());
    expect((await site.run()).code).toBe(1);
    expect(site.failureCauses).toEqual({ [`${source.root}/closed`]: expect.stringContaining('Permission denied') });
  });

  test('a server with short reads, no extensions and one channel is read, and its files replaced', async () => {
    const { keys } = await stopAfterTest(
      startSshd({
        settings: ['MaxSessions 1'],
        subsystem: `/usr/bin/python3 ${resolve('test/support/odd-sftp-server.py')} short-reads`,
      }),
    );
    const files = { ...manyFiles(50, 20 * KIB), large: 2 * MIB };
    await new CopySite(
      folderWith(files, { ...keys, MaxOpenFiles: 1 }),
      folderWith({ large: 'old', 'd0/f1': 'old' }, keys),
    ).expectSuccess();
  });

  test("with one open file on one connection, a listing still recognises ferry's own folder", async () => {
    const keys = { ...sshd.server.keys, MaxOpenFiles: 1, MaxConnections: 1 };
    const site = new CopySite(folderWith({ file: 'text' }), folderStore(keys));
    await site.must('run', site.jobFile, '--set', 'manifest=true');
    expect(await site.stat()).toMatchObject({ verdict: 'identical', files: { transferred: 1 } });
  });

  test('with one open file on one connection, the manifest of a large directory is read', async () => {
    const files = Object.fromEntries(Array.from({ length: 700 }, (_, index) => [`f${index}`, 1]));
    const firstLeg = folderStore();
    const first = new CopySite(folderWith(files), firstLeg, { manifest: true });
    await first.must('run', first.jobFile);
    const keys = { ...sshd.server.keys, MaxOpenFiles: 1, MaxConnections: 1, Prefix: firstLeg.root };
    const site = new CopySite({ ...firstLeg, keys }, folderStore());
    await site.must('run', site.jobFile);
    expect(await site.stat()).toMatchObject({ verdict: 'identical', sourceManifest: { unlisted: 0 } });
  });

  test('a copy and an audit continue after each cut connection, and no more than the cap are open', async () => {
    const link = Object.assign(await stopAfterTest(Link.to(sshd.server.port)), { cutEveryBytes: 12 * MIB });
    const source = withAddressOf(folderWith({ large: 50 * MIB }, { ...sshd.server.keys, MaxConnections: 1 }), link);
    const site = new CopySite(source, folderStore());
    await site.expectSuccess();
    const cutsOfCopy = link.cuts;
    await site.expectSuccess('jobName=audit', 'jobType=audit');
    expect([cutsOfCopy > 3, link.cuts - cutsOfCopy > 3, link.mostConnections]).toEqual([true, true, 1]);
  });

  test('one large file goes to a server with high latency on several connections, and through a cut', async () => {
    const link = Object.assign(await stopAfterTest(Link.to(sshd.server.port, 20)), { cutEveryBytes: 90 * MIB });
    await new CopySite(
      folderWith({ large: 120 * MIB }),
      withAddressOf(folderStore(sshd.server.keys), link),
    ).expectSuccess();
    expect(link.cuts).toBe(1);
    expect(link.bytesEach.filter((bytes) => bytes > 2 * MIB).length).toBeGreaterThan(3);
  });

  test('a full disk interrupts the job until there is room', async () => {
    const destination = folderStore();
    execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=1m', 'tmpfs', destination.root]);
    const server = await startSshd();
    onTestFinished(() => server.stop().then(() => execFileSync('umount', ['--lazy', destination.root])));
    const site = new CopySite(folderWith({ large: 3 * MIB }), {
      ...destination,
      keys: { ...server.keys, Prefix: destination.root },
    });
    const copying = site.expectSuccess();
    expect((await site.untilRun((run) => run.copyOutage)).copyOutage).toContain("the server's disk is full");
    execFileSync('mount', ['-o', 'remount,size=10m', destination.root]);
    await copying;
  });
});

describe('FTP', () => {
  const behindProxy = async (store, changes) =>
    withAddressOf(store, await stopAfterTest(ftpProxy(vsftpd.server.port, changes)));

  test('times are exact where LIST gives only a day, both ways, and names are converted from and to GBK', async () => {
    const gbk = { ...vsftpd.server.keys, Charset: 'gbk' };
    const [first, middle, last] = [folderWith({ '\xd6\xd0/\xce\xc4': 1 }, gbk), folderStore(), folderStore(gbk)];
    fs.utimesSync(Buffer.from(`${first.root}/\xd6\xd0/\xce\xc4`, 'latin1'), 1, 1_703_980_799);
    expect((await new CopySite(first, middle).run()).code).toBe(0);
    expect(snapshot(middle.root)[utf8('中/文')]).toMatch(/@1703980799000000$/);
    await new CopySite(middle, last).run();
    expect(snapshot(last.root)['\xd6\xd0/\xce\xc4']).toBe(snapshot(first.root)['\xd6\xd0/\xce\xc4']);
  });

  test('a listing that the server cuts short is a failure', async () => {
    const { keys } = await stopAfterTest(startPureFtpd('-L', '10:5'));
    const site = new CopySite(folderWith(manyFiles(20, 1), keys), folderStore());
    expect((await site.run()).code).toBe(1);
    expect(Object.values(site.failureCauses)).toEqual([expect.stringContaining('cut the listing short')]);
  });

  test('a malformed line, and a directory or file that the user may not read, fail and hide no others', async () => {
    const source = folderWith({ 'odd/new\nline': 1, 'odd/good': 1, good: 1 }, vsftpd.server.keys);
    const site = new CopySite(source, folderStore());
    expect((await site.run()).code).toBe(1);
    expect((await site.stat()).files.transferred).toBe(2);

    const closed = folderWith({ 'closed/inner': 1, secret: 1, good: 1 }, (await stopAfterTest(startPureFtpd())).keys);
    for (const name of ['closed', 'secret']) fs.chmodSync(join(closed.root, name), 0);
    const other = new CopySite(closed, folderStore());
    await other.run();
    expect((await other.stat()).files).toMatchObject({ transferred: 1, failed: 2, skipped: 0 });
  });

  test('a name that a command cannot carry fails, and forges no command', async () => {
    const [commands, destination] = [[], folderStore(vsftpd.server.keys)];
    const site = new CopySite(
      folderWith({ 'a\r\nDELE b': 1, 'blank ': 1, good: 1 }),
      await behindProxy(destination, {
        command: (line) => {
          commands.push(line);
          return line;
        },
      }),
    );
    await site.run();
    expect(Object.values(site.failureCauses)).toEqual(Array(2).fill(expect.stringContaining('FTP cannot carry')));
    expect([pathsIn(destination.root), commands.includes('DELE b')]).toEqual([['good'], false]);
  });

  test.each([1, 2])('a server that takes %d connections is enough', async (count) => {
    const { keys } = await stopAfterTest(startVsftpd({ settings: [`max_clients=${count}`] }));
    const [first, middle] = [folderWith(manyFiles(60, 20 * KIB, 10)), folderStore(keys)];
    await new CopySite(first, middle, { taskObjectCountLimit: 10 }).expectSuccess();
    await new CopySite(middle, folderStore(), { taskObjectCountLimit: 10 }).expectSuccess();
  });

  test('a silent port from EPSV leads to PASV, whose address is not trusted', async () => {
    const closed = createServer();
    await once(closed.listen(0, '127.0.0.1'), 'listening');
    const { port } = closed.address();
    closed.close();
    const reply = (line) =>
      line.replace(/^229 .*/, `229 (|||${port}|)`).replace(/^(227 .*\()127,0,0,1/, '$1127,0,0,99');
    await new CopySite(
      await behindProxy(folderWith(manyFiles(5, 1), vsftpd.server.keys), { reply }),
      folderStore(),
    ).expectSuccess();
  });

  test('a closing reply that never comes costs a download only time', async () => {
    let isAfterRetr = false;
    const command = (line) => {
      isAfterRetr = line.startsWith('RETR');
      return line;
    };
    const reply = (line) => (isAfterRetr && line.startsWith('226') ? undefined : line);
    await new CopySite(
      await behindProxy(folderWith({ file: MIB }, vsftpd.server.keys), { command, reply }),
      folderStore(),
    ).expectSuccess();
  });

  test('a server that refuses to rename fails the job at once, and leaves no temporary', async () => {
    const destination = folderStore((await stopAfterTest(startVsftpd({ settings: ['cmds_denied=RNFR'] }))).keys);
    expect((await new CopySite(folderWith({ file: 1 }), destination).run()).err).toMatch(
      /cannot rename .*Permission denied/,
    );
    expect(pathsIn(destination.root)).toEqual([]);
  });

  test('an untrusted certificate is refused', async () => {
    const { keys } = await stopAfterTest(startVsftpd({ hasTls: true }));
    const site = new CopySite(folderWith({ file: 20 * MIB }), folderStore({ ...keys, CaFile: undefined }), {
      auditMode: 'detailed',
    });
    expect((await site.run()).err).toContain('name its authority in');
    await site.expectSuccess(`destCaFile=${keys.CaFile}`);
  });
});

describe('an HTTP list', () => {
  function withListText(store, text) {
    fs.writeFileSync(store.jobKeys.httpListFilePath, text);
    return store;
  }

  test('takes both formats as people save them; a URL that is wrong fails, and a later run copies what changed', async () => {
    const store = urlListStore(nginx.server);
    store.put({ 'a/b.txt': 5000, [utf8('中 文')]: 2, other: 3, nothing: 0 });
    const base = `${nginx.server.address}/files${store.root}/`;
    const lines = [
      `${base}   a/b.txt `,
      '',
      `${base}\t%E4%B8%AD%20文`,
      `http://${base}other?signature=hunter2\tnew name`,
      `${base} a/b.txt`,
      `${base} nothing`,
    ];
    const wrong = [`${base} missing`, `${nginx.server.address}/loop/ round`];
    const folder = folderStore();
    const site = new CopySite(withListText(store, `\ufeff${[...lines, ...wrong].join('\r\n')}`), folder, {
      isIncremental: true,
    });
    await site.run();
    const { other, ...same } = store.readFiles();
    expect(folder.readFiles()).toEqual({ ...same, 'new name': other });
    expect(site.failureCauses).toEqual({
      missing: expect.stringContaining('HTTP 404'),
      round: expect.stringContaining('redirected more than'),
    });

    store.put({ other: 'changed' });
    withListText(store, lines.join('\n'));
    await site.must('run', site.jobFile);
    expect(await site.stat()).toMatchObject({ files: { transferred: 1 }, skips: { unchanged: 3 } });
    expect(site.log('fileStatusForSls_v1.log').join()).not.toContain('hunter2');
  });

  test.each([
    ['one-column', ':2: write the start of a URL'],
    ['127.0.0.1:1/other/ a', ':2: an earlier line gives the name a to another URL'],
    ['ftp://127.0.0.1/ b', ':2: the URL is not one of http'],
  ])('the line %j stops the job before it begins', async (line, message) => {
    const site = new CopySite(
      withListText(urlListStore(nginx.server), `${nginx.server.address}/ a\n${line}\n`),
      folderStore(),
    );
    expect((await site.run()).err).toContain(message);
  });

  test.each([
    ['files', 5],
    ['whole', 1],
    ['chunked', 2],
  ])('a large file from /%s takes %d streams', async (location, streams) => {
    const proxy = await stopAfterTest(
      httpProxy(nginx.server.port, async (request, pass) => {
        request.url = request.url.replace('/chunked', '/whole');
        const reply = await pass();
        if (location === 'chunked') delete reply.headers['content-length'];
        return reply;
      }),
    );
    const store = urlListStore(proxy, location);
    store.put({ large: seededBytes(5 * MIB) });
    await new CopySite(store, folderStore(), {
      multipartUploadThreshold: '1m',
      multipartUploadPartSize: '1m',
    }).expectSuccess();
    expect(proxy.requests.filter(({ headers }) => headers.range !== 'bytes=0-0')).toHaveLength(streams);
  });
});

test('a job keeps its history when its server gets another address, and compares the files there afresh', async () => {
  const [store, copy] = [folderWith({ same: 'same', swapped: 'old' }, vsftpd.server.keys), folderStore()];
  const site = new CopySite(store, copy, { isIncremental: true });
  await site.must('start');
  await site.expectSuccess();
  const proxy = await stopAfterTest(ftpProxy(vsftpd.server.port, {}));
  await site.must('update', 'job', '--set', `srcDomain=${proxy.address}`);
  const { mtime } = fs.statSync(join(store.root, 'swapped'));
  fs.writeFileSync(join(store.root, 'swapped'), 'new');
  fs.utimesSync(join(store.root, 'swapped'), mtime, mtime);
  expect(await site.nextRun('finish')).toMatchObject({ files: { transferred: 1 }, sourceMayBeDeleted: true });
  expect(fs.readFileSync(join(copy.root, 'swapped'), 'utf8')).toBe('new');
});

test('copy takes a single file from a server', async () => {
  const [store, copy] = [folderWith({ wanted: 1, other: 1 }, vsftpd.server.keys), folderStore()];
  const site = new CopySite(store, copy);
  await site.must('copy', `${store.keys.Domain}${store.root}/wanted`, copy.root);
  expect(pathsIn(copy.root)).toEqual(['wanted']);
});
