import fs from 'node:fs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { BLOCKING_CALLS } from '../../src/stores/fs/local/file-calls.ts';
import { probeLocalSource } from '../../src/stores/fs/local/probe.ts';
import { openSource } from '../../src/stores/open.ts';
import { ExternalSorter } from '../../src/util/external-sorter.ts';
import { entriesOf, signal } from '../support/open-store.ts';
import { settingsOf } from '../support/settings.ts';
import { folderWith } from '../support/test-stores.ts';
import { NOT_UTF8_NAMES, ODD_NAMES, pathBuffer } from '../support/trees.ts';
import { folderConformsAsDestination, folderConformsAsSource } from './folder-conformance.ts';

const names = [...ODD_NAMES, ...NOT_UTF8_NAMES];

for (const [title, isLocalDisk] of [
  ['a folder on a disk', true],
  ['a folder taken for a mount', false],
]) {
  folderConformsAsSource(title, { names, profileOverrides: { isLocalDisk } });
  folderConformsAsDestination(title, { names, profileOverrides: { isLocalDisk } });
}
folderConformsAsDestination('a folder taken to ignore case', { names, profileOverrides: { foldsNames: true } });
folderConformsAsDestination('a folder with an overflow', { names, hasOverflow: true });

async function openOnDisk({ root }) {
  const settings = settingsOf({ srcPrefix: root });
  const source = await openSource(settings, { ...probeLocalSource(settings.source).profile, isLocalDisk: true });
  onTestFinished(() => source.close());
  return source;
}

test('a listing with blocking calls lets the event loop run', async () => {
  const source = await openOnDisk(folderWith({ file: 'text' }));
  const otherWork = vi.fn();
  setImmediate(otherWork);
  expect(await entriesOf(source)).toHaveLength(1);
  expect(otherWork).toHaveBeenCalled();
});

describe('a huge directory', () => {
  const allNames = Array.from({ length: 1000 }, (_, index) => names.map((name) => `${index}${name}`.slice(0, 200)));
  const links = [...new Set(allNames.flat())].filter((name) => !name.includes('/'));

  function hugeFolder() {
    const folder = folderWith({ file: 'text' });
    for (const name of links) fs.linkSync(`${folder.root}/file`, pathBuffer(folder.root, name));
    return folder;
  }

  function spyOn(object, method) {
    const spy = vi.spyOn(object, method);
    onTestFinished(() => spy.mockRestore());
    return spy;
  }

  test('is listed whole, and sorted after its first 10,000 names', async () => {
    const entries = await entriesOf(await openOnDisk(hugeFolder()));
    const paths = entries.map(({ path }) => path);
    expect(paths.length).toBeGreaterThan(12_000);
    expect(paths.toSorted()).toEqual(['file', ...links].sort());
    expect(paths.slice(10_000)).toEqual(paths.slice(10_000).sort());
    expect(new Set(entries.map(({ kind, sizeBytes }) => `${kind} of ${sizeBytes}`))).toEqual(new Set(['file of 4']));
  });

  test('leaves out a name that is deleted while it waits, but not one that cannot be looked up', async () => {
    const folder = hugeFolder();
    const source = await openOnDisk(folder);
    const paths = (await entriesOf(source)).map(({ path }) => path);
    const [damaged, deleted] = paths.slice(-2);
    const { lstatIn } = BLOCKING_CALLS;
    spyOn(BLOCKING_CALLS, 'lstatIn').mockImplementation((directory, name) =>
      lstatIn(directory, name === damaged ? 'no such name' : name),
    );

    const entries = [];
    for await (const page of source.list('', undefined, signal)) {
      entries.push(...page.entries);
      if (entries.length > 10_000) fs.rmSync(pathBuffer(folder.root, deleted), { force: true });
    }
    expect(entries.map(({ path }) => path)).toEqual(paths.slice(0, -1));
    expect(entries.filter(({ lacksAttributes }) => lacksAttributes)).toMatchObject([{ path: damaged }]);
  });

  test('is waited for, and does not fail, while the folder for temporary files is full', async () => {
    spyOn(ExternalSorter.prototype, 'add').mockImplementation(() => {
      throw Object.assign(new Error('database or disk is full'), { code: 'SQLITE_FULL' });
    });
    const outage = { kind: 'unavailable', message: expect.stringContaining('TMPDIR') };
    await expect(entriesOf(await openOnDisk(hugeFolder()))).rejects.toMatchObject(outage);
  });
});
