// A thread that scans for one run. It has no access to the ledger but through the master.

import { Catalogue, removeCatalogue, scopeOf } from '../ledger/catalogue.ts';
import { unpackEntries, unpackOutcomes } from '../model/batch.ts';
import { hasKind } from '../model/ferry-error.ts';
import { ROOT } from '../model/relative-path.ts';
import { probeTag } from '../model/task.ts';
import { sharedAbortController } from '../runtime/concurrency.ts';
import { fitHeapTo } from '../runtime/v8-flags.ts';
import { connectToParent } from '../runtime/parent-channel.ts';
import { Selector } from '../selection/selector.ts';
import { openCopies, openDestination, openSource, reachStores, type Ends } from '../stores/stores.ts';
import { auditListing } from './audit-listing.ts';
import type { FailedAttempts, MasterApi, ScannerApi } from './scanner-api.ts';
import { Sieve, type Memory } from './sieve.ts';
import { Walk } from './walk.ts';

// A scan has nothing to save when it is stopped, so the master just kills it.
const { signal } = sharedAbortController();

const master = connectToParent<MasterApi>({
  reach: (jobId, settings, known, pools) => reachStores(settings, known, pools, probeTag(jobId), signal),
  feed: (path) => withCatalogue(path, feed),
  prepare: (ends, path) =>
    withCatalogue(path, async (catalogue) => {
      await feed(catalogue);
      if (await isEmptied(ends)) catalogue.forget(scopeOf(ends.settings));
    }),
  scan: (ends, path, earlier) =>
    path === undefined
      ? walk(ends, undefined, earlier)
      : withCatalogue(path, (catalogue) => walk(ends, { catalogue, scope: scopeOf(ends.settings) }, earlier)),
} satisfies ScannerApi);

async function walk(ends: Ends, memory: Memory | undefined, earlier: FailedAttempts): Promise<FailedAttempts> {
  const { settings, anchors } = ends;
  const source = await openSource(settings, anchors.source);
  try {
    const listing = settings.jobType === 'audit' ? auditListing(source, await openCopies(ends)) : source;
    const sieve = new Sieve(new Selector(settings, Date.now), memory);
    fitHeapTo('scanning');
    return await new Walk(settings, listing, sieve, master, signal).run(earlier);
  } finally {
    source.close();
  }
}

/** The catalogue speaks for files that nobody looks at again. It must not do so for a folder that is gone or empty. */
async function isEmptied(ends: Ends): Promise<boolean> {
  const [destination, copies] = [await openDestination(ends), await openCopies(ends)];
  try {
    await destination.check(signal);
    for (const copy of copies) {
      for await (const { entries } of copy.list(ROOT, undefined, signal)) if (entries.length > 0) return false;
    }
    return true;
  } catch (error) {
    // A folder that cannot be listed may well hold files.
    if (hasKind(error, 'denied')) return false;
    throw error;
  } finally {
    for (const store of [destination, ...copies]) store.close();
  }
}

async function feed(catalogue: Catalogue): Promise<void> {
  for (let batches; (batches = await master.call('outcomesAfter', catalogue.sequence)).length > 0;) {
    catalogue.feed(
      batches.map((batch) => ({
        ...batch,
        entries: unpackEntries(batch.entries),
        outcomes: unpackOutcomes(batch.outcomes),
      })),
    );
  }
}

async function withCatalogue<Result>(path: string, use: (catalogue: Catalogue) => Promise<Result>): Promise<Result> {
  let catalogue: Catalogue | undefined;
  try {
    catalogue = new Catalogue(path);
    return await use(catalogue);
  } catch (error) {
    // The master tries again, with none.
    if (Catalogue.isDamage(error)) removeCatalogue(path);
    throw error;
  } finally {
    catalogue?.close();
  }
}
