// The calls between the master and the threads of a scanner process.

import type { CatalogueEventPage, CatalogueUpdate } from '../../model/catalogue-update.ts';
import type { Change, FeedCursor, FeedPoint } from '../../model/change-feed.ts';
import type { Entry } from '../../model/entry.ts';
import type { JobSettings } from '../../model/job.ts';
import type { RunState } from './manifest/job-manifest.ts';
import type { PassRequest } from '../../scan/catalogue-view.ts';
import type { FeedNews, FeedReading } from '../../scan/feed-reader.ts';
import type { FolderChooser } from '../../scan/folder-plan.ts';
import type { ScanJournal } from '../../scan/scan-journal.ts';
import type { FailedListings } from '../../scan/tree-walker.ts';
import type { StoreConfig } from '../../stores/open.ts';
import type { ProbedStores, ProbeRequest } from '../../stores/probe.ts';

export interface ScanRequest extends StoreConfig, PassRequest {
  /** An audit job has no catalogue. */
  readonly cataloguePath: string;
  /** Present if the pass looks only at these paths. */
  readonly changes?: readonly Change[];
}

export interface PreparedPass {
  /** The top folder gets its metadata even if nothing below it changes. */
  readonly topNeedsMetadata: boolean;
  /** The free space above the reserve in each destination folder, if the job has several. */
  readonly spareBytes: readonly number[];
}

/** What the master asks of a scanner. */
export interface ScannerApi {
  probe(request: ProbeRequest): Promise<ProbedStores>;
  /** Brings the catalogue up to date, and makes it doubt the files of each destination folder that has been emptied. */
  prepare(request: ScanRequest): Promise<PreparedPass>;
  /** Reads the change feed for a pass. `recordedFiles` counts the files that the catalogue has at the changed paths. */
  readFeed(
    request: ScanRequest,
    cursor: FeedCursor | undefined,
    queued: readonly Change[],
  ): Promise<FeedReading & { recordedFiles: number }>;
  /** Waits a short while for a change. A scanner that is used for this serves one job, and stays connected. */
  watchFeed(settings: JobSettings, from: FeedPoint | undefined): Promise<FeedNews>;
  /** Tries each pending directory once. It throws only for an outage of a store or of the ledger. */
  walk(request: ScanRequest, earlierFailures: FailedListings): Promise<FailedListings>;
  /** Applies the job's new outcomes to its catalogue. */
  updateCatalogue(cataloguePath: string): Promise<void>;
  /** Does `updateCatalogue`, and then brings the manifest in each destination folder up to date. */
  updateManifest(request: ScanRequest, run: RunState): Promise<void>;
  /** Rewrites the job's packs that hold dead members. It updates the manifest on the way. */
  cleanPacks(request: ScanRequest, run: RunState, isCheckNext: boolean): Promise<void>;
  removeManifest(request: ScanRequest, jobId: string): Promise<void>;
  /** The next two read the catalogue as `updateCatalogue` has left it. */
  withoutMoved(request: ScanRequest, findings: readonly Entry[]): Promise<Entry[]>;
  countEarlierCopies(request: ScanRequest, limit: number): Promise<number>;
  /** Whether the source has any of these entries. */
  hasAny(request: ScanRequest, entries: readonly Entry[]): Promise<boolean>;
  /** Resolves the symbolic links in the part of a local folder's path that exists. The result ends with `/`. */
  resolveLinks(folder: string): Promise<string>;
}

/** What a scanner asks of the master. It has no other access to the ledger. */
export interface MasterApi extends ScanJournal {
  /** The next few events of the job, from any of its runs. */
  eventsAfter(sequence: number): Promise<CatalogueEventPage>;
  addUpdates(updates: readonly CatalogueUpdate[]): Promise<void>;
  addWarnings(warnings: readonly string[]): Promise<void>;
  /** Whether any task of the run is pending or dispatched. */
  hasTasks(): Promise<boolean>;
  chooseFolders: FolderChooser;
}
