// Runs ferry's scan and copy code in the test's own process, without a ledger.

import { onTestFinished } from 'vitest';
import { Selector } from '../../src/config/selection/selector.ts';
import { MetadataGuard } from '../../src/execute/metadata-guard.ts';
import { MetadataRecorder } from '../../src/execute/metadata-recorder.ts';
import { copy } from '../../src/execute/actions/copy.ts';
import { commitStrategyFor } from '../../src/execute/commit/strategies.ts';
import { LeaseGuard } from '../../src/execute/lease-guard.ts';
import { openThreadResources } from '../../src/execute/thread-resources.ts';
import { WaitTimes } from '../../src/execute/wait-times.ts';
import { ThreadRateLimiter } from '../../src/limits/thread-rate-limiter.ts';
import { actionPolicyOf } from '../../src/scan/plan-action.ts';
import { Planner } from '../../src/scan/planner.ts';
import { TreeWalker } from '../../src/scan/tree-walker.ts';
import { AbsenceProver } from '../../src/stores/absence.ts';
import { openSource } from '../../src/stores/open.ts';
import { probeStores } from '../../src/stores/probe.ts';
import { writeProbeOf } from '../../src/stores/temporary-name.ts';
import { signal } from './open-store.ts';
import { NO_POOLS, settingsOf } from './settings.ts';
import { destinationKeys, sourceKeys } from './test-stores.ts';

/**
 * Opens both stores, and resolves with the context of a copying thread. Its `copy(path)` resolves with the file's
 * outcome, and rejects where a job would be interrupted. `profileChanges` overrides what the probe finds on both sides.
 */
export async function openCopyContext(sourceStore, destinationStore, keys = {}, profileChanges = {}) {
  const settings = settingsOf({
    ...sourceKeys(sourceStore),
    ...sourceStore.jobKeys,
    ...destinationKeys(destinationStore),
    ...keys,
  });
  const { profiles } = await probeStores({ settings, pools: NO_POOLS, probeTag: 'probe' }, signal);
  const destinations = profiles.destinations.map((profile) => ({ ...profile, ...profileChanges }));
  const resources = await openThreadResources(
    await openSource(settings, { ...profiles.source, ...profileChanges }),
    { settings, profiles: { destinations }, pools: NO_POOLS },
    {
      byteLimiter: new ThreadRateLimiter(),
      fileLimiter: new ThreadRateLimiter(),
      leaseGuard: new LeaseGuard(async () => Infinity),
      waits: new WaitTimes(),
    },
  );
  const { source, destination } = resources;
  const opened = new Set([source, destination]);
  onTestFinished(() => opened.forEach((store) => store.close()));
  let itemCount = 0;
  const context = {
    ...resources,
    settings,
    signal,
    async destinationReaders() {
      const readers = await resources.destinationReaders();
      for (const reader of readers) opened.add(reader);
      return readers;
    },
    absence: { isGone: (entry) => new AbsenceProver(source, [entry]).isGone(entry, signal) },
    guard: new MetadataGuard(resources, settings, signal),
    recorder: new MetadataRecorder(settings, resources),
    jobId: 'job',
    lease: { taskId: 1, epoch: 1 },
    entries: [],
    mailboxes: new Map(),
    probeName: writeProbeOf('job', 1),
    saveCheckpoint: async () => {},
    storeIntents: async () => [],
    noteOrphanedTemporary: () => {},
    itemFor: (path, sizeBytes = 0) => ({
      index: 0,
      action: 'copy',
      entry: { path, kind: 'file', sizeBytes, mtimeUs: 0 },
      temporary: { path, tag: `tag${(itemCount += 1)}` },
    }),
    async copy(file) {
      const item = typeof file === 'string' ? context.itemFor(file) : file;
      const outcome = await copy(context, item);
      if (item.isWritten && destination.kind === 'staged') await destination.publish(item.temporary, signal);
      return outcome;
    },
  };
  context.strategy = commitStrategyFor(context);
  return context;
}

/**
 * Lists the root, or the directory `path`, once and without its subdirectories. Resolves with the failed listings that
 * are to be tried again.
 */
export function walkRoot(source, commit, earlierFailures = new Map(), path = '') {
  const settings = settingsOf();
  const pending = [{ id: 1, path, mtimeUs: 0 }];
  const journal = { commit: async (step) => commit(step), takeDirectories: async () => pending.splice(0) };
  const planner = new Planner(new Selector(settings, Date.now), actionPolicyOf(settings));
  return new TreeWalker({ settings, source, planner, journal, signal }).walk(earlierFailures);
}
