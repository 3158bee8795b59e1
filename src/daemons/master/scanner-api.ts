// The calls between the master and the threads that scan for it.

import type { CatalogueEvent, CatalogueUpdate } from '../../model/catalogue-update.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import type { PendingDirectory, ScanStep, TaskRange } from '../../model/scan.ts';
import type { Tops } from '../../scan/destination-check.ts';
import type { StoreConfig } from '../../stores/open.ts';
import type { ProbedStores, ProbeRequest } from '../../stores/probe.ts';

/** By id, of directories that are to be tried again. */
export type FailedAttempts = ReadonlyMap<number, number>;

export interface ScanRequest extends StoreConfig {
  /** Of an incremental job. */
  readonly cataloguePath: string | undefined;
  readonly isLastRun: boolean;
}

export interface ScannerApi {
  probe(order: ProbeRequest): Promise<ProbedStores>;
  /** Feeds the catalogue, and has it forget the files of each destination folder that was emptied. */
  prepare(ends: StoreConfig, cataloguePath: string): Promise<Tops>;
  /** One round over the pending directories. Throws only for trouble with a whole store, or with the ledger. */
  scan(order: ScanRequest, earlier: FailedAttempts): Promise<FailedAttempts>;
  /** Brings the job's catalogue up to date with its outcomes. */
  feed(cataloguePath: string): Promise<void>;
}

export interface MasterApi {
  takeDirectories(hasCommitted: boolean): Promise<PendingDirectory[]>;
  subdirectories(parentId: number, afterId: number): Promise<{ id: number; path: RelativePath }[]>;
  entryBatches(range: TaskRange): Promise<{ id: number; batch: Buffer }[]>;
  /** The job's next few, of any run. */
  eventsAfter(sequence: number): Promise<CatalogueEvent[]>;
  addUpdates(notes: readonly CatalogueUpdate[]): Promise<void>;
  commit(step: ScanStep): Promise<void>;
}
