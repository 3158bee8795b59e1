import fs from 'node:fs';
import { onTestFinished } from 'vitest';
import { placesOf } from '../../src/model/job.ts';
import { reachLocalDestination } from '../../src/stores/local/reach.ts';
import { openDestination, openSource, reachSource } from '../../src/stores/stores.ts';
import { settingsOf } from '../support/settings.ts';
import { bytesAt, filesIn, NOT_UTF8_NAMES, ODD_NAMES, plant, scratch } from '../support/trees.ts';
import { destinationConformance } from './destination-conformance.ts';
import { sourceConformance } from './source-conformance.ts';

const names = [...ODD_NAMES, ...NOT_UTF8_NAMES];

function folderWith(files) {
  const root = scratch();
  plant(root, files);
  return { root };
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
      const { root } = folderWith(files);
      const reopen = async () =>
        openSource(settingsOf({ srcPrefix: root }), {
          ...(await reachSource(settingsOf({ srcPrefix: root }))).anchor,
          ...way,
        });
      const overwrite = (path, content) => fs.writeFileSync(bytesAt(root, path), content);
      return { source: await reopen(), reopen, overwrite };
    },
  });
}

const DESTINATION_WAYS = {
  ...WAYS,
  'a folder taken to ignore case': { foldsCase: true },
  'a folder with an overflow': {},
};

for (const [title, way] of Object.entries(DESTINATION_WAYS)) {
  destinationConformance(title, {
    names,
    async make(files) {
      const { root } = folderWith(files);
      const settings = settingsOf({
        destPrefix: root,
        destOverflowPrefix: title.includes('overflow') ? scratch() : undefined,
      });
      const places = placesOf(settings).map((place) => ({ ...reachLocalDestination(place, 'probe').anchor, ...way }));
      const pools = { paths: [], reserve: { bytes: 0, percent: 0 } };
      const destination = await openDestination({ settings, anchors: { places }, pools });
      onTestFinished(() => destination.close());
      const textOf = (path) => [path, fs.readFileSync(bytesAt(root, path), 'latin1')];
      return { destination, held: () => Object.fromEntries(filesIn(root).map(textOf)) };
    },
  });
}
