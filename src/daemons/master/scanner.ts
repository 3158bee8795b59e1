// A thread that scans for one run. It has no access to the ledger but through the master.

import { Selector } from '../../config/selection/selector.ts';
import { catalogueScopeOf } from '../../ledger/codecs/catalogue-scope.ts';
import { connectToParent } from '../../process/parent-channel.ts';
import { fitHeapTo } from '../../process/v8-flags.ts';
import { auditListing } from '../../scan/audit-listing.ts';
import { Catalogue, removeCatalogue } from '../../scan/catalogue.ts';
import { lookAtTops, type Tops } from '../../scan/destination-check.ts';
import { Planner, type CatalogueView } from '../../scan/planner.ts';
import { TreeWalker } from '../../scan/tree-walker.ts';
import { type StoreConfig, openDestinationReaders, openSource } from '../../stores/open.ts';
import { type ProbedStores, type ProbeRequest, probeStores } from '../../stores/probe.ts';
import { sharedAbortController } from '../../util/concurrency.ts';
import type { FailedAttempts, MasterApi, ScannerApi, ScanRequest } from './scanner-api.ts';

class Scanner implements ScannerApi {
  readonly #master = connectToParent<MasterApi>(this);
  /** It never fires. A scan has nothing to save when it is stopped, so the master kills the process. */
  readonly #signal = sharedAbortController().signal;

  probe(order: ProbeRequest): Promise<ProbedStores> {
    return probeStores(order, this.#signal);
  }

  feed(cataloguePath: string): Promise<void> {
    return withCatalogue(cataloguePath, (catalogue) => this.#catchUp(catalogue));
  }

  prepare(ends: StoreConfig, cataloguePath: string): Promise<Tops> {
    return withCatalogue(cataloguePath, async (catalogue) => {
      await this.#catchUp(catalogue);
      const tops = await lookAtTops(ends, catalogue.placesIn(catalogueScopeOf(ends.settings)), this.#signal);
      const notes = tops.emptied.map((place) => ({ kind: 'emptied' as const, destinationIndex: place }));
      if (notes.length > 0) {
        await this.#master.call('addUpdates', notes);
        await this.#catchUp(catalogue);
      }
      return tops;
    });
  }

  scan(order: ScanRequest, earlier: FailedAttempts): Promise<FailedAttempts> {
    const { cataloguePath, settings, isLastRun } = order;
    if (cataloguePath === undefined) return this.#walk(order, undefined, earlier);
    return withCatalogue(cataloguePath, (catalogue) =>
      this.#walk(order, { catalogue, scope: catalogueScopeOf(settings), isLastRun }, earlier),
    );
  }

  async #walk(ends: StoreConfig, memory: CatalogueView | undefined, earlier: FailedAttempts): Promise<FailedAttempts> {
    const { settings, profiles } = ends;
    const source = await openSource(settings, profiles.source);
    try {
      const listing = settings.jobType === 'audit' ? auditListing(source, await openDestinationReaders(ends)) : source;
      const sieve = new Planner(new Selector(settings, Date.now), memory);
      fitHeapTo('scanning');
      return await new TreeWalker(settings, listing, sieve, this.#master, this.#signal).run(earlier);
    } finally {
      source.close();
    }
  }

  async #catchUp(catalogue: Catalogue): Promise<void> {
    for (;;) {
      const events = await this.#master.call('eventsAfter', catalogue.sequence);
      if (events.length === 0) return;
      catalogue.feed(events);
    }
  }
}

export function serveScanner(): ScannerApi {
  return new Scanner();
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
