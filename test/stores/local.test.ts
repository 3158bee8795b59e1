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
