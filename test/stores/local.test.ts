import { expect, onTestFinished, test, vi } from 'vitest';
import { probeLocalSource } from '../../src/stores/fs/local/probe.ts';
import { openSource } from '../../src/stores/open.ts';
import { entriesOf } from '../support/open-store.ts';
import { settingsOf } from '../support/settings.ts';
import { folderWith } from '../support/test-stores.ts';
import { NOT_UTF8_NAMES, ODD_NAMES } from '../support/trees.ts';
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

test('a listing with blocking calls lets the event loop run', async () => {
  const settings = settingsOf({ srcPrefix: folderWith({ file: 'text' }).root });
  const source = await openSource(settings, { ...probeLocalSource(settings.source).profile, isLocalDisk: true });
  onTestFinished(() => source.close());
  const otherWork = vi.fn();
  setImmediate(otherWork);
  expect(await entriesOf(source)).toHaveLength(1);
  expect(otherWork).toHaveBeenCalled();
});
