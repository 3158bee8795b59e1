// Tests replies that SFTP allows and OpenSSH never sends, with a mock server.

import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { posix } from 'node:path';
import ssh2 from 'ssh2';
import { expect, onTestFinished, test, vi } from 'vitest';
import { RESPONSE_TIMEOUT_MS } from '../../src/stores/net/errors.ts';
import {
  entriesOf,
  errorKindOf,
  openAsDestination,
  openAsSource,
  signal,
  writeTemporary,
} from '../support/open-store.ts';

const OK = 0;
const EOF = 1;
const NO_SUCH_FILE = 2;
const PERMISSION_DENIED = 3;
const FAILURE = 4;
const FILE = { mode: 0o100644, size: 3, atime: 1e9, mtime: 1e9 };
const HANDLE = Buffer.from('handle');

/**
 * Starts a mock SFTP server. Each function in `answers` returns a status, a handle, names, attributes, or `cut` to
 * disconnect. A request without such a function succeeds.
 */
async function serverWith(answers, onSession = (open) => open()) {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const hostKey = privateKey.export({ type: 'sec1', format: 'pem' });
  const handlers = { OPEN: () => HANDLE, OPENDIR: () => HANDLE, FSTAT: () => FILE, ...answers };
  const serve = (client, sftp) => {
    for (const request of new Set(['CLOSE', 'WRITE', 'FSETSTAT', ...Object.keys(handlers)])) {
      sftp.on(request, (id, path) => {
        const answer = handlers[request]?.(posix.basename(String(path))) ?? OK;
        if (answer === 'cut') client.end();
        else if (typeof answer === 'number') sftp.status(id, answer);
        else if (answer === HANDLE) sftp.handle(id, answer);
        else if (Array.isArray(answer)) sftp.name(id, answer);
        else sftp.attrs(id, answer);
      });
    }
  };
  const server = new ssh2.Server({ hostKeys: [hostKey] }, (client) =>
    client
      .on('error', () => {})
      .on('authentication', (request) => request.accept())
      .on('session', (accept) => onSession(() => accept().on('sftp', (acceptSftp) => serve(client, acceptSftp())))),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
  });
  const key = ssh2.utils.parseKey(hostKey);
  const HostKey = `${key.type} ${key.getPublicSSH().toString('base64')}`;
  const Domain = `127.0.0.1:${server.address().port}`;
  return { keys: { Type: 'sftp', Domain, AccessKey: 'me', SecretKey: 'hush', HostKey, Prefix: '/data/' } };
}

test('attributes that a listing lacks are asked for, and what stays unknown fails by name', async () => {
  const known = { file: FILE, directory: { mode: 0o40755 }, timeless: { mode: FILE.mode, size: 3 }, riddle: {} };
  known.sizeless = { ...FILE, size: undefined };
  const pages = [];
  const withoutAttributes = (...names) => names.map((filename) => ({ filename, longname: filename, attrs: {} }));
  const source = await openAsSource(
    await serverWith({ READDIR: () => pages.pop() ?? EOF, LSTAT: (name) => known[name] }),
  );

  pages.push(withoutAttributes('file', 'directory', 'timeless', 'sizeless'));
  expect(await entriesOf(source)).toMatchObject([
    { path: 'file', kind: 'file', sizeBytes: 3, mtimeUs: 1e15, lacksAttributes: false },
    { path: 'directory', kind: 'directory', lacksAttributes: false },
    { path: 'timeless', kind: 'file', lacksAttributes: true },
    { path: 'sizeless', kind: 'file', lacksAttributes: true },
  ]);
  for (const path of ['timeless', 'sizeless'])
    expect(await errorKindOf(source.open({ path }, signal))).toBe('unsupported');
  pages.push(withoutAttributes('riddle'));
  await expect(entriesOf(source)).rejects.toThrow('does not say what riddle is');
});

test.each(['WRITE', 'CLOSE', 'RENAME'])('"end of file" in answer to %s is a failure', async (request) => {
  const LSTAT = (name) => (name === 'file' ? NO_SUCH_FILE : FILE);
  const destination = await openAsDestination(await serverWith({ LSTAT, RENAME: () => OK, [request]: () => EOF }));
  expect(
    await errorKindOf(writeTemporary(destination, 'file', 'new').then((name) => destination.publish(name, signal))),
  ).toBe('io');
});

test('a rename that is refused twice is not taken for one whose reply was lost', async () => {
  const directory = () => ({ ...FILE, mode: 0o40755 });
  // The old file has the size and the time of the new one, and the temporary has been removed.
  const LSTAT = (name) => ({ file: FILE, data: directory() })[name] ?? NO_SUCH_FILE;
  const server = await serverWith({ LSTAT, STAT: directory, RENAME: () => PERMISSION_DENIED });
  const destination = await openAsDestination(server, { ownsTop: true });
  expect(await errorKindOf(destination.publish(await writeTemporary(destination, 'file', 'new'), signal))).toBe(
    'not-found',
  );
});

test('a temporary whose OPEN was never answered is not in the way', async () => {
  let opens = 0;
  let exists = false;
  const OPEN = () => {
    if (exists) return FAILURE;
    exists = true;
    opens += 1;
    return opens === 1 ? 'cut' : HANDLE;
  };
  const REMOVE = () => {
    exists = false;
  };
  await writeTemporary(await openAsDestination(await serverWith({ OPEN, REMOVE })), 'file', 'new');
  expect([opens, exists]).toEqual([2, true]);
});

test('a server that falls silent between the login and the channel is tried again', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  let sessions = 0;
  const server = await serverWith({ LSTAT: () => FILE }, (open) => {
    sessions += 1;
    if (sessions === 1) vi.advanceTimersByTime(RESPONSE_TIMEOUT_MS);
    else open();
  });
  expect(await (await openAsSource(server)).stat('file', signal)).toMatchObject({ sizeBytes: 3 });
  expect(sessions).toBe(2);
});
