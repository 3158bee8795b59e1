import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Selector } from '../../src/config/selection/selector.ts';
import { decodeEntries } from '../../src/ledger/codecs/batches.ts';
import { FerryError } from '../../src/model/ferry-error.ts';
import { comparingLister } from '../../src/scan/comparing-lister.ts';
import { actionPolicyOf } from '../../src/scan/plan-action.ts';
import { Planner } from '../../src/scan/planner.ts';
import { TreeWalker } from '../../src/scan/tree-walker.ts';
import { signal } from '../support/open-store.ts';
import { settingsOf } from '../support/settings.ts';

const folders = (from, count) => Array.from({ length: count }, (_, index) => `folder-${from + index}`);
const pageOf = (kind, paths) => ({ entries: paths.map((path) => ({ path, kind, sizeBytes: 0, mtimeUs: 0 })) });
const storeOf = (concurrency, list) => ({ capabilities: { concurrency }, check: async () => {}, list });

/** Walks a source that prefetches, as a bucket does, and resolves with the paths of the files in each task. */
function walk(list, keys = {}, onTake = () => {}) {
  return walkWith({ ...storeOf(32, list), prefetch: async () => {} }, settingsOf(keys), onTake);
}

async function walkWith(source, settings, onTake = () => {}) {
  const pending = [{ id: 1, path: '', mtimeUs: 0 }];
  const tasks = [];
  let lastId = 1;
  const journal = {
    async takeDirectories() {
      onTake();
      return pending.splice(0, 100);
    },
    async commit(step) {
      await nextTurn();
      for (const { entry } of step.found) pending.push({ id: (lastId += 1), path: entry.path, mtimeUs: 0 });
      for (const { batch } of step.tasks.copy)
        tasks.push(decodeEntries(batch).flatMap(({ path, kind }) => (kind === 'file' ? path : [])));
    },
  };
  const planner = new Planner(new Selector(settings, Date.now), actionPolicyOf(settings));
  await new TreeWalker({ settings, source, planner, journal, signal }).walk(new Map());
  return tasks.filter((files) => files.length > 0);
}

test('the prefixes of a large directory are listed before its last page, each once, within scanThreadCount', async () => {
  let noteChild;
  const hasListedChild = new Promise((resolve) => (noteChild = resolve));
  let openCount = 0;
  let mostOpen = 0;
  const tasks = await walk(
    async function* (path) {
      mostOpen = Math.max(mostOpen, (openCount += 1));
      if (path === '') {
        for (const from of [0, 1000, 2000]) yield pageOf('directory', folders(from, 1000));
        await hasListedChild;
        yield pageOf('directory', folders(3000, 5));
      } else {
        noteChild();
        await nextTurn();
        yield pageOf('file', [`${path}/file`]);
      }
      openCount -= 1;
    },
    { scanThreadCount: '40' },
  );
  expect(tasks.flat().sort()).toEqual(
    folders(0, 3005)
      .map((path) => `${path}/file`)
      .sort(),
  );
  expect(mostOpen).toBe(40);
});

test.each([
  ['a local disk', 1, 16],
  ['a server that takes fewer', 4, 4],
])('a check of %s lists as many directories at once as suits its stores', async (_name, concurrency, expected) => {
  let openCount = 0;
  let mostOpen = 0;
  const source = storeOf(concurrency, async function* (path) {
    yield pageOf('directory', path === '' ? folders(0, 50) : []);
  });
  const destination = storeOf(16, async function* () {
    mostOpen = Math.max(mostOpen, (openCount += 1));
    await nextTurn();
    yield pageOf('file', []);
    openCount -= 1;
  });
  const settings = settingsOf({});
  const sides = { source, destinations: [destination], profiles: { destinations: [] } };
  await walkWith(comparingLister(sides, { settings, listsDestination: true }), settings);
  expect(mostOpen).toBe(expected);
});

test('an outage in one batch ends the walk and its open listings, even that of an endless parent', async () => {
  let openCount = 0;
  const walking = walk(async function* (path) {
    if (path === 'folder-150') throw new FerryError('unavailable', 'the store is down');
    openCount += 1;
    try {
      await nextTurn();
      if (path !== '') return yield pageOf('file', [`${path}/file`]);
      for (let from = 0; ; from += 1000) yield pageOf('directory', folders(from, 1000));
    } finally {
      openCount -= 1;
    }
  });
  await expect(walking).rejects.toThrow('the store is down');
  expect(openCount).toBe(0);
});

test('the journal hears nothing while a listing hangs, so that a hung mount is noticed', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'setInterval'] });
  onTestFinished(() => vi.useRealTimers());
  const onTake = vi.fn();
  void walk(
    async function* () {
      yield await new Promise(() => {});
    },
    {},
    onTake,
  );
  await nextTurn();
  expect(onTake).toHaveBeenCalled();
  onTake.mockClear();
  await vi.advanceTimersByTimeAsync(60_000);
  expect(onTake).not.toHaveBeenCalled();
});

test('listings that end while an overdue step is committed share the next task', async () => {
  let nowMs = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => nowMs);
  onTestFinished(() => clock.mockRestore());
  const tasks = await walk(async function* (path) {
    if (path !== '') nowMs = 1000;
    yield path === '' ? pageOf('directory', folders(0, 30)) : pageOf('file', [`${path}/file`]);
  });
  expect(tasks.map((files) => files.length)).toEqual([1, 29]);
});
