import fs from 'node:fs';
import { onTestFinished } from 'vitest';
import { reachLocalDestination } from '../../src/stores/local/reach.ts';
import { openDestination, openSource, reachSource } from '../../src/stores/stores.ts';
import { bytesAt, filesIn, NOT_UTF8_NAMES, ODD_NAMES, plant, scratch } from '../support/trees.ts';
import { destinationConformance, sourceConformance } from './conformance.ts';

const names = [...ODD_NAMES, ...NOT_UTF8_NAMES];

function folderWith(files) {
  const root = scratch();
  plant(root, files);
  return { root, location: { type: 'local', prefix: `${root}/` } };
}

// The anchor decides which calls the store makes, so each way can be run on any disk.
const WAYS = {
  'a folder on a disk': { isLocalDisk: true },
  'a folder taken for a mount': { isLocalDisk: false },
};

for (const [title, way] of Object.entries(WAYS)) {
  sourceConformance(title, {
    names,
    pagedCount: 1200,
    async make(files) {
      const { root, location } = folderWith(files);
      const reopen = async () => openSource(location, { ...(await reachSource(location)).anchor, ...way });
      const overwrite = (path, content) => fs.writeFileSync(bytesAt(root, path), content);
      return { source: await reopen(), reopen, overwrite };
    },
  });
}

for (const [title, way] of Object.entries({ ...WAYS, 'a folder taken to ignore case': { foldsCase: true } })) {
  destinationConformance(title, {
    names,
    async make(files) {
      const { root, location } = folderWith(files);
      const destination = openDestination(location, { ...reachLocalDestination(location, 'probe').anchor, ...way });
      onTestFinished(() => destination.close());
      const textOf = (path) => [path, fs.readFileSync(bytesAt(root, path), 'latin1')];
      return { destination, held: () => Object.fromEntries(filesIn(root).map(textOf)) };
    },
  });
}
