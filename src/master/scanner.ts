// A thread that scans for one run. It has no access to the ledger but through the master.

import { Catalogue, removeCatalogue, scopeOf } from '../ledger/catalogue.ts';
import { sharedAbortController } from '../runtime/concurrency.ts';
import { connectToParent } from '../runtime/parent-channel.ts';
import { fitHeapTo } from '../runtime/v8-flags.ts';
import { Selector } from '../selection/selector.ts';
import { reachStores } from '../stores/reach.ts';
import { type Ends, openCopies, openSource } from '../stores/stores.ts';
import { auditListing } from './audit-listing.ts';
import { lookAtTops, type Tops } from './destination-tops.ts';
import type { FailedAttempts, MasterApi, ScannerApi, ScanOrder } from './scanner-api.ts';
import { Sieve, type Memory } from './sieve.ts';
import { Walk } from './walk.ts';

// A scan has nothing to save when it is stopped, so the master just kills it.
const { signal } = sharedAbortController();

const master = connectToParent<MasterApi>({
  reach: (order) => reachStores(order, signal),
  feed: (path) => withCatalogue(path, feed),
  prepare: (ends, path) => withCatalogue(path, (catalogue) => prepare(ends, catalogue)),
  scan,
} satisfies ScannerApi);

function scan(order: ScanOrder, earlier: FailedAttempts): Promise<FailedAttempts> {
  const { cataloguePath, settings, isLastRun } = order;
  if (cataloguePath === undefined) return walk(order, undefined, earlier);
  return withCatalogue(cataloguePath, (catalogue) =>
    walk(order, { catalogue, scope: scopeOf(settings), isLastRun }, earlier),
  );
}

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

async function prepare(ends: Ends, catalogue: Catalogue): Promise<Tops> {
  await feed(catalogue);
  const tops = await lookAtTops(ends, catalogue.placesIn(scopeOf(ends.settings)), signal);
  const notes = tops.emptied.map((place) => ({ kind: 'emptied' as const, place }));
  if (notes.length > 0) await master.call('addNotes', notes).then(() => feed(catalogue));
  return tops;
}

async function feed(catalogue: Catalogue): Promise<void> {
  for (;;) {
    const events = await master.call('eventsAfter', catalogue.sequence);
    if (events.length === 0) return;
    catalogue.feed(events);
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
