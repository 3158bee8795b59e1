// Both conformance suites for a folder of this machine.

import fs from 'node:fs';
import { onTestFinished } from 'vitest';
import { destinationsOf } from '../../src/model/job.ts';
import { probeLocalDestination, probeLocalSource } from '../../src/stores/fs/local/probe.ts';
import { openDestination, openSource } from '../../src/stores/open.ts';
import { signal } from '../support/opened.ts';
import { NO_POOLS, settingsOf } from '../support/settings.ts';
import { bytesAt, filesIn, plant, scratch } from '../support/trees.ts';
import { destinationConformance } from './destination-conformance.ts';
import { sourceConformance } from './source-conformance.ts';

/** `anchored` overrides what the store finds out about the folder, and so chooses the calls that it makes. */
export function folderConformsAsSource(title, { makeRoot = scratch, anchored, ...options }) {
  sourceConformance(title, {
    pagedCount: 1200,
    ...options,
    async make(files) {
      const root = makeRoot();
      plant(root, files);
      const settings = settingsOf({ srcPrefix: root });
      const reopen = async () => {
        const source = await openSource(settings, { ...probeLocalSource(settings.source).profile, ...anchored });
        onTestFinished(() => source.close());
        return source;
      };
      const overwrite = (path, content) => fs.writeFileSync(bytesAt(root, path), content);
      return { source: await reopen(), reopen, overwrite };
    },
  });
}

export function folderConformsAsDestination(title, { makeRoot = scratch, anchored, hasOverflow, ...options }) {
  destinationConformance(title, {
    ...options,
    async make(files) {
      const root = makeRoot();
      plant(root, files);
      const settings = settingsOf({ destPrefix: root, destOverflowPrefix: hasOverflow ? makeRoot() : undefined });
      const reached = await Promise.all(
        destinationsOf(settings).map((place) => probeLocalDestination(place, { tag: 'probe' }, signal)),
      );
      const places = reached.map(({ profile }) => ({ ...profile, ...anchored }));
      const destination = await openDestination({ settings, profiles: { destinations: places }, pools: NO_POOLS });
      onTestFinished(() => destination.close());
      const textOf = (path) => [path, fs.readFileSync(bytesAt(root, path), 'latin1')];
      return { destination, held: () => Object.fromEntries(filesIn(root).map(textOf)) };
    },
  });
}
