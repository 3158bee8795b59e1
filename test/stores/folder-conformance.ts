// Runs the source and destination conformance suites on a local folder.

import fs from 'node:fs';
import { onTestFinished } from 'vitest';
import { destinationsOf } from '../../src/model/job.ts';
import { probeLocalDestination, probeLocalSource } from '../../src/stores/fs/local/probe.ts';
import { openDestination, openSource } from '../../src/stores/open.ts';
import { signal } from '../support/open-store.ts';
import { NO_POOLS, settingsOf } from '../support/settings.ts';
import { filesIn, pathBuffer, scratchDirectory, writeTree } from '../support/trees.ts';
import { destinationConformance } from './destination-conformance.ts';
import { sourceConformance } from './source-conformance.ts';

/**
 * `profileOverrides` replaces what the probe finds out about the folder, and so chooses the system calls that the store
 * makes.
 */
export function folderConformsAsSource(title, { makeRoot = scratchDirectory, profileOverrides, ...options }) {
  sourceConformance(title, {
    pagedCount: 1200,
    ...options,
    async make(files) {
      const root = makeRoot();
      writeTree(root, files);
      const settings = settingsOf({ srcPrefix: root });
      const reopen = async () => {
        const source = await openSource(settings, {
          ...probeLocalSource(settings.source).profile,
          ...profileOverrides,
        });
        onTestFinished(() => source.close());
        return source;
      };
      const overwrite = (path, content) => fs.writeFileSync(pathBuffer(root, path), content);
      return { source: await reopen(), reopen, overwrite };
    },
  });
}

export function folderConformsAsDestination(
  title,
  { makeRoot = scratchDirectory, profileOverrides, hasOverflow, ...options },
) {
  destinationConformance(title, {
    ...options,
    async make(files) {
      const root = makeRoot();
      writeTree(root, files);
      const settings = settingsOf({ destPrefix: root, destOverflowPrefix: hasOverflow ? makeRoot() : undefined });
      const probed = await Promise.all(
        destinationsOf(settings).map((location) => probeLocalDestination(location, { tag: 'probe' }, signal)),
      );
      const destinations = probed.map(({ profile }) => ({ ...profile, ...profileOverrides }));
      const destination = await openDestination({ settings, profiles: { destinations }, pools: NO_POOLS });
      onTestFinished(() => destination.close());
      const textOf = (path) => [path, fs.readFileSync(pathBuffer(root, path), 'latin1')];
      return { destination, readFiles: () => Object.fromEntries(filesIn(root).map(textOf)) };
    },
  });
}
