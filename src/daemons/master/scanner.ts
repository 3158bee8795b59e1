// A thread that scans for one run. It has no access to the ledger but through the master.

import { Selector } from '../../config/selection/selector.ts';
import { scopeOf } from '../../ledger/codecs/catalogue-scope.ts';
import { connectToParent } from '../../process/parent-channel.ts';
import { fitHeapTo } from '../../process/v8-flags.ts';
import { auditListing } from '../../scan/audit-listing.ts';
import { Catalogue, removeCatalogue } from '../../scan/catalogue.ts';
import { lookAtTops, type Tops } from '../../scan/destination-check.ts';
import { Sieve, type Memory } from '../../scan/planner.ts';
import { Walk } from '../../scan/tree-walker.ts';
import { type Ends, openCopies, openSource } from '../../stores/open.ts';
import { type ReachedStores, type ReachOrder, reachStores } from '../../stores/probe.ts';
import { sharedAbortController } from '../../util/concurrency.ts';
import type { FailedAttempts, MasterApi, ScannerApi, ScanOrder } from './scanner-api.ts';

class Scanner implements ScannerApi {
  readonly #master = connectToParent<MasterApi>(this);
  /** It never fires. A scan has nothing to save when it is stopped, so the master kills the process. */
  readonly #signal = sharedAbortController().signal;

  reach(order: ReachOrder): Promise<ReachedStores> {
    return reachStores(order, this.#signal);
  }

  feed(cataloguePath: string): Promise<void> {
    return withCatalogue(cataloguePath, (catalogue) => this.#catchUp(catalogue));
  }

  prepare(ends: Ends, cataloguePath: string): Promise<Tops> {
    return withCatalogue(cataloguePath, async (catalogue) => {
      await this.#catchUp(catalogue);
      const tops = await lookAtTops(ends, catalogue.placesIn(scopeOf(ends.settings)), this.#signal);
      const notes = tops.emptied.map((place) => ({ kind: 'emptied' as const, place }));
      if (notes.length > 0) {
        await this.#master.call('addNotes', notes);
        await this.#catchUp(catalogue);
      }
      return tops;
    });
  }

  scan(order: ScanOrder, earlier: FailedAttempts): Promise<FailedAttempts> {
    const { cataloguePath, settings, isLastRun } = order;
    if (cataloguePath === undefined) return this.#walk(order, undefined, earlier);
    return withCatalogue(cataloguePath, (catalogue) =>
      this.#walk(order, { catalogue, scope: scopeOf(settings), isLastRun }, earlier),
    );
  }

  async #walk(ends: Ends, memory: Memory | undefined, earlier: FailedAttempts): Promise<FailedAttempts> {
    const { settings, anchors } = ends;
    const source = await openSource(settings, anchors.source);
    try {
      const listing = settings.jobType === 'audit' ? auditListing(source, await openCopies(ends)) : source;
      const sieve = new Sieve(new Selector(settings, Date.now), memory);
      fitHeapTo('scanning');
      return await new Walk(settings, listing, sieve, this.#master, this.#signal).run(earlier);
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
