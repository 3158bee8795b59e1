import fs from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { probeLocalSource } from '../../src/stores/fs/local/probe.ts';
import { openSource } from '../../src/stores/open.ts';
import { entriesOf } from '../support/open-store.ts';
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

test('a huge directory is listed whole, and sorted after its first 10,000 names', async () => {
  const folder = folderWith({ file: 'text' });
  const manyNames = Array.from({ length: 1000 }, (_, index) => names.map((name) => `${index}${name}`.slice(0, 200)));
  const links = [...new Set(manyNames.flat())].filter((name) => !name.includes('/'));
  for (const name of links) fs.linkSync(`${folder.root}/file`, pathBuffer(folder.root, name));
  expect(links.length).toBeGreaterThan(12_000);

  const entries = await entriesOf(await openOnDisk(folder));
  const paths = entries.map(({ path }) => path);
  expect(paths.toSorted()).toEqual(['file', ...links].sort());
  expect(paths.slice(10_000)).toEqual(paths.slice(10_000).sort());
  expect(new Set(entries.map(({ kind, sizeBytes }) => `${kind} of ${sizeBytes}`))).toEqual(new Set(['file of 4']));
});
