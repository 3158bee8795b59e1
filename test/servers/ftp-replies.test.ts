// Tests real FTP servers behind a proxy that changes or drops their replies.

import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { startPureFtpd, startVsftpd } from '../../scripts/lab/servers.ts';
import { ftpProxy } from '../support/ftp.ts';
import {
  contentOf,
  entriesOf,
  errorKindOf,
  openAsDestination,
  openAsSource,
  signal,
  writeTemporary,
} from '../support/open-store.ts';
import { serverForFile, stopAfterTest } from '../support/server-lifetime.ts';
import { folderWith } from '../support/test-stores.ts';
import { manyFiles } from '../support/trees.ts';

const vsftpd = serverForFile(startVsftpd);
const texts = (store) =>
  Object.fromEntries(Object.entries(store.readFiles()).map(([path, bytes]) => [path, String(bytes)]));

async function behindProxy(files, changes, { port, keys } = vsftpd.server) {
  return folderWith(files, { ...keys, Domain: (await stopAfterTest(ftpProxy(port, changes))).address });
}

/**
 * Returns a command handler for `ftpProxy`. If `replyTo(verb, argument)` returns a reply, the client gets that reply
 * and the server never sees the command.
 */
const interceptCommands = (replyTo) => (line, answer) => {
  const reply = replyTo(...line.split(/ (.*)/));
  return reply ? answer(reply) : line;
};

test('a listing that Pure-FTPd cuts short fails in any language', async () => {
  const reply = (line) =>
    line.replace(/Output truncated to (\d+) matches/, 'Nur $1 Namen').replace('matches total', 'Namen insgesamt');
  const server = await stopAfterTest(startPureFtpd('-L', '10:5'));
  const source = await openAsSource(await behindProxy(manyFiles(20, 1), { reply }, server));
  expect(await entriesOf(source)).toHaveLength(1);
  await expect(entriesOf(source, 'd0')).rejects.toThrow('cut the listing short (226 Nur 10 Namen)');
});

test('a directory that appears just after the server has refused to enter it is listed', async () => {
  const command = interceptCommands((verb, path) => {
    if (verb !== 'CWD' || !path.endsWith('/late') || fs.existsSync(path)) return undefined;
    fs.mkdirSync(path);
    return '550 Failed to change directory.';
  });
  const source = await openAsSource(await behindProxy({ file: 1 }, { command }));
  expect(await entriesOf(source, 'late')).toEqual([]);
});

test('a directory is listed whatever its name, also by a server that takes -a for a name', async () => {
  const command = (line) => line.replace('LIST -a', 'LIST nothing');
  const reply = (line) => line.replace(/^226 .*/, '226 Sent "failed, truncated"');
  const source = await openAsSource(await behindProxy({ 'failed, truncated/file': 1 }, { command, reply }));
  expect(await entriesOf(source, 'failed, truncated')).toMatchObject([{ path: 'failed, truncated/file' }]);
});

test.each(['SIZE', 'MDTM'])('a file whose %s is refused is found in a listing', async (refused) => {
  const command = interceptCommands((verb) => verb === refused && '550 No.');
  const source = await openAsSource(await behindProxy({ file: 1 }, { command }));
  const kinds = await Promise.all(['file', 'missing'].map((path) => errorKindOf(source.open({ path }, signal))));
  expect(kinds).toEqual(['no error', 'not-found']);
});

test('words in a path do not change the kind of an error, and only a write can report a full disk', async () => {
  let refusals = {};
  const command = interceptCommands((verb, path) => refusals[verb]?.replace('PATH', path));
  const store = await behindProxy({ 'quotation.pdf': 1, 'permissions/': '' }, { command });
  const [source, destination] = [await openAsSource(store), await openAsDestination(store)];
  const read = () => contentOf(source, { path: 'quotation.pdf' });
  for (const [verb, reply, work, kind] of [
    ['SIZE', '550 PATH: not a plain file', () => source.stat('permissions', signal), 'no error'],
    ['RETR', '550 PATH: cannot open', read, 'denied'],
    ['RETR', '426 Failure writing network stream.', read, 'io'],
    ['RETR', '452 Download quota reached', read, 'io'],
    ['MKD', '550 PATH: cannot make it', () => destination.makeDirectory('quotas', signal), 'denied'],
    ['MKD', '550 PATH: Disk quota exceeded', () => destination.makeDirectory('quotas', signal), 'full'],
    ['STOR', '451 Failure writing to local file.', () => writeTemporary(destination, 'file', 'new'), 'full'],
  ]) {
    refusals = { [verb]: reply };
    expect(await errorKindOf(work()), reply).toBe(kind);
  }
});

test('a temporary that is removed between two transfers does not come back with a hole', async () => {
  const store = folderWith({}, vsftpd.server.keys);
  const temporary = await (await openAsDestination(store)).create({ path: 'file', tag: 'tag' }, 6, signal);
  await temporary.write(Buffer.from('abc'), 0);
  await temporary.sync();
  fs.rmSync(join(store.root, '.ferry-tag.tmp'));
  await expect(temporary.write(Buffer.from('def'), 3).then(() => temporary.sync())).rejects.toThrow('is gone');
  expect(store.readFiles()).toEqual({});
});

describe('a rename', () => {
  /**
   * Writes a temporary that is to replace an old file. `faultAt(count)` is called for each rename that the server would
   * carry out. It returns `lost` to drop the reply, or `refused` to refuse the rename.
   */
  async function setUpReplacement(needsSwap, faultAt) {
    let count = 0;
    let isLost = false;
    const command = interceptCommands((verb, path) => {
      if (verb !== 'RNTO') return undefined;
      if (needsSwap && fs.existsSync(path)) return '550 It exists.';
      count += 1;
      isLost = faultAt(count) === 'lost';
      return faultAt(count) === 'refused' && '550 No.';
    });
    const reply = (line) => {
      if (!isLost) return line;
      isLost = false;
      return '421 Closing.';
    };
    const store = await behindProxy({ file: 'old' }, { command, reply });
    const destination = await openAsDestination(store, { needsSwap });
    return { store, destination, name: await writeTemporary(destination, 'file', 'new') };
  }

  test.each([false, true])('whose reply is lost has still published the file (with a swap: %s)', async (needsSwap) => {
    const { store, destination, name } = await setUpReplacement(needsSwap, () => 'lost');
    await destination.publish(name, signal);
    expect(texts(store)).toEqual({ file: 'new' });
  });

  test('that fails in the middle of a swap leaves the old file', async () => {
    const { store, destination, name } = await setUpReplacement(true, (count) => (count === 2 ? 'refused' : 'lost'));
    expect(await errorKindOf(destination.publish(name, signal))).toBe('denied');
    await destination.discard(name, signal);
    expect(texts(store)).toEqual({ file: 'old' });
  });

  test('of a temporary that is gone fails, although the old file has its size and time', async () => {
    const { store, destination, name } = await setUpReplacement(false, () => {});
    fs.utimesSync(join(store.root, 'file'), 1e9, 1e9);
    fs.rmSync(join(store.root, '.ferry-tag.tmp'));
    expect(await errorKindOf(destination.publish(name, signal))).toBe('not-found');
  });
});
