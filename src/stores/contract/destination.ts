// What the engine needs of a store that it writes. Each of the two kinds has its own commit strategy in `execute/commit/`.

import type { ObjectHeaders, Tags } from '../../model/headers.ts';
import type { Metadata, TargetMetadata } from '../../model/metadata.ts';
import type { TrashedFile } from '../../model/outcome.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import type { FixedAccess } from '../../model/store-profile.ts';
import type { SourceFile, WholeFile } from './source.ts';
import type { Capabilities, FileStat, Store, VersionHistory, VersionSpan } from './store.ts';

export type Destination = StagedDestination | ObjectDestination;

/** What both kinds of destination do with the files that they hold. None of it destroys a file. */
export interface Relocations {
  /**
   * Gives a file another path, and makes the directories above that. It replaces a file only with `mayReplace`. After an
   * error, the file is at one of the two paths, or at both.
   */
  move(from: RelativePath, to: RelativePath, mayReplace: boolean, signal: AbortSignal): Promise<void>;
  /**
   * `runFolder` is `JOBID/RUN`. If the file is in that part of the trash already, this only describes it. Returns
   * undefined if it is in neither place. `destinationIndex` says which folder's file is meant, if there are several.
   */
  moveToTrash(
    path: RelativePath,
    runFolder: string,
    signal: AbortSignal,
    destinationIndex?: number,
  ): Promise<TrashedFile | undefined>;
  /** A destination of several folders has this. It returns what each one has under the name, and `stat` only the first. */
  statAll?(path: RelativePath, signal: AbortSignal): Promise<FileStat[]>;
  /** Removes a directory if it is empty. Returns false if it is still there. */
  removeDirectory(path: RelativePath, signal: AbortSignal): Promise<boolean>;
}

export interface MetadataSetter {
  /**
   * Changes the metadata of a file in place, as far as the store allows, and returns the file's new status. `file` is what
   * `stat` has just found. It throws `changed` if another file has taken the name since.
   */
  setFileMetadata(path: RelativePath, file: FileStat, target: TargetMetadata, signal: AbortSignal): Promise<FileStat>;
}

export interface DestinationCapabilities extends Capabilities {
  /** How many parts of one large file are worth writing at once. */
  readonly partConcurrency?: number;
  /** Files in flight should be in different directories, because the store creates names in one directory in turn. */
  readonly prefersSpread?: boolean;
  /** A file's bytes must be written in order, and each sync ends one transfer and starts another. */
  readonly isSequential?: boolean;
  /** Large files are written with direct I/O. */
  readonly writesPastCache?: boolean;
  /** The change times of its files come from this machine's clock. */
  readonly hasLocalClock?: boolean;
  /** One item for each destination folder that gives every file the same permissions. */
  readonly fixedAccess?: readonly FixedAccess[];
}

/** Some of a file's bytes, or the length of a hole. */
export type Chunk = Buffer | number;

/** An open temporary, or an upload that is in progress. */
export interface FileWriter {
  /** `partCrc32c` covers the part from its start to the end of `data`. It saves an upload from computing it again. */
  write(data: Buffer, offsetBytes: number, partCrc32c?: number): Promise<void>;
  /** Makes everything durable that was written before the call. Writing may continue. False means it cannot be resumed. */
  sync(): Promise<void | false>;
  /** Sets the time and, if given, the metadata. Then it asks the store what it holds. */
  finish(mtimeUs: number, metadata?: TargetMetadata): Promise<WriteResult>;
  /** Reads the content from the store, past any cache where that is possible. A chunk is valid until the next one. */
  readBack(signal: AbortSignal): AsyncIterable<Chunk>;
  close(): Promise<void>;
}

/** What the store says about a file that has just been written. */
export interface WriteResult {
  readonly sizeBytes: number;
  readonly mtimeUs: number;
  /** Tells this file from any other that has or had its name. `publish` does not change it. */
  readonly identity: string;
  readonly metadata?: Metadata;
  readonly destinationIndex?: number;
  /** The file takes less space than its size: it is sparse, or someone has cut it while it was being written. */
  readonly hasHoles?: boolean;
  readonly headers?: ObjectHeaders;
  readonly versionId?: string;
  /** The store computed this checksum of everything that it received, and it was equal to ferry's. */
  readonly verifiedChecksum?: 'md5' | 'crc64' | 'crc32c';
  /** The checksums of the whole content, if sending it has produced them. */
  readonly md5?: string;
  readonly crc64?: string;
}

/** A file system. A file is written under a temporary name, and gets its real name once it is complete and synced. */
export interface StagedDestination extends Store, Relocations, MetadataSetter {
  readonly kind: 'staged';
  readonly capabilities: DestinationCapabilities;
  /** Creates an empty temporary for a file of this size, and the directories above it. */
  create(name: TemporaryName, sizeBytes: number, signal: AbortSignal, traits?: FileTraits): Promise<FileWriter>;
  /** Creates a finished temporary in one step. After an error, the caller must discard it. */
  createWhole?(
    name: TemporaryName,
    file: WholeFile,
    metadata: TargetMetadata | undefined,
    traits: FileTraits,
  ): Promise<WriteResult>;
  /**
   * A destination with `createWhole` has this. It reads such temporaries back from the disk once they have been synced, and
   * returns for each whether it is intact. One that cannot be read is not.
   */
  readBackWhole?(temporaries: readonly ExpectedTemporary[]): Promise<boolean[]>;
  /** Creates a finished temporary that is a symbolic link. */
  createLink?(name: TemporaryName, link: SymbolicLink, signal: AbortSignal): Promise<WriteResult>;
  /** Creates a finished temporary that is another name of a file, in the destination folder that holds that file. */
  createHardLink(name: TemporaryName, file: PlacedPath, signal: AbortSignal): Promise<WriteResult>;
  /** Opens a temporary in order to continue writing it. Throws `not-found` if the file must start again. */
  resume(
    name: TemporaryName,
    writtenBytes: number,
    leftBytes: number,
    signal: AbortSignal,
    traits?: FileTraits,
  ): Promise<FileWriter>;
  /** Renames a temporary to a new tag, so that its old owner cannot publish it. Returns false if it does not exist. */
  takeOver(name: TemporaryName, newTag: string, signal: AbortSignal): Promise<boolean>;
  /** Removes a temporary. It is no error if there is none. */
  discard(name: TemporaryName, signal: AbortSignal): Promise<void>;
  /**
   * After this returns, the content of these finished temporaries survives a power cut, and so does the metadata of the files
   * in `changed`. One that is gone is ignored.
   */
  syncFiles(names: readonly TemporaryName[], signal: AbortSignal, changed?: readonly RelativePath[]): Promise<void>;
  /**
   * Renames a temporary to its real name in one step, replacing any file that has that name. With `mustBeNew`, it throws
   * `name-taken` instead of replacing. Throws `not-found` if there is no such temporary.
   */
  publish(name: TemporaryName, signal: AbortSignal, mustBeNew?: boolean): Promise<void>;
  /** Whether the directory is missing or is as `makeDirectory` left it, and its files may go to a staging directory. */
  mayStage(directory: RelativePath, signal: AbortSignal): Promise<boolean>;
  /**
   * Publishes these temporaries, which are all that their staging directory holds, by renaming that. Returns false if they must
   * be published one by one, as when their directory has other files by now.
   */
  publishStaged(names: readonly TemporaryName[], signal: AbortSignal): Promise<boolean>;
  /** After this returns, these directories, the names in them and all their ancestors survive a power cut. */
  syncDirectories(directories: Iterable<RelativePath>, signal: AbortSignal): Promise<void>;
  /** The `identity` of the file that has this name. It is undefined also if the store cannot tell files apart. */
  identityOf(path: RelativePath, signal: AbortSignal): Promise<string | undefined>;
  /** Makes a directory and any missing ancestors. In a job that keeps modes, they are private at first. */
  makeDirectory(path: RelativePath, signal: AbortSignal): Promise<void>;
  /** Sets a directory's time and, if given, its metadata. Returns the metadata that it then has in each folder that holds it. */
  setDirectoryMetadata(
    path: RelativePath,
    mtimeUs: number,
    signal: AbortSignal,
    metadata?: TargetMetadata,
  ): Promise<Metadata[]>;
  /** If the directory exists and is open to its group or to others, removes the mode bits that `excessOf` returns. */
  restrictDirectory?(
    path: RelativePath,
    excessOf: (actual: Metadata) => Promise<number>,
    signal: AbortSignal,
  ): Promise<void>;
  /** Changes the mode of a file that has been published. It follows no link. */
  setFileMode?(path: RelativePath, mode: number, signal: AbortSignal): Promise<void>;
}

/** Names the temporary of a file that will be published as `path`. */
export interface TemporaryName {
  readonly path: RelativePath;
  /** The unique part of the temporary's file name. */
  readonly tag: string;
  /** With this, the temporary has its real name, in a directory that has a temporary one, with this tag. */
  readonly stagingTag?: string;
  readonly isLink?: boolean;
  /** If the job has several destination folders, the temporary goes to the one that this other path would go to. */
  readonly placedAs?: RelativePath;
  /** The destination folder that the scan has chosen for a new file. */
  readonly plannedFolder?: number;
}

export interface ExpectedContent {
  readonly sizeBytes: number;
  readonly crc32c: number;
}

export interface ExpectedTemporary extends ExpectedContent {
  readonly name: TemporaryName;
}

export interface SymbolicLink {
  readonly target: Buffer;
  readonly mtimeUs: number;
  readonly metadata: TargetMetadata | undefined;
}

export interface PlacedPath {
  readonly path: RelativePath;
  readonly destinationIndex: number;
}

/** What a file system must know before a file's first byte. */
export interface FileTraits {
  /** The file will be given a mode, so nobody else may use it until then. In a job that keeps modes, that holds anyway. */
  readonly isPrivate?: boolean;
  /** The directories from this one down to the file will be given modes too, and are made private until then. */
  readonly privateFrom?: RelativePath;
  /** The file is to be sparse: zeros become holes, and so do ranges that are never written. */
  readonly sparse?: { readonly sizeBytes: number; readonly allocatedBytes: number };
}

/** A bucket. An object appears, whole and durable, at the moment when its upload finishes. */
export interface ObjectDestination extends Store, Relocations, MetadataSetter {
  readonly kind: 'object';
  readonly capabilities: DestinationCapabilities;
  readonly uploadLimits: UploadLimits;
  beginUpload(path: RelativePath, options: UploadOptions, signal: AbortSignal): Promise<FileWriter>;
  /** Continues an upload of which `writtenBytes` have been sent. Throws `not-found` if the file must start again. */
  resumeUpload(
    upload: SavedUpload,
    writtenBytes: number,
    options: UploadOptions,
    signal: AbortSignal,
  ): Promise<FileWriter>;
  /**
   * Has the server copy an object of another of its buckets, and compares the checksums of the two. Returns undefined, with
   * no object written, if it cannot be done that way. `state` is that of an earlier call that was cut short.
   */
  copyObject(
    path: RelativePath,
    file: SourceFile,
    options: ServerCopyOptions,
    signal: AbortSignal,
  ): Promise<WriteResult | undefined>;
  /** Gives an object these tags. Returns false if it does not have them afterwards. */
  setTags(path: RelativePath, versionId: string | undefined, tags: Tags, signal: AbortSignal): Promise<boolean>;
  /** Says that `putDirectoryMarker` is about to be called for these directories. */
  prefetch(directories: readonly RelativePath[], signal: AbortSignal): Promise<void>;
  /** Removes the parts of an unfinished upload. It is no error if the upload is gone. */
  abortUpload(upload: SavedUpload, signal: AbortSignal): Promise<void>;
  /** Writes an object that stands for a directory, unless there are keys below that directory already. */
  putDirectoryMarker(path: RelativePath, mtimeUs: number, signal: AbortSignal): Promise<void>;
  versionsOf(path: RelativePath, signal: AbortSignal): Promise<VersionHistory>;
  /** Hides all versions of an object, and deletes none. */
  putDeleteMarker(path: RelativePath, signal: AbortSignal): Promise<void>;
}

export interface UploadLimits {
  readonly leastPartBytes: number;
  readonly maxParts: number;
}

export interface SavedUpload {
  readonly path: RelativePath;
  /** The text that `UploadOptions.saveState` was last given. */
  readonly state: string;
}

/** What a bucket must know before a file's first byte. */
export interface UploadOptions {
  readonly original: Pick<
    SourceFile,
    'sizeBytes' | 'mtimeUs' | 'headers' | 'versionKey' | 'md5' | 'storageClass' | 'isRemoved'
  >;
  /** With `migrateVersions`, the older versions that have been passed over because they are archived. */
  readonly leftOutVersions?: VersionSpan;
  readonly metadata?: TargetMetadata;
  /** The content is the target of a symbolic link, and the object is marked as one. */
  readonly isLink?: boolean;
  /** Each part is written in order, and no write spans two parts. */
  readonly partBytes: number;
  readonly recordsMd5: boolean;
  /** `finish` throws `name-taken` instead of replacing an object. */
  readonly mustBeNew?: boolean;
  readonly rateLimiter: RateLimiter;
  /** Present if another worker may take the file over. It throws if one has. */
  readonly confirmLease?: () => Promise<void>;
  /** Stores in the ledger what is needed to find the upload again. */
  saveState(state: string): Promise<void>;
}

export interface ServerCopyOptions extends UploadOptions {
  readonly state: string | undefined;
  /** It is called just before the object takes its name. */
  beforeFinish(): Promise<void>;
}

/** The bandwidth limit. An upload applies it itself, because it buffers a part and sends it later. */
export interface RateLimiter {
  readonly isLimited: boolean;
  /** Waits until at least one byte may be sent, and returns how many of the wanted bytes may. */
  take(wantedBytes: number, signal: AbortSignal): Promise<number>;
}
