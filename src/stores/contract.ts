// The contract between the engine and the places that hold files. A store translates protocol and errors, and may
// repeat a request. A file's attempts, the limits and the counts are the engine's. Whatever a store throws on
// purpose is a `FerryError`.

import type { Access, Owner, TargetAccess } from '../model/access.ts';
import type { Attributes, Entry, Signature } from '../model/entry.ts';
import type { ObjectHeaders } from '../model/headers.ts';
import type { RelativePath } from '../model/relative-path.ts';
import type { StoreProfile, FixedAccess } from '../model/store-profile.ts';

/** What a run learns when it first reaches a store. */
export interface ProbeResult {
  readonly profile: StoreProfile;
  readonly warnings: readonly string[];
  /** The operator has accepted it in place of the one that earlier runs had. */
  readonly isReplaced?: boolean;
}

export interface Capabilities {
  /** The smallest step between two times that it can keep. */
  readonly timePrecisionUs: number;
  /** How many calls to keep in flight on one thread: 1 for a store that answers at once. */
  readonly concurrency: number;
}

export interface FileStat extends Attributes {
  readonly access?: Access;
  readonly headers?: ObjectHeaders;
  /** Which of a destination's folders holds it, if it has several. */
  readonly destinationIndex?: number;
}

export interface Store {
  readonly capabilities: Capabilities;
  /** Throws a store-wide error unless this is still the store that the run reached, and it works. */
  check(signal: AbortSignal): Promise<void>;
  /**
   * Undefined only if the store says that there is no such path. A link is followed only by a source that is set to.
   * `listed` is what a listing said of it, which may save a request.
   */
  stat(path: RelativePath, signal: AbortSignal, listed?: Entry): Promise<FileStat | undefined>;
  /** For a bucket that keeps versions. */
  versionsOf?(path: RelativePath, signal: AbortSignal): Promise<VersionHistory>;
  close(): void;
}

export interface VersionHistory {
  /** Oldest first. */
  readonly versions: readonly { readonly id: string; readonly versionKey: string; readonly sizeBytes: number }[];
  /** A delete marker hides them all. */
  readonly isDeleted: boolean;
  /** At a destination: the `lineage` of the version that ferry made the newest from. */
  readonly copyOf?: string;
}

export interface SourceCapabilities extends Capabilities {
  /** How many ranges of one large file are worth reading at once. */
  readonly partConcurrency: number;
  readonly lacksDirectoryTimes?: boolean;
  /** It has no directories: its root lists every file, at any depth. */
  readonly isFlat?: boolean;
}

export interface DestinationCapabilities extends Capabilities {
  readonly partConcurrency?: number;
  /** Files in flight should lie in different directories, since names in one are made one at a time. */
  readonly prefersSpread?: boolean;
  /** A file's bytes must come in order, and each sync costs a new transfer. */
  readonly isSequential?: boolean;
  readonly writesPastCache?: boolean;
  /** Files go up in whole parts, and have their names as soon as they are finished. */
  readonly upload?: UploadLimits;
  /** The access of each of its folders that cannot make a file private. */
  readonly fixedAccess?: readonly FixedAccess[];
}

export interface UploadLimits {
  readonly leastPartBytes: number;
  readonly maxParts: number;
}

export interface Source extends Store {
  readonly capabilities: SourceCapabilities;
  /** Every entry of one directory, in any order. It ends without an error only if the listing is complete. */
  list(directory: RelativePath, cursor: string | undefined, signal: AbortSignal): AsyncIterable<ListingPage>;
  /** Opens the file as it is now, which may not be as it was listed. */
  open(listed: Entry, signal: AbortSignal): Promise<SourceFile>;
  /** One version of a file, in one step. Undefined if it does not fit or anything is amiss, which `open` will name. */
  readWhole?(path: RelativePath, into: Buffer): Promise<WholeFile | undefined>;
  /** Whether a fresh listing shows it. For a store that can list one name without listing its whole directory. */
  isListed?(entry: Entry, signal: AbortSignal): Promise<boolean>;
  /** Where a symbolic link leads. */
  readLink?(path: RelativePath, signal: AbortSignal): Promise<Buffer>;
}

export interface ListingPage {
  readonly entries: readonly Entry[];
  /** Where a later listing can go on after this page. Absent in a store that can only start again. */
  readonly cursor: string | undefined;
}

export interface SourceFile {
  readonly sizeBytes: number;
  readonly mtimeUs: number;
  /** Differs whenever the content may, also from one process to the next. */
  readonly version: string;
  /** How a listing would show this very file, where the store can say. */
  readonly signature?: Signature;
  readonly access?: Access;
  readonly headers?: ObjectHeaders;
  readonly versionId?: string;
  /** Tells this version from all others of its key, which the id alone does not where versioning is off. */
  readonly versionKey?: string;
  /** Of the whole content, in hexadecimal, where the store keeps one. */
  readonly md5?: string;
  readonly crc64?: string;
  /** A range costs all the bytes before it, unless it follows the last one. */
  readonly isSequential?: boolean;
  range(offsetBytes: number, lengthBytes: number, signal: AbortSignal): RangeReader;
  /** Throws `changed` unless all that was read belongs to the version that was opened. */
  requireUnchanged(signal: AbortSignal): Promise<void>;
  close(): Promise<void>;
}

export interface WholeFile extends Pick<SourceFile, 'sizeBytes' | 'mtimeUs' | 'access' | 'signature'> {
  readonly content: Buffer;
}

export interface RangeReader {
  /** Fills the whole buffer with the range's next bytes, or throws. Returns their CRC32C if it has that at no cost. */
  read(into: Buffer): Promise<number | void>;
  close(): void;
}

/** A file on its way to `path`, which no reader of the destination takes for the real one. */
export interface TemporaryName {
  readonly path: RelativePath;
  readonly tag: string;
  readonly isLink?: boolean;
  /** Of several folders, it goes to the one that this path would go to. */
  readonly placedAs?: RelativePath;
  /** What `Upload.remember` was last told. */
  readonly upload?: string;
}

/** The limit on bandwidth, for a store that sends at times of its own. */
export interface RateLimiter {
  readonly isLimited: boolean;
  /** Waits until at least one byte may move, and says how many of those wanted may. */
  take(wantedBytes: number, signal: AbortSignal): Promise<number>;
}

/** What a destination with `upload` limits must know before a file's first byte. */
export interface UploadOptions {
  readonly original: Pick<SourceFile, 'sizeBytes' | 'mtimeUs' | 'headers' | 'versionKey' | 'md5'>;
  /** Each part is written in order, and no write spans two. */
  readonly partBytes: number;
  readonly recordsMd5: boolean;
  /** `finish` throws `name-taken` sooner than replace an object. */
  readonly mustBeNew?: boolean;
  readonly rateLimiter: RateLimiter;
  /** Present where another worker may take the file over. Throws if one has. */
  readonly confirmLease?: () => Promise<void>;
  /** Puts in the ledger what it would take to find the upload again. */
  saveState(state: string): Promise<void>;
}

export interface SymbolicLink {
  readonly target: Buffer;
  readonly mtimeUs: number;
  readonly owner: Owner | undefined;
}

export interface Destination extends Store {
  readonly capabilities: DestinationCapabilities;
  /** Makes the directory and those above it, if they are missing. In a job that keeps modes, they start private. */
  makeDirectory(path: RelativePath, signal: AbortSignal): Promise<void>;
  /** Gives a directory its time and any access, and returns the access that it then has in each folder that holds it. */
  setDirectoryMetadata(
    path: RelativePath,
    mtimeUs: number,
    signal: AbortSignal,
    access?: TargetAccess,
  ): Promise<Access[]>;
  /** If the directory is there and open to its group or to others, takes the bits that `excessOf` names from its mode. */
  restrictDirectory?(
    path: RelativePath,
    excessOf: (held: Access) => Promise<number>,
    signal: AbortSignal,
  ): Promise<void>;
  /** For a file that has its name. It follows no link. */
  setFileMode?(path: RelativePath, mode: number, signal: AbortSignal): Promise<void>;
  /** Makes a new, empty temporary for a file of this size, and the directories above it. */
  create(name: TemporaryName, sizeBytes: number, signal: AbortSignal, upload?: UploadOptions): Promise<FileWriter>;
  /** Makes a finished temporary in one step, with the access to keep. After an error it must be discarded. */
  createWhole?(name: TemporaryName, file: WholeFile, access: TargetAccess | undefined): Promise<WriteResult>;
  /** Makes a finished temporary that is a symbolic link. */
  createLink?(name: TemporaryName, link: SymbolicLink, signal: AbortSignal): Promise<WriteResult>;
  /** Opens a temporary that was created or taken over, to go on. Throws `not-found` if the file must start again. */
  resume(
    name: TemporaryName,
    writtenBytes: number,
    leftBytes: number,
    signal: AbortSignal,
    upload?: UploadOptions,
  ): Promise<FileWriter>;
  /** Gives a temporary a new tag. False if there is none. */
  takeOver(name: TemporaryName, newTag: string, signal: AbortSignal): Promise<boolean>;
  /** Removes a temporary, if there is one. */
  discard(name: TemporaryName, signal: AbortSignal): Promise<void>;
  /** Once this returns, the content of these finished temporaries survives a power cut, unless one is gone. */
  syncFiles(names: readonly TemporaryName[], signal: AbortSignal): Promise<void>;
  /**
   * Gives a temporary its real name in one step, in place of any file there. With `mustBeNew` it throws `name-taken`
   * instead. Throws `not-found` if there is no such temporary.
   */
  publish(name: TemporaryName, signal: AbortSignal, mustBeNew?: boolean): Promise<void>;
  /** Once this returns, these directories, the names in them and the way down to them survive a power cut. */
  syncDirectories(directories: Iterable<RelativePath>, signal: AbortSignal): Promise<void>;
  /** Puts a delete marker over the versions of an object. */
  putDeleteMarker?(path: RelativePath, signal: AbortSignal): Promise<void>;
  /** The `identity` of the file that has this name now. Undefined also where the store cannot tell files apart. */
  identityOf(path: RelativePath, signal: AbortSignal): Promise<string | undefined>;
}

export interface StagedDestination extends Destination {
  readonly kind: 'staged';
}

/** A bucket or a file server as a destination. */
export interface RemoteDestination extends Destination {
  /**
   * Makes the prefix if it must, and tries what a run will need, with temporaries of this tag. A server calls
   * `whileThere` with the name of one of them.
   */
  probe(tag: string, signal: AbortSignal, whileThere?: (name: string) => Promise<void>): Promise<ProbeResult>;
}

export interface FileWriter {
  /** The CRC32C of its part, up to the end of `data`, spares an upload from taking it again. */
  write(data: Buffer, offsetBytes: number, partCrc32c?: number): Promise<void>;
  /** Makes all that was written before the call durable. Writing may go on meanwhile. False if the file cannot be resumed. */
  sync(): Promise<void | false>;
  /** Sets the time and any access, and asks the store what it now holds. */
  finish(mtimeUs: number, access?: TargetAccess): Promise<WriteResult>;
  /** The content as the store holds it, past any cache where that is possible. A chunk is valid until the next. */
  readBack(signal: AbortSignal): AsyncIterable<Buffer>;
  close(): Promise<void>;
}

export interface WriteResult {
  readonly sizeBytes: number;
  readonly mtimeUs: number;
  /** Tells this file from any other that has or had its name. `publish` does not change it. */
  readonly identity: string;
  readonly access?: Access;
  readonly destinationIndex?: number;
  readonly headers?: ObjectHeaders;
  readonly versionId?: string;
  /** The store computed this checksum of all that it received, and it was ferry's. */
  readonly verifiedChecksum?: 'md5' | 'crc64' | 'crc32c';
  /** Of the whole content, where sending it has yielded them. */
  readonly md5?: string;
  readonly crc64?: string;
}
