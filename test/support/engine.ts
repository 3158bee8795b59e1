// The scan and the copy of a run, in this process and with no ledger.

import { onTestFinished } from 'vitest';
import { Selector } from '../../src/config/selection/selector.ts';
import { AccessGuard } from '../../src/execute/access-guard.ts';
import { copyFile } from '../../src/execute/actions/copy.ts';
import { CHUNK_BYTES } from '../../src/execute/context.ts';
import { LeaseGuard } from '../../src/execute/lease-guard.ts';
import { WaitTimes } from '../../src/execute/wait-times.ts';
import { ThreadRateLimiter } from '../../src/limits/thread-rate-limiter.ts';
import { Planner } from '../../src/scan/planner.ts';
import { TreeWalker } from '../../src/scan/tree-walker.ts';
import { AbsenceProver } from '../../src/stores/absence.ts';
import { withSourceErrors } from '../../src/stores/middleware/error-side.ts';
import { openDestinationReaders, openDestination, openSource } from '../../src/stores/open.ts';
import { probeStores } from '../../src/stores/probe.ts';
import { writeProbeOf } from '../../src/stores/temporary-name.ts';
import { blockBuffers } from '../../src/util/block-buffers.ts';
import { BufferPool } from '../../src/util/buffer-pool.ts';
import { EventLoopYielder } from '../../src/util/event-loop-yielder.ts';
import { Semaphore } from '../../src/util/semaphore.ts';
import { from, to } from './ends.ts';
import { signal } from './opened.ts';
import { NO_POOLS, settingsOf } from './settings.ts';
import { MIB } from './trees.ts';

/** What a copying thread has. `copy(path)` resolves with the file's outcome, and rejects where the job is interrupted. */
export async function copier(original, copy, keys = {}, anchored = {}) {
  const settings = settingsOf({ ...from(original), ...original.jobKeys, ...to(copy), ...keys });
  const reached = (await probeStores({ settings, pools: NO_POOLS, probeTag: 'probe' }, signal)).profiles;
  const profiles = { destinations: reached.destinations.map((place) => ({ ...place, ...anchored })) };
  const source = withSourceErrors(await openSource(settings, { ...reached.source, ...anchored }));
  const destination = await openDestination({ settings, profiles, pools: NO_POOLS });
  onTestFinished(() => [source, destination].forEach((store) => store.close()));
  let files = 0;
  const context = {
    settings,
    source,
    destination,
    signal,
    async copies() {
      const copies = await openDestinationReaders({ settings, profiles });
      onTestFinished(() => copies.forEach((store) => store.close()));
      return copies;
    },
    absence: { isGone: (entry) => new AbsenceProver(source, [entry]).isGone(entry, signal) },
    access: new AccessGuard({ source, destination }, settings, signal),
    probeName: writeProbeOf('job', 1),
    leaseGuard: new LeaseGuard(async () => Infinity),
    byteLimiter: new ThreadRateLimiter(),
    buffers: new BufferPool(() => Buffer.allocUnsafeSlow(CHUNK_BYTES)),
    blocks: blockBuffers(),
    memory: new Semaphore(64 * MIB),
    yielder: new EventLoopYielder(),
    waits: new WaitTimes(),
    saveCheckpoint: async () => {},
    forewarn: async () => {},
    noteOrphanedTemporary: () => {},
    itemFor: (path, sizeBytes = 0) => ({
      index: 0,
      entry: { path, kind: 'file', sizeBytes, mtimeUs: 0 },
      temporary: { path, tag: `tag${(files += 1)}` },
    }),
    async copy(file) {
      const item = typeof file === 'string' ? context.itemFor(file) : file;
      const outcome = await copyFile(context, item);
      if (item.isStaged) await destination.publish(item.temporary, signal);
      return outcome;
    },
  };
  return context;
}

/** One round of the scan over the root alone, or over `path`. Resolves with the attempts of what is to be listed again. */
export function walkRoot(source, commit, earlier = new Map(), path = '') {
  const [settings, pending] = [settingsOf(), [{ id: 1, path, mtimeUs: 0 }]];
  const master = { call: async (name, step) => (name === 'commit' ? commit(step) : pending.splice(0)) };
  return new TreeWalker(settings, source, new Planner(new Selector(settings, Date.now)), master, signal).run(earlier);
}
