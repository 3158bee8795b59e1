// Tests copies of small files between two local disks. Such a file is read in one step and written in one step.

import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { CHUNK_BYTES } from '../../src/execute/context.ts';
import { temporaryPath } from '../../src/stores/temporary-name.ts';
import { openCopyContext } from '../support/engine.ts';
import { runTask } from '../support/task.ts';
import { digestsOf, folderStore, folderWith } from '../support/test-stores.ts';
import { manyFiles, pathsIn, temporariesIn, textsIn, writeTree } from '../support/trees.ts';

const REAL = { ...fs };
const ENOSPC = Object.assign(new Error('no space left on device'), { errno: -28, code: 'ENOSPC' });

const onDisks = (source, destination, keys = {}) => openCopyContext(source, destination, keys, { isLocalDisk: true });
const entriesOf = (files) =>
  Object.entries(files).map(([path, sizeBytes]) => ({ path, kind: 'file', sizeBytes, mtimeUs: 0 }));

function mockNextCall(call, implementation) {
  const spy = vi.spyOn(fs, call).mockImplementationOnce(implementation);
  syncBuiltinESMExports();
  onTestFinished(() => {
    spy.mockRestore();
    syncBuiltinESMExports();
  });
}

test.each([0, 1, CHUNK_BYTES, CHUNK_BYTES + 1])('%d bytes get the outcome that a copy in steps gets', async (bytes) => {
  const [source, whole, stepped] = [folderWith({ 'a/file': bytes }), folderStore(), folderStore()];
  const context = await onDisks(source, whole);
  const open = vi.spyOn(context.source, 'open');
  // The entry says that the file has 0 bytes, as if the scan had seen it empty.
  const { status, sizeBytes, mtimeUs, verification, checksum } = await context.copy('a/file');
  expect(open).toHaveBeenCalledTimes(bytes > CHUNK_BYTES ? 1 : 0);
  const { copy } = await openCopyContext(source, stepped, {}, { isLocalDisk: false });
  expect(await copy('a/file')).toMatchObject({ status, sizeBytes, mtimeUs, verification, checksum });
  expect([status, await digestsOf(whole)]).toEqual(['done', await digestsOf(source)]);
});

test('a file that is rewritten during the read is read again', async () => {
  const [source, destination] = [folderWith({ file: 'old' }), folderStore()];
  const { copy } = await onDisks(source, destination);
  mockNextCall('readSync', (...args) => {
    const bytes = REAL.readSync(...args);
    fs.writeFileSync(`${source.root}/file`, 'new');
    fs.utimesSync(`${source.root}/file`, 1e9, 1e9);
    return bytes;
  });
  expect(await copy('file')).toMatchObject({ status: 'done', mtimeUs: 1e15 });
  expect(String(destination.readFiles().file)).toBe('new');
});

test.each([
  ['readSync', (fd, into) => REAL.readSync(fd, into, 0, 2, 0)],
  ['writeSync', (fd, data) => REAL.writeSync(fd, data, 0, 2)],
])('a short %s loses nothing', async (call, implementation) => {
  const [source, destination] = [folderWith({ file: 'content' }), folderStore()];
  const { copy } = await onDisks(source, destination);
  mockNextCall(call, implementation);
  expect(await copy('file')).toMatchObject({ status: 'done', tries: 1 });
  expect(String(destination.readFiles().file)).toBe('content');
});

test('a full disk interrupts the job, and leaves the old file alone', async () => {
  const [source, destination] = [folderWith({ file: 'new' }), folderWith({ file: 'old' })];
  const { copy } = await onDisks(source, destination);
  mockNextCall('writeSync', () => {
    throw ENOSPC;
  });
  await expect(copy('file')).rejects.toMatchObject({ kind: 'full' });
  expect([pathsIn(destination.root), String(destination.readFiles().file)]).toEqual([['file'], 'old']);
});

test('a time that the destination does not keep fails verification', async () => {
  const [source, destination] = [folderWith({ file: 1 }), folderStore()];
  fs.utimesSync(`${source.root}/file`, 1e9, 1e9);
  const { copy } = await onDisks(source, destination);
  mockNextCall('futimesSync', () => {});
  expect(await copy('file')).toMatchObject({ status: 'done', tries: 2 });
  const mtimeUs = fs.statSync(`${destination.root}/file`, { bigint: true }).mtimeNs / 1000n;
  expect([pathsIn(destination.root), mtimeUs]).toEqual([['file'], 10n ** 15n]);
});

test("what has taken a file's name since the scan is not copied", async () => {
  const [source, destination] = [folderWith({ file: 1 }), folderStore()];
  execFileSync('mkfifo', [`${source.root}/pipe`]);
  fs.symlinkSync('file', `${source.root}/link`);
  const { copy } = await onDisks(source, destination);
  expect(await copy('pipe')).toMatchObject({ status: 'failed', reason: expect.stringContaining('no longer a plain') });
  expect(await copy('link')).toMatchObject({ status: 'failed', reason: expect.stringContaining('symbolic link') });
  expect(await copy('gone')).toMatchObject({ status: 'skipped', reason: 'vanished' });
  expect(pathsIn(destination.root)).toEqual([]);
});

test.each([
  ['other bytes', (path) => fs.writeFileSync(path, Buffer.alloc(4096))],
  ['a further byte', (path) => fs.appendFileSync(path, 'x')],
  ['no file', (path) => fs.rmSync(path)],
])('with auditMode=detailed, a file of a group that reads back as %s is copied again', async (_, spoil) => {
  const files = manyFiles(300, 4096, 300);
  const [source, destination] = [folderWith(files), folderStore()];
  const context = await onDisks(source, destination, { auditMode: 'detailed' });
  const { syncFiles } = context.destination;
  let spoiledName;
  vi.spyOn(context.destination, 'syncFiles').mockImplementationOnce((names, ...rest) => {
    spoiledName = names.at(-1).path;
    spoil(`${destination.root}/${temporaryPath(names.at(-1))}`);
    return syncFiles(names, ...rest);
  });
  const { outcomes } = await runTask(context, entriesOf(files));
  expect(outcomes.map(({ verification, tries }) => [verification, tries])).toEqual(
    Object.keys(files).map((path) => ['read-back', path === spoiledName ? 2 : 1]),
  );
  expect([await digestsOf(destination), temporariesIn(destination.root)]).toEqual([await digestsOf(source), []]);
});

describe('a new directory of small files', () => {
  const FILES = manyFiles(10, 1);

  /** Copies the files as one group. `meanwhile` runs when they have been written. Resolves with the renames of single files. */
  async function copyAsGroup(context, meanwhile = () => {}) {
    const { syncFiles } = context.destination;
    vi.spyOn(context.destination, 'syncFiles').mockImplementationOnce((...args) => syncFiles(...args).then(meanwhile));
    const publish = vi.spyOn(context.destination, 'publish');
    const { outcomes } = await runTask(context, entriesOf(FILES));
    expect(outcomes.map(({ status }) => status)).toEqual(Array(10).fill('done'));
    return publish.mock.calls.length;
  }

  test.each([false, true])('gets its name by one rename (made ahead by the job: %s)', async (isMadeAhead) => {
    const [source, destination] = [folderWith(FILES), folderStore()];
    const context = await onDisks(source, destination);
    if (isMadeAhead) await context.destination.makeDirectory('d0', context.signal);
    const isUnseen = () => expect(pathsIn(`${destination.root}/d0`)).toEqual([]);
    expect(await copyAsGroup(context, isUnseen)).toBe(0);
    expect([textsIn(destination.root), temporariesIn(destination.root)]).toEqual([textsIn(source.root), []]);
  });

  test.each([
    ['an empty directory', { 'd0/': '' }, {}],
    ['a directory with a file', { 'd0/other': 'o' }, { 'd0/other': 'o' }],
  ])('does not replace %s that someone has made meanwhile', async (_, made, kept) => {
    const [source, destination] = [folderWith(FILES), folderStore()];
    let inode;
    const renames = await copyAsGroup(await onDisks(source, destination), () => {
      writeTree(destination.root, made);
      inode = fs.statSync(`${destination.root}/d0`).ino;
    });
    expect([renames, fs.statSync(`${destination.root}/d0`).ino]).toEqual([10, inode]);
    expect([textsIn(destination.root), temporariesIn(destination.root)]).toEqual([
      { ...textsIn(source.root), ...kept },
      [],
    ]);
  });

  test('is not published as whole if it has lost a file', async () => {
    const [source, destination] = [folderWith(FILES), folderStore()];
    await copyAsGroup(await onDisks(source, destination), () =>
      fs.rmSync(`${destination.root}/${temporariesIn(destination.root).at(-1)}`),
    );
    expect([textsIn(destination.root), temporariesIn(destination.root)]).toEqual([textsIn(source.root), []]);
  });
});
