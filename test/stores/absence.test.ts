// What it takes for a file to count as vanished.

import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { FerryError } from '../../src/model/ferry-error.ts';
import { bucketWith } from '../support/buckets.ts';
import { folderEnd, folderWith } from '../support/ends.ts';
import { copier, walkRoot } from '../support/engine.ts';
import { runTask } from '../support/task.ts';
import { scratch, temporariesIn } from '../support/trees.ts';
import { neverLosesFiles } from './lost-at-destination.ts';

const detailed = () => ({ auditMode: 'detailed' });
neverLosesFiles('a disk', folderEnd, { profileChanges: { isLocalDisk: true } });
neverLosesFiles('a mount', folderEnd, { keys: detailed, profileChanges: { isLocalDisk: false } });
neverLosesFiles('two folders', folderEnd, { keys: () => ({ destOverflowPrefix: scratch() }) });
neverLosesFiles('the OSS stand-in', async () => (await bucketWith()).end, { keys: detailed });

const entryOf = (path) => ({ path, kind: 'file', sizeBytes: 1, mtimeUs: 0 });
const notFound = () => new FerryError('not-found', 'no such file', { side: 'source' });
const statusesOf = ({ outcomes }) => outcomes.map(({ status, reason }) => (status === 'skipped' ? reason : status));

test('files that are gone, also with their directories, have vanished, and share listings', async () => {
  const context = await copier(folderWith({ 'd/here': 1 }), folderEnd());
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
  const context = await copier(folderWith({ 'd/file': 1 }), folderEnd(), {}, { isLocalDisk: false });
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
  ['gone', { skippedDirectories: 1 }],
  ['listed', { failedDirectories: 1 }],
])('the scan asks the parent of a directory that it cannot find, which is %s', async (path, tally) => {
  const { source } = await copier(folderWith({ 'listed/': '' }), folderEnd());
  const list = (directory, ...rest) => {
    if (directory === path) throw notFound();
    return source.list(directory, ...rest);
  };
  const steps = [];
  await walkRoot({ ...source, list }, (step) => void steps.push(step), new Map([[1, 2]]), path);
  expect(steps).toMatchObject([{ unlisted: [{ outcome: { counts: tally } }] }]);
});

test.each([
  [1, 'done'],
  [Infinity, 'failed'],
])('a temporary that is removed %d times before it is synced is %s', async (times, status) => {
  const end = folderEnd();
  const context = await copier(folderWith({ file: 'new' }), end, {}, { isLocalDisk: true });
  const syncFiles = context.destination.syncFiles.bind(context.destination);
  let removals = 0;
  context.destination.syncFiles = (...given) => {
    if ((removals += 1) <= times) for (const path of temporariesIn(end.root)) fs.rmSync(join(end.root, path));
    return syncFiles(...given);
  };
  expect(statusesOf(await runTask(context, [entryOf('file')]))).toEqual([status]);
  expect(Object.values(end.held()).map(String)).toEqual(status === 'failed' ? [] : ['new']);
});

test.each([
  ['in the same attempt', 0],
  ['during a pause', 1],
])('overwriteMode=never keeps what takes a name %s', async (_, pauses) => {
  const end = folderEnd();
  const context = await copier(folderWith({ file: 'ours' }), end, { overwriteMode: 'never' });
  const { destination } = context;
  const [publish, discard] = [destination.publish.bind(destination), destination.discard.bind(destination)];
  let calls = 0;
  destination.publish = (...given) => {
    if ((calls += 1) === 1) fs.writeFileSync(join(end.root, 'file'), 'them');
    return calls <= pauses ? Promise.reject(new FerryError('unavailable', 'it is away')) : publish(...given);
  };
  destination.discard = (...given) => (calls <= pauses ? Promise.reject(new Error('it is away')) : discard(...given));
  expect(statusesOf(await runTask(context, [entryOf('file')]))).toEqual(['exists-different']);
  expect(end.held()).toEqual({ file: Buffer.from('them') });
});
