// What the engine needs of a store that it reads.

import type { Change, FeedPoint } from '../../model/change-feed.ts';
import type { Entry, Signature } from '../../model/entry.ts';
import type { ObjectHeaders, Tags } from '../../model/headers.ts';
import type { Metadata } from '../../model/metadata.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import type { Extent } from '../../system/holes.ts';
import type { Capabilities, Store, VersionHistory } from './store.ts';

export type { Extent };

export interface Source extends Store {
  readonly capabilities: SourceCapabilities;
  /** Lists every entry of one directory, in any order. It ends without an error only if the listing is complete. */
  list(directory: RelativePath, cursor: string | undefined, signal: AbortSignal): AsyncIterable<ListingPage>;
  /** Says that these directories are about to be listed. A bucket then lists many of them in one request. */
  prefetch?(directories: readonly RelativePath[], signal: AbortSignal): Promise<void>;
  /** A flat source whose `list` costs a request for each file has this. Its entries are opaque. */
  listNames?(signal: AbortSignal): AsyncIterable<ListingPage>;
  /** Returns the entry that `list` would show for this path. Only a store that can tell without listing has this. */
  lookUp?(path: RelativePath, signal: AbortSignal): Promise<Entry | undefined>;
  /** Opens the file as it is now, which may differ from how it was listed. */
  open(listed: Entry, signal: AbortSignal): Promise<SourceFile>;
  /** Reads a small file in one step. Returns undefined if it does not fit or anything is wrong; `open` then says what. */
  readWhole?(listed: Entry, into: Buffer): Promise<WholeFile | undefined>;
  /** Whether a fresh listing shows the entry. Only a store that can list one name without its whole directory has this. */
  isListed?(entry: Entry, signal: AbortSignal): Promise<boolean>;
  /** Returns the target of a symbolic link. */
  readLink?(path: RelativePath, signal: AbortSignal, listed?: Entry): Promise<Buffer>;
  /** Only a bucket has versions. */
  versionsOf?(path: RelativePath, signal: AbortSignal): Promise<VersionHistory>;
}

export interface SourceCapabilities extends Capabilities {
  /** How many ranges of one large file are worth reading at once. */
  readonly partConcurrency: number;
  readonly lacksDirectoryTimes?: boolean;
  /** The store has no directories: the listing of its root has every file, at any depth. */
  readonly isFlat?: boolean;
  /** An open listing may hold the only handle that the server allows, so no file can be read before it ends. */
  readonly hasFewHandles?: boolean;
}

export interface ListingPage {
  readonly entries: readonly Entry[];
  /** Where a later listing can continue after this page. A store that can only start again has no cursor. */
  readonly cursor: string | undefined;
  /** The page had the directory's `.ferry/`, which is not among its entries. */
  readonly hasOwnFolder?: boolean;
}

export interface SourceFile {
  readonly sizeBytes: number;
  readonly mtimeUs: number;
  /** Differs whenever the content may differ. It can be compared between processes, so a checkpoint keeps it. */
  readonly version: string;
  /** How a listing would show the file that was opened, if the store can say. */
  readonly signature?: Signature;
  readonly metadata?: Metadata;
  readonly headers?: ObjectHeaders;
  readonly versionId?: string;
  /** Tells this version from all others of its key. The id alone does not, in a bucket whose versioning is suspended. */
  readonly versionKey?: string;
  /** The checksums of the whole content, in hexadecimal, if the store keeps them. */
  readonly md5?: string;
  readonly crc64?: string;
  /** The name that the source's provider has for the object's class. */
  readonly storageClass?: string;
  /** The object is known to have tags. Without `isThorough`, `readTags` asks only if it may have some. */
  readonly hasTags?: boolean;
  readTags?(isThorough: boolean, signal: AbortSignal): Promise<Tags>;
  /** What the destination's server needs in order to fetch the object itself. */
  readonly origin?: ObjectOrigin;
  /** The checksum that a manifest has for the content, as `ALGORITHM:HEX`. */
  readonly firstChecksum?: string;
  /** The object stands for a symbolic link, which no listing of a bucket shows. */
  readonly isLink?: boolean;
  /** The space that the file takes, if that may be less than its size because of holes. */
  readonly allocatedBytes?: number;
  /** The file has holes for certain, or had them at its first source. */
  readonly hasHoles?: boolean;
  /** Only a file whose store can show its holes has this. */
  nextExtent?(offsetBytes: number): Promise<Extent>;
  /** Reading a range costs all the bytes before it, unless it follows the range that was read last. */
  readonly isSequential?: boolean;
  /** The source may be a mailbox, which removes a file when it is read. */
  readonly mayBeRemoved?: boolean;
  /** `requireUnchanged` has found that the source removed the file when it was read. The copy is now the only one. */
  readonly isRemoved?: boolean;
  /** After a copy has been cut short, this ends the download, and finds out whether the source has removed the file. */
  wasRemoved?(): Promise<boolean>;
  range(offsetBytes: number, lengthBytes: number, signal: AbortSignal): RangeReader;
  /** Throws `changed` unless everything that was read belongs to the version that was opened. */
  requireUnchanged(signal: AbortSignal): Promise<void>;
  close(): Promise<void>;
}

export interface ObjectOrigin {
  readonly bucket: string;
  readonly key: string;
  readonly versionId?: string;
  readonly etag: string;
  /** Present if the ETag is made of the MD5s of several parts. It returns the size of the first, if the store says. */
  firstPartBytes?(signal: AbortSignal): Promise<number | undefined>;
}

export interface RangeReader {
  /** Fills the whole buffer with the range's next bytes, or throws. Returns their CRC32C if it already has that. */
  read(into: Buffer): Promise<number | void>;
  close(): void;
}

export interface WholeFile extends Pick<
  SourceFile,
  'sizeBytes' | 'mtimeUs' | 'metadata' | 'signature' | 'versionId' | 'headers'
> {
  readonly content: Buffer;
}

/**
 * A source's own record of its changes, which spares a run the scan. A position in it is a number that only grows. Its
 * methods throw `unsupported`, with the reason, if they cannot give every change.
 */
export interface ChangeFeed {
  /** A listing that starts after this call shows every change up to the position that it returns. */
  head(signal: AbortSignal): Promise<Omit<FeedPoint, 'readAtMs'>>;
  /** Returns the next few changes below the job's folder. There may be none, although the position has advanced. */
  changesAfter(position: number, signal: AbortSignal): Promise<ChangePage>;
  close(): void;
}

export interface ChangePage {
  readonly changes: readonly Change[];
  /** Where the next page starts. */
  readonly position: number;
  /** The feed had no later changes when the page was read. */
  readonly isAtEnd: boolean;
}
