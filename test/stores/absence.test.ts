// Tests what ferry must observe before it counts a file as vanished.

import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { FerryError } from '../../src/model/ferry-error.ts';
import { bucketWith } from '../support/buckets.ts';
import { openCopyContext, walkRoot } from '../support/engine.ts';
import { runTask } from '../support/task.ts';
import { folderStore, folderWith } from '../support/test-stores.ts';
import { scratchDirectory, temporariesIn } from '../support/trees.ts';
import { neverLosesFiles } from './lost-at-destination.ts';

const detailed = () => ({ auditMode: 'detailed' });
neverLosesFiles('a disk', folderStore, { profileChanges: { isLocalDisk: true } });
neverLosesFiles('a mount', folderStore, { keys: detailed, profileChanges: { isLocalDisk: false } });
neverLosesFiles('two folders', folderStore, { keys: () => ({ destOverflowPrefix: scratchDirectory() }) });
neverLosesFiles('the mock OSS server', async () => (await bucketWith()).store, { keys: detailed });

const entryOf = (path) => ({ path, kind: 'file', sizeBytes: 1, mtimeUs: 0 });
const notFound = () => new FerryError('not-found', 'no such file', { side: 'source' });
const statusesOf = ({ outcomes }) => outcomes.map(({ status, reason }) => (status === 'skipped' ? reason : status));

test('files that are gone, also with their directories, have vanished, and share listings', async () => {
  const context = await openCopyContext(folderWith({ 'd/here': 1 }), folderStore());
  const list = vi.spyOn(context.source, 'list');
  const paths = ['d/here', 'd/one', 'd/two', 'd/e/f/one', 'd/e/f/two'];
  expect(statusesOf(await runTask(context, paths.map(entryOf)))).toEqual(['done', ...Array(4).fill('vanished')]);
  expect(list.mock.calls.map(([directory]) => directory)).toEqual(['d', 'd/e/f', 'd/e']);
});

test.each([
  ['is still listed', () => {}],
  ['lies in a directory that cannot be listed', () => Promise.reject(new FerryError('denied', 'permission denied'))],
  [
    'lies in a directory that is listed, and says that it is gone',
    (path) => path === 'd' && Promise.reject(notFound()),
  ],
])('a file that cannot be opened fails if it %s', async (_, beforeListing) => {
  const context = await openCopyContext(folderWith({ 'd/file': 1 }), folderStore(), {}, { isLocalDisk: false });
  const source = {
    ...context.source,
    open: () => Promise.reject(notFound()),
    async *list(path, ...rest) {
      await beforeListing(path);
      yield* context.source.list(path, ...rest);
    },
  };
  const { outcomes } = await runTask({ ...context, source }, [entryOf('d/file')]);
  expect(outcomes).toMatchObject([{ status: 'failed', reason: expect.stringContaining('no listing of the source') }]);
});

test.each([
  ['gone', { addedFiles: 1, skips: { vanished: 1 } }],
  ['listed', { failedAddedFiles: 1 }],
])('the scan asks the parent of a directory that it cannot find, which is %s', async (path, counts) => {
  const { source } = await openCopyContext(folderWith({ 'listed/': '' }), folderStore());
  const list = (directory, ...rest) => {
    if (directory === path) throw notFound();
    return source.list(directory, ...rest);
  };
  const steps = [];
  await walkRoot({ ...source, list }, (step) => void steps.push(step), new Map([[1, 2]]), path);
  expect(steps).toMatchObject([{ unlisted: [{ outcome: { counts: counts } }] }]);
});

test.each([
  [1, 'done'],
  [Infinity, 'failed'],
])('a temporary that is removed %d times before it is synced is %s', async (times, status) => {
  const store = folderStore();
  const context = await openCopyContext(folderWith({ file: 'new' }), store, {}, { isLocalDisk: true });
  const syncFiles = context.destination.syncFiles.bind(context.destination);
  let removals = 0;
  context.destination.syncFiles = (...args) => {
    if ((removals += 1) <= times) for (const path of temporariesIn(store.root)) fs.rmSync(join(store.root, path));
    return syncFiles(...args);
  };
  expect(statusesOf(await runTask(context, [entryOf('file')]))).toEqual([status]);
  expect(Object.values(store.readFiles()).map(String)).toEqual(status === 'failed' ? [] : ['new']);
});

test.each([
  ['in the same attempt', 0],
  ['during a pause', 1],
])('overwriteMode=never keeps a file that appears under the same name %s', async (_, pauses) => {
  const store = folderStore();
  const context = await openCopyContext(folderWith({ file: 'ours' }), store, { overwriteMode: 'never' });
  const { destination } = context;
  const [publish, discard] = [destination.publish.bind(destination), destination.discard.bind(destination)];
  let calls = 0;
  destination.publish = (...args) => {
    if ((calls += 1) === 1) fs.writeFileSync(join(store.root, 'file'), 'them');
    return calls <= pauses ? Promise.reject(new FerryError('unavailable', 'it is away')) : publish(...args);
  };
  destination.discard = (...args) => (calls <= pauses ? Promise.reject(new Error('it is away')) : discard(...args));
  expect(statusesOf(await runTask(context, [entryOf('file')]))).toEqual(['exists-different']);
  expect(store.readFiles()).toEqual({ file: Buffer.from('them') });
});
