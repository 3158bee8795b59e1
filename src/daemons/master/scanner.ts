// One thread of the isolated process that scans a run for the master.

import { Selector } from '../../config/selection/selector.ts';
import { catalogueScopeOf } from '../../ledger/codecs/catalogue-scope.ts';
import { isAudit } from '../../model/job.ts';
import { connectToParent } from '../../process/parent-channel.ts';
import { setHeapGrowthFor } from '../../process/v8-flags.ts';
import { auditListing } from '../../scan/audit-listing.ts';
import { Catalogue, removeCatalogue } from '../../scan/catalogue.ts';
import { checkDestination, type DestinationCheck } from '../../scan/destination-check.ts';
import { Planner, type CatalogueView } from '../../scan/planner.ts';
import type { ScanJournal } from '../../scan/scan-journal.ts';
import { TreeWalker, type FailedListings } from '../../scan/tree-walker.ts';
import { openDestinationReaders, openSource, type StoreConfig } from '../../stores/open.ts';
import { probeStores, type ProbedStores, type ProbeRequest } from '../../stores/probe.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import type { MasterApi, ScannerApi, ScanRequest } from './scanner-api.ts';

export function serveScanner(): ScannerApi {
  return new Scanner();
}

/** Its work is never aborted. A scan has nothing to save when it is stopped, so the master kills the process. */
class Scanner implements ScannerApi {
  readonly #master = connectToParent<MasterApi>(this);

  probe(request: ProbeRequest): Promise<ProbedStores> {
    return probeStores(request, NEVER_ABORTED);
  }

  prepareCatalogue(config: StoreConfig, cataloguePath: string): Promise<DestinationCheck> {
    return withCatalogue(cataloguePath, async (catalogue) => {
      await this.#applyNewEvents(catalogue);
      const check = await checkDestination(
        config,
        catalogue.destinationsIn(catalogueScopeOf(config.settings)),
        NEVER_ABORTED,
      );
      if (check.emptied.length > 0) {
        const updates = check.emptied.map((destinationIndex) => ({ kind: 'emptied' as const, destinationIndex }));
        await this.#master.call('addUpdates', updates);
        await this.#applyNewEvents(catalogue);
      }
      return check;
    });
  }

  walk(request: ScanRequest, earlierFailures: FailedListings): Promise<FailedListings> {
    const { cataloguePath, settings, isLastRun } = request;
    if (cataloguePath === undefined) return this.#walk(request, undefined, earlierFailures);
    return withCatalogue(cataloguePath, (catalogue) =>
      this.#walk(request, { catalogue, scope: catalogueScopeOf(settings), isLastRun }, earlierFailures),
    );
  }

  updateCatalogue(cataloguePath: string): Promise<void> {
    return withCatalogue(cataloguePath, (catalogue) => this.#applyNewEvents(catalogue));
  }

  async #walk(
    config: StoreConfig,
    view: CatalogueView | undefined,
    earlierFailures: FailedListings,
  ): Promise<FailedListings> {
    const { settings, profiles } = config;
    const source = await openSource(settings, profiles.source);
    try {
      const walker = new TreeWalker({
        settings,
        source: isAudit(settings) ? auditListing(source, await openDestinationReaders(config)) : source,
        planner: new Planner(new Selector(settings, Date.now), view),
        journal: this.#journal(),
        signal: NEVER_ABORTED,
      });
      setHeapGrowthFor('scanning');
      return await walker.walk(earlierFailures);
    } finally {
      source.close();
    }
  }

  #journal(): ScanJournal {
    const master = this.#master;
    return {
      takeDirectories: (hasCommitted) => master.call('takeDirectories', hasCommitted),
      commit: (step) => master.call('commit', step),
      subdirectories: (parentId, afterId) => master.call('subdirectories', parentId, afterId),
      entryBatches: (range) => master.call('entryBatches', range),
    };
  }

  async #applyNewEvents(catalogue: Catalogue): Promise<void> {
    for (;;) {
      const events = await this.#master.call('eventsAfter', catalogue.sequence);
      if (events.length === 0) return;
      catalogue.apply(events);
    }
  }
}

async function withCatalogue<Result>(path: string, use: (catalogue: Catalogue) => Promise<Result>): Promise<Result> {
  let catalogue: Catalogue | undefined;
  try {
    catalogue = new Catalogue(path);
    return await use(catalogue);
  } catch (error) {
    // The master's next try then builds a new catalogue from the ledger.
    if (Catalogue.isCorruption(error)) removeCatalogue(path);
    throw error;
  } finally {
    catalogue?.close();
  }
}
