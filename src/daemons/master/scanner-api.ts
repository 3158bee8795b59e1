// The calls between the master and the threads of a scanner process.

import type { CatalogueEvent, CatalogueUpdate } from '../../model/catalogue-update.ts';
import type { DestinationCheck } from '../../scan/destination-check.ts';
import type { ScanJournal } from '../../scan/scan-journal.ts';
import type { FailedListings } from '../../scan/tree-walker.ts';
import type { StoreConfig } from '../../stores/open.ts';
import type { ProbedStores, ProbeRequest } from '../../stores/probe.ts';

export interface ScanRequest extends StoreConfig {
  /** Only an incremental job has a catalogue. */
  readonly cataloguePath: string | undefined;
  readonly isLastRun: boolean;
}

/** What the master asks of a scanner. */
export interface ScannerApi {
  probe(request: ProbeRequest): Promise<ProbedStores>;
  /** Brings the catalogue up to date, and makes it forget the files of each destination folder that has been emptied. */
  prepareCatalogue(config: StoreConfig, cataloguePath: string): Promise<DestinationCheck>;
  /** Tries each pending directory once. It throws only for an outage of a store or of the ledger. */
  walk(request: ScanRequest, earlierFailures: FailedListings): Promise<FailedListings>;
  /** Applies the job's new outcomes to its catalogue. */
  updateCatalogue(cataloguePath: string): Promise<void>;
}

/** What a scanner asks of the master. It has no other access to the ledger. */
export interface MasterApi extends ScanJournal {
  /** The next few events of the job, from any of its runs. */
  eventsAfter(sequence: number): Promise<CatalogueEvent[]>;
  addUpdates(updates: readonly CatalogueUpdate[]): Promise<void>;
}
