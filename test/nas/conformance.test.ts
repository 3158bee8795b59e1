import { folderConformsAsDestination, folderConformsAsSource } from '../stores/folder-conformance.ts';
import { PROTOCOLS, Share } from '../support/shares.ts';
import { NOT_UTF8_NAMES, ODD_NAMES, scratchDirectory } from '../support/trees.ts';

for (const protocol of Object.keys(PROTOCOLS)) {
  // SMB names must be Unicode, and cannot contain a backslash.
  const names =
    protocol === 'SMB' ? ODD_NAMES.filter((name) => !name.includes('\\')) : [...ODD_NAMES, ...NOT_UTF8_NAMES];
  const makeRoot = () => {
    const root = scratchDirectory();
    new Share(protocol).mountAt(root);
    return root;
  };
  const options = { names, makeRoot };
  folderConformsAsSource(protocol, { ...options, pagedCount: 1001 });
  // NFSv3 cannot store a time before 1970.
  folderConformsAsDestination(protocol, { ...options, lacks: protocol === 'NFSv3' ? ['far times'] : [] });
}
