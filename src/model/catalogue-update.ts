// The events that a job's catalogue is built from. The ledger keeps them all, so that a catalogue which is
// lost or damaged can be built again.

import type { TaskKind } from './task.ts';

/** Something that the catalogue must know, and that no outcome says. */
export type CatalogueUpdate =
  /** This destination folder was found empty. */
  | { readonly kind: 'emptied'; readonly destinationIndex: number }
  /** The operator accepted another volume for this destination folder or, if there is no index, for the source. */
  | { readonly kind: 'replaced'; readonly destinationIndex?: number }
  /** `importSince` left out this batch of entries. Later runs leave them out too, until they change. */
  | { readonly kind: 'excluded'; readonly entries: Buffer }
  /** Neither side has this batch of entries any longer, so the job's manifest must not list them. */
  | { readonly kind: 'gone'; readonly entries: Buffer }
  /** This batch of entries has moved from the member in `details.listedCopy` to that in `details.recordedCopy`. */
  | { readonly kind: 'repacked'; readonly entries: Buffer };

/** A batch of outcomes, with the entries of its task. */
export interface RecordedOutcomes {
  readonly runId: number;
  readonly taskId: number;
  readonly kind: TaskKind;
  readonly entries: Buffer;
  readonly outcomes: Buffer;
  /** See `EncodedOutcomes.committedMs`. */
  readonly committedMs: number | undefined;
  /** The run's `catalogueVariantOf`. */
  readonly variant: string;
  readonly writesManifest: boolean;
}

/** One step of a job's history. It applies to the entries of one `catalogueScopeOf`. */
export type CatalogueEvent = { readonly sequence: number; readonly scope: string } & (
  { readonly update: CatalogueUpdate } | RecordedOutcomes
);

export interface CatalogueEventPage {
  readonly events: readonly CatalogueEvent[];
  /** Compaction may have deleted events up to this sequence number. */
  readonly compactedUntil: number;
}
