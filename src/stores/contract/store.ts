// The contract between the engine and the stores. A store translates its protocol and its errors, and may repeat a
// request. The engine decides how often a file is tried, applies the limits and keeps the counts. Every error that a
// store throws on purpose is a `FerryError`.

import type { Attributes, Entry } from '../../model/entry.ts';
import type { ObjectHeaders } from '../../model/headers.ts';
import type { Metadata } from '../../model/metadata.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import type { StoreProfile } from '../../model/store-profile.ts';

export interface Store {
  readonly capabilities: Capabilities;
  /** Throws a store-wide error unless the store works, and is still the one that the run probed. */
  check(signal: AbortSignal): Promise<void>;
  /**
   * Returns undefined only if the store says that there is no such path. Links are followed only by a source with
   * `symlinks=follow`. `listed` is what a listing said about the path, which may save a request.
   */
  stat(path: RelativePath, signal: AbortSignal, listed?: Entry): Promise<FileStat | undefined>;
  close(): void;
}

export interface Capabilities {
  /** The smallest difference between two times that the store can keep. */
  readonly timePrecisionUs: number;
  /** How many calls one thread should keep in flight. It is 1 for a store that answers at once. */
  readonly concurrency: number;
}

export interface FileStat extends Attributes, Pick<Entry, 'linkKey' | 'allocatedBytes'> {
  /** How many names a local file has. */
  readonly linkCount?: number;
  readonly metadata?: Metadata;
  readonly headers?: ObjectHeaders;
  /** As in `WriteResult`, if the store can tell files apart. */
  readonly identity?: string;
  /** The change time of a local file. */
  readonly changedUs?: number;
  /** Which destination folder holds the file, if the job has several. */
  readonly destinationIndex?: number;
}

export interface ProbeResult {
  readonly profile: StoreProfile;
  readonly warnings: readonly string[];
  /** The operator has accepted this store in place of the one that earlier runs used. */
  readonly isReplaced?: boolean;
}

/** The `versionKey` of the first and of the last of some versions. */
export type VersionSpan = readonly [first: string, last: string];

export interface VersionHistory {
  /** The oldest version comes first. */
  readonly versions: readonly { readonly id: string; readonly versionKey: string; readonly sizeBytes: number }[];
  /** A delete marker hides all the versions. */
  readonly isDeleted: boolean;
  /** At a destination, the `versionKey` of the source version that ferry made the newest version from. */
  readonly copyOf?: string;
  /** At a destination, the `leftOutVersions` that the newest version was uploaded with. */
  readonly leftOutVersions?: VersionSpan;
}
