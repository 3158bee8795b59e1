// What a store with directories and renames must do. `FileSystemSource` and `FileSystemDestination` turn any such
// file system into a source or a destination. CONTRIBUTING.md says how to add a file server.
//
// These rules hold for every method:
// - It acts on the path of its `FileOperation`, and throws a `FerryError` that names that operation.
// - It follows no symbolic link below the job's folder, as far as the protocol lets it tell.
// - It may send a request again after a transient error. It has done so before it throws one.

import type { Attributes, Entry } from '../../model/entry.ts';
import type { ServerLocation } from '../../model/location.ts';
import type { Metadata, TargetMetadata } from '../../model/metadata.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import type { Chunk, ExpectedContent, FileTraits, SymbolicLink, WriteResult } from '../contract/destination.ts';
import type { SourceFile, WholeFile } from '../contract/source.ts';
import type { FileOperation } from './operation.ts';

/** What a file server's `open-server.ts` exports. `side` is how that side's keys begin, for use in messages. */
export type ServerOpener = (location: ServerLocation, side: 'src' | 'dest', options?: ReadOptions) => FileSystem;

/** A file system that can be a job's source. */
export interface ReadableFileSystem {
  readonly capabilities: FileSystemCapabilities;
  /** Throws a store-wide error unless the job's folder is still the one that the run probed, and can be used. */
  check(operation: FileOperation, signal: AbortSignal): Promise<void>;
  /** Returns undefined if the path does not exist. */
  stat(operation: FileOperation, signal: AbortSignal, options?: StatOptions): Promise<FileStatus | undefined>;
  /** Lists a directory, without `.` and `..`. The iteration ends without an error only if the listing is complete. */
  list(operation: FileOperation, cursor: string | undefined, signal: AbortSignal): AsyncIterable<DirectoryPage>;
  /** Returns the entry that a listing would show under this name, or undefined if there is none. */
  lookUp?(operation: FileOperation, signal: AbortSignal): Promise<DirectoryEntry | undefined>;
  /** Opens a plain file for reading. `listedBytes` is the size that the scan saw, and is only a hint. */
  open(operation: FileOperation, signal: AbortSignal, listedBytes: number): Promise<SourceFile>;
  /** The fast path for small files, as in `Source.readWhole`. It never throws, so it takes no operation. */
  readWhole?(path: RelativePath, into: Buffer): Promise<WholeFile | undefined>;
  /** Returns the path with all symbolic links resolved, one character for each byte. It is empty if the server will not say. */
  realPath?(operation: FileOperation, signal: AbortSignal): Promise<string>;
  /** Returns the target of a symbolic link. */
  readLink?(operation: FileOperation, signal: AbortSignal): Promise<Buffer>;
  close(): void;
}

/** A file system that can also be a job's destination. */
export interface FileSystem extends ReadableFileSystem {
  readonly guarantees?: FileSystemGuarantees;

  /** Creates a file whose directory exists, or opens one again to continue it. */
  openWriter(operation: FileOperation, options: WriteOptions, signal: AbortSignal): Promise<Writer>;
  /** Creates a directory whose parent exists. It may throw any error if the name is taken. */
  makeDirectory(operation: FileOperation, options: CreateOptions, signal: AbortSignal): Promise<void>;
  /** Sets as much as the file system allows. If it has modes and `metadata` is given, it returns the resulting metadata. */
  setDirectoryMetadata(
    operation: FileOperation,
    mtimeUs: number,
    metadata: TargetMetadata | undefined,
    signal: AbortSignal,
  ): Promise<Metadata | undefined>;
  /**
   * Renames a file, also into another directory, and replaces a file that has the new name if the file system can. A file
   * system that retries, and whose files have no `identity`, calls `onSend` each time that it sends the request.
   */
  rename(operation: FileOperation, to: FileOperation, signal: AbortSignal, onSend?: () => void): Promise<void>;
  /** Removes a file. It is no error if there is none. */
  remove(operation: FileOperation, signal: AbortSignal): Promise<void>;
  /** Removes an empty directory. It may throw any error if there is none, and must throw if it is not empty. */
  removeDirectory(operation: FileOperation, signal: AbortSignal): Promise<void>;

  // A file system that has modes implements all three of these methods.

  /** Sets as much as the file system allows, and returns the file's status. It throws unless the file has this `identity`. */
  setFileMetadata?(
    operation: FileOperation,
    identity: string | undefined,
    target: TargetMetadata,
    signal: AbortSignal,
  ): Promise<FileStatus>;
  setFileMode?(operation: FileOperation, mode: number, signal: AbortSignal): Promise<void>;
  /** Reads a directory's metadata, and sets the mode that `choose` returns. It does nothing if there is no directory. */
  changeDirectoryMode?(operation: FileOperation, choose: ModeChooser, signal: AbortSignal): Promise<void>;

  // A file system implements each of the remaining methods only if it can, or needs to.

  /** Throws `invalid-name` for a name that the file system would not keep as it is. */
  requireValidName?(operation: FileOperation): void;
  /** The fast path for small files: it creates, writes, finishes and closes a file in one step. */
  writeWhole?(
    operation: FileOperation,
    file: WholeFile,
    metadata: TargetMetadata | undefined,
    options: CreateOptions,
  ): Promise<WriteResult>;
  /** A file system with `writeWhole` has this. It is as in `StagedDestination.readBackWhole`. */
  readBackWhole?(files: readonly (ExpectedContent & { readonly path: RelativePath })[]): Promise<boolean[]>;
  /** Creates a symbolic link. A file system with this method also has `readLink`. */
  makeLink?(operation: FileOperation, link: SymbolicLink, signal: AbortSignal): Promise<void>;
  /** Makes the operation's path another name of `file`. It throws `unsupported` if the file can have no further name there. */
  makeHardLink?(operation: FileOperation, file: FileOperation): Promise<void>;
  /** Like `rename`, but returns false and changes nothing if the new name is taken. */
  renameIfAbsent?(operation: FileOperation, to: FileOperation, signal: AbortSignal): Promise<boolean>;
  /** Makes finished files durable, where `Writer.finish` leaves that for later. It skips a file that is gone. */
  syncFiles?(operations: readonly FileOperation[], signal: AbortSignal): Promise<void>;
  /** Makes the names in these directories durable. */
  syncDirectories?(operations: readonly FileOperation[], signal: AbortSignal): Promise<void>;
  /** Writes a test file, and returns whether it can be continued after a sync. Only some servers of a kind allow that. */
  testResume?(operation: FileOperation, signal: AbortSignal): Promise<boolean>;
  /** Returns only the names in a directory, where that costs less than `list`. */
  listNames?(operation: FileOperation): Promise<string[]>;
  /** Drops whatever the file system has cached about directories, because one may have been removed or replaced. */
  clearDirectoryCache?(): void;
}

/** The fields have the same meanings as in `SourceCapabilities` and `DestinationCapabilities`. */
export interface FileSystemCapabilities {
  readonly timePrecisionUs: number;
  readonly concurrency: number;
  readonly partConcurrency: number;
  readonly isSequential?: boolean;
  readonly lacksDirectoryTimes?: boolean;
  readonly prefersSpread?: boolean;
  readonly writesPastCache?: boolean;
  readonly hasLocalClock?: boolean;
  /** An open listing may hold the only handle that the server allows. */
  readonly hasFewHandles?: boolean;
  /** Its listings are text, in which two names may come to look the same. */
  readonly mayGarbleNames?: boolean;
}

/** What a file system promises beyond the rules above. A destination is safe without any of it. */
export interface FileSystemGuarantees {
  /** Even `stat` finds nothing behind a symbolic link, so the destination need not examine the directories above. */
  readonly statRefusesLinks?: boolean;
  /** `rename` always replaces a file, so the write probe need not test that. */
  readonly renameReplaces?: boolean;
  /** Looking a directory up costs so little that the destination does it again after each `check`. */
  readonly hasCheapLookups?: boolean;
}

export interface FileStatus extends Attributes, Pick<Entry, 'linkKey' | 'allocatedBytes'> {
  readonly linkCount?: number;
  readonly metadata?: Metadata;
  /** Tells this file from any other that has or had its name. A rename keeps it. The ledger stores it in intents. */
  readonly identity?: string;
  /** The `version` of the file's signature, where the file system has one. */
  readonly versionNumber?: number;
  /** The remaining fields are as in `Entry`, `FileStat` and `WriteResult`. */
  readonly hasHoles?: boolean;
  readonly fileId?: string;
  readonly changedUs?: number;
  readonly lacksAttributes?: boolean;
  readonly isOpaque?: boolean;
  readonly isOpen?: boolean;
}

/** It has `metadata` only where its `versionNumber` may not show a change of that. */
export interface DirectoryEntry extends FileStatus {
  /** The name has one character for each byte. */
  readonly name: string;
}

export interface DirectoryPage {
  readonly entries: readonly DirectoryEntry[];
  /** Where a later listing can continue after this page. */
  readonly cursor?: string;
}

export interface ReadOptions {
  /** Listings set `isOpen`, if the file system can tell. That may make them slower. */
  readonly showsOpenFiles?: boolean;
  /** Listings show every change of metadata, even if that takes a request for each entry. */
  readonly showsMetadata?: boolean;
  /** Listings show each entry's mode and owner, and make no further request for metadata. */
  readonly showsOwners?: boolean;
  /** Extended attributes are of no use, so a file system need not make a request for them. */
  readonly ignoresXattrs?: boolean;
  /** An exact status has no `acl` if the store has ACLs turned off, even if it takes a request to learn that. */
  readonly showsAclSupport?: boolean;
}

export interface StatOptions {
  /**
   * The answer describes an original, so it is worth extra requests. An ambiguous reply (FTP 550) is checked by
   * listing the parent, missing attributes are an error, and the ACL and the extended attributes are read.
   */
  readonly isExact?: boolean;
}

export interface CreateOptions {
  /** Only the owner may use the new file or directory until it is given its mode. */
  readonly isPrivate: boolean;
}

export interface WriteOptions extends CreateOptions, Pick<FileTraits, 'sparse'> {
  /** Present if the file exists and is to be continued. */
  readonly resumeFrom?: ResumePoint;
}

export interface ResumePoint {
  /** This many bytes are known to be right. */
  readonly writtenBytes: number;
  /** The size of the file, which is at least `writtenBytes`. */
  readonly storedBytes: number;
}

/** Returns the mode to set, or undefined to leave the directory as it is. */
export type ModeChooser = (current: Metadata) => number | undefined | Promise<number | undefined>;

/**
 * A file that is open for writing. Writes take no signal, because a task that stops still saves what it has written.
 */
export interface Writer {
  write(data: Buffer, offsetBytes: number): Promise<void>;
  /** Makes all earlier writes durable. Returns false if the file cannot be resumed. */
  sync(): Promise<void | false>;
  /**
   * Sets the time and the metadata, and returns the file's status, or undefined if the file is gone. Unless the file
   * system has `syncFiles`, this also makes the file as durable as it can be.
   */
  finish(mtimeUs: number, metadata: TargetMetadata | undefined): Promise<FileStatus | undefined>;
  /** Reads the finished file, past any cache where that is possible. A chunk is valid until the next one. */
  readBack(sizeBytes: number, signal: AbortSignal): AsyncIterable<Chunk>;
  close(): Promise<void>;
}

/** Returns the file's `identity`. Where there is none, the size and the time stand in for it. */
export function fingerprintOf({ identity, sizeBytes, mtimeUs }: FileStatus): string {
  return identity ?? `:${sizeBytes}:${mtimeUs}`;
}
