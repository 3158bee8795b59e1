// Tests file servers that lack optional commands, and those that hand each file out only once.

import fs from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { startProftpd, startSshd, startVsftpd } from '../../scripts/lab/servers.ts';
import { bucketWith, injectReply } from '../support/buckets.ts';
import { CopySite } from '../support/copy-site.ts';
import { ftpProxy } from '../support/ftp.ts';
import { errorReply } from '../support/mock-oss.ts';
import { entriesOf, openAsSource } from '../support/open-store.ts';
import { serverForFile, stopAfterTest } from '../support/server-lifetime.ts';
import { sharedHome } from '../support/shared-home.ts';
import { digestsOf, folderStore, folderWith } from '../support/test-stores.ts';
import { KIB, MIB } from '../support/trees.ts';

const home = sharedHome();
const [vsftpd, proftpd] = [startVsftpd, startProftpd].map((start) => serverForFile(start));
const FILES = { 'a/b/small': 10, 'a b': 20, large: 3 * MIB, empty: 0, 'unused/': '' };
const IN_PARTS = { multipartUploadThreshold: '1m', multipartUploadPartSize: '1m' };

/** A copy that gets the time of its upload must not match its source by chance. */
function folderWithOldFiles() {
  const folder = folderWith(FILES);
  for (const path of Object.keys(FILES)) fs.utimesSync(join(folder.root, path), 1e9, 1e9);
  return folder;
}

async function behindProxy({ port, keys }, replyTo, reply) {
  const command = (line, answer) => {
    const own = replyTo(line);
    return own ? answer(own) : line;
  };
  return { ...keys, Domain: (await stopAfterTest(ftpProxy(port, { command, reply }))).address };
}

describe('an FTP server', () => {
  test.each([
    ['vsftpd', '^LIST -a', '550 No such file: -a'],
    ['vsftpd', '^SIZE', '500 Unknown command.'],
    ['vsftpd', '^SIZE', '550 Permission denied.'],
    ['vsftpd', '^(SIZE|MDTM|MFMT|REST|FEAT|PWD|OPTS|EPSV)', '502 Not implemented.'],
    ['ProFTPD', '^MLS[DT]', '500 Not understood.'],
    ['ProFTPD', '^(SIZE|MDTM)', '500 Not understood.'],
  ])('%s that answers %s with %s is written and read', async (name, pattern, refusal) => {
    const keys = await behindProxy(
      (name === 'vsftpd' ? vsftpd : proftpd).server,
      (line) => new RegExp(pattern).test(line) && refusal,
    );
    const server = folderStore(keys);
    const site = home.copySite(folderWithOldFiles(), server);
    await site.expectSuccess();
    const notKept = pattern.includes('MFMT') ? { times: 4 } : {};
    const { verdict, ...job } = await site.stat();
    expect([verdict, job.notKept]).toEqual(['identical', notKept]);
    const back = folderStore();
    const keysOfSource = Object.entries(server.keys).map(([key, value]) => [`src${key}`, value]);
    await site.must(
      'run',
      site.job({ jobName: 'back', ...Object.fromEntries(keysOfSource), destPrefix: back.root, ...IN_PARTS }),
    );
    expect(await digestsOf(back)).toEqual(await digestsOf(server));
  });

  test.each([
    ['550 No files found.', 0],
    ['450 No files found', 0],
    ['550 Failed to open directory.', 1],
  ])('that answers the listing of an empty directory with %s ends the job with %d', async (refusal, code) => {
    let directory;
    const keys = await behindProxy(vsftpd.server, (line) => {
      directory = /^CWD (.*)/.exec(line)?.[1] ?? directory;
      return line.startsWith('LIST') && directory.endsWith('/unused') && refusal;
    });
    const site = home.copySite(folderWith({ file: 1, 'unused/': '' }, keys), folderStore(), { srcMaxConnections: 1 });
    expect((await site.run()).code).toBe(code);
    expect(Object.keys(site.failureCauses)).toHaveLength(code);
  });

  test('that refuses LIST -a once still shows hidden files', async () => {
    let count = 0;
    const keys = await behindProxy(vsftpd.server, (line) => line === 'LIST -a' && (count += 1) === 1 && '550 Busy.');
    expect(
      (await entriesOf(await openAsSource(folderWith({ '.hidden': 1, shown: 1 }, keys))))
        .map(({ path }) => path)
        .sort(),
    ).toEqual(['.hidden', 'shown']);
  });

  test('whose listing makes two names one fails that directory', async () => {
    const site = home.copySite(folderWith({ 'd/a\n': 1, 'd/a': 2, file: 3 }, vsftpd.server.keys), folderStore());
    expect((await site.run()).code).toBe(1);
    expect(Object.values(site.failureCauses).join()).toContain('shows the name "a" twice');
  });

  test('that lets no upload continue, as ProFTPD by default, takes one that lasts past a checkpoint', async () => {
    const site = home.copySite(folderWith({ large: 130 * MIB }), folderStore(proftpd.server.keys));
    await site.expectSuccess();
    expect((await site.untilRun(Boolean)).profiles.destinations[0].lacksResume).toBe(true);
  });

  test('that denies LIST -a does not get its hidden files taken for an empty directory', async () => {
    const keys = await behindProxy(vsftpd.server, (line) => line.startsWith('LIST -a') && '550 Permission denied.');
    const source = await openAsSource(folderWith({ '.hidden': 1 }, keys));
    await expect(entriesOf(source)).rejects.toThrow('denied');
  });

  test('that gives no size of a file has it fail, and not copied as empty', async () => {
    const hideSize = (line) => line.replace(/size=\d+;/i, '');
    const keys = await behindProxy(
      proftpd.server,
      (line) => line.startsWith('SIZE') && '500 Not understood.',
      hideSize,
    );
    const site = home.copySite(folderWith({ file: 5 }, keys), folderStore());
    expect((await site.run()).code).toBe(1);
    expect(Object.values(site.failureCauses)).toEqual([expect.stringContaining('does not give its size')]);
  });

  test('that removes a file when its download ends loses none', async () => {
    let downloading;
    const note = (line) => void (downloading = /^RETR (.*)/.exec(line)?.[1] ?? downloading);
    const reply = (line) => {
      if (line.startsWith('226') && downloading) fs.rmSync(downloading, { force: true });
      return line;
    };
    const source = folderWith({ a: 1, b: 2 }, await behindProxy(vsftpd.server, note, reply));
    const [before, destination] = [await digestsOf(source), folderStore()];
    expect((await home.copySite(source, destination, { srcMaxConnections: 1 }).run()).code).toBe(0);
    expect([await digestsOf(source), await digestsOf(destination)]).toEqual([{}, before]);
  });
});

describe('an SFTP server', () => {
  test.each([
    ['setstat,fsetstat,lsetstat', { times: 4, mode: expect.any(Number) }],
    ['fsetstat', { mode: expect.any(Number) }],
    ['fstat,realpath,fsync,posix-rename,statvfs', {}],
  ])('without %s is written and read, and does not keep %j', async (requests, notKept) => {
    const { keys } = await stopAfterTest(startSshd({ subsystem: `internal-sftp -P ${requests}` }));
    const server = folderStore(keys);
    const site = new CopySite(folderWithOldFiles(), server);
    site.launcher = [];
    await site.expectSuccess();
    const job = await site.stat();
    expect([job.verdict, job.notKept]).toEqual(['identical', notKept]);
    await home.copySite(server, folderStore()).expectSuccess();
  });

  test('with only a SHA-1 key exchange is refused with the key to set, which then works', async () => {
    const settings = ['KexAlgorithms diffie-hellman-group14-sha1', 'Ciphers aes128-cbc'];
    const site = home.copySite(
      folderWith({ file: 1 }, (await stopAfterTest(startSshd({ settings }))).keys),
      folderStore(),
    );
    expect((await site.ferry('check', site.jobFile)).err).toContain('set srcLegacyAlgorithms=true');
    await site.expectSuccess('srcLegacyAlgorithms=true');
  });

  async function mailboxWith(files) {
    const subsystem = `/usr/bin/python3 ${resolve('test/support/odd-sftp-server.py')} mailbox`;
    return folderWith(files, (await stopAfterTest(startSshd({ subsystem }))).keys);
  }

  test('that is a mailbox has a file fail, and not vanish, if its upload is refused', async () => {
    const { oss, store } = await bucketWith({});
    injectReply(
      oss,
      ({ method, key }) => method === 'PUT' && key === 'data/orders',
      Infinity,
      () => errorReply(400, 'BadDigest'),
    );
    const site = home.copySite(await mailboxWith({ orders: 'first' }), store);
    expect((await site.run()).code).toBe(1);
    expect(Object.values(site.failureCauses)).toEqual([expect.stringContaining('removed it when it was read')]);
  });

  test.each([[{}], [{ pack: 'tar' }]])(
    'that is a mailbox keeps a small file that the destination refuses, with %j',
    async (keys) => {
      const source = await mailboxWith({ 'd/orders': 'first', other: 'second' });
      const destination = folderWith({ d: 'a file in the way' });
      const site = home.copySite(source, destination, keys);
      await site.run();
      expect(Object.keys(source.readFiles())).toEqual(['d/orders']);
      expect(String(destination.readFiles().other)).toBe('second');
    },
  );

  test('that is a mailbox has the content rescued of a file whose name is taken', async () => {
    const destination = folderWith({ 'orders/inside': 1 });
    const site = home.copySite(await mailboxWith({ orders: 'first' }), destination);
    expect((await site.run()).code).toBe(1);
    const [name] = /\.ferry-rescued\S+tmp/.exec(Object.values(site.failureCauses)[0]);
    expect(fs.readFileSync(join(destination.root, name), 'utf8')).toBe('first');
  });

  test('that is a mailbox loses no file, to the trash or to a later file of the same name, size and time', async () => {
    const source = await mailboxWith({ 'd/orders': 'first', large: 5 * MIB, other: KIB });
    const setTime = () => fs.utimesSync(join(source.root, 'd/orders'), 1e9, 1e9);
    setTime();
    const [before, destination] = [await digestsOf(source), folderStore()];
    const site = home.copySite(source, destination, {
      ...IN_PARTS,
      isIncremental: true,
      onSourceDelete: 'trash',
      onExtra: 'trash',
    });
    await site.must('run', site.jobFile);
    expect([await digestsOf(source), await digestsOf(destination)]).toEqual([{}, before]);
    source.put({ 'd/orders': 'later' });
    setTime();
    expect(await site.nextRun('finish')).toMatchObject({ verdict: 'superset', differences: { stale: 0, extra: 3 } });
    const orders = Object.keys(destination.readFiles()).filter((path) => path.endsWith('orders'));
    expect(orders.map((path) => fs.readFileSync(join(destination.root, path), 'utf8'))).toEqual(['first', 'later']);
  });
});
