// What a server of files and directories must do. The rest of this folder makes a source or a destination of one.

import type { TargetAccess } from '../../../model/access.ts';
import type { FileStat, SymbolicLink, RangeReader } from '../../contract.ts';
import type { Operation } from '../../net/errors.ts';

export interface Found extends FileStat {
  /** Where the server numbers its files. */
  readonly id?: number;
}

export interface Named extends Found {
  /** One character for each byte. */
  readonly name: string;
  readonly lacksAttributes?: boolean;
}

export interface ServerAbilities {
  readonly timePrecisionUs: number;
  readonly concurrency: number;
  readonly partConcurrency: number;
  readonly isSequential?: boolean;
  readonly lacksDirectoryTimes?: boolean;
}

/** Each call is about the path of its `Doing`, which has no final `/` unless it is the root. */
export interface FileServer {
  readonly capabilities: ServerAbilities;
  /** Follows a link only with `followsLink`. With `mustBeSure`, it takes any trouble before it says that there is none. */
  stat(operation: Operation, signal: AbortSignal, confirmAbsent?: boolean): Promise<Found | undefined>;
  list(
    operation: Operation,
    cursor: string | undefined,
    signal: AbortSignal,
  ): AsyncIterable<{ found: readonly Named[]; cursor?: string }>;
  /** Throws for a name that the server would not keep as it is. */
  requireName?(operation: Operation): void;
  /** Throws for a file that would be read wrongly. */
  requireReadable?(operation: Operation, found: Found, signal: AbortSignal): Promise<void>;
  read(
    operation: Operation,
    offsetBytes: number,
    lengthBytes: number,
    sizeBytes: number,
    signal: AbortSignal,
  ): RangeReader;
  /** Makes a new file, or with `from` goes on with one. */
  write(operation: Operation, how: Writing, signal: AbortSignal): Promise<Writer>;
  makeDirectory(operation: Operation, signal: AbortSignal, isPrivate: boolean): Promise<void>;
  /** On a server that has modes. */
  setMode?(operation: Operation, mode: number, signal: AbortSignal): Promise<void>;
  readLink?(operation: Operation, signal: AbortSignal): Promise<Buffer>;
  makeLink?(operation: Operation, link: SymbolicLink, signal: AbortSignal): Promise<void>;
  /** The path without links. On a server that follows them. */
  realPath?(operation: Operation, signal: AbortSignal): Promise<string>;
  setDirectoryMetadata(
    operation: Operation,
    mtimeUs: number,
    access: TargetAccess | undefined,
    signal: AbortSignal,
  ): Promise<void>;
  syncDirectory?(operation: Operation, signal: AbortSignal): Promise<void>;
  /** Replaces a file that has the new name, if the server can. One whose files have no `id` calls `onSend` at each try. */
  rename(operation: Operation, to: string, signal: AbortSignal, onSend?: () => void): Promise<void>;
  /** It is no error if there is no such file. */
  remove(operation: Operation, signal: AbortSignal): Promise<void>;
  close(): void;
}

export interface Writing {
  /** How much is known to be right, and how much the server holds, which is no less. */
  readonly from?: { readonly writtenBytes: number; readonly heldBytes: number };
  /** Nobody else may read it until it has its mode. */
  readonly isPrivate: boolean;
}

/** It takes no signal, since a task that yields still saves what it has written. */
export interface Writer {
  write(data: Buffer, offsetBytes: number): Promise<void>;
  sync(): Promise<void | false>;
  /** Makes the file as durable as the server can, sets its time and access, and says what the server then holds. */
  finish(mtimeUs: number, access: TargetAccess | undefined): Promise<Found | undefined>;
  /** May be repeated. */
  close(): Promise<void>;
}

export function wholePath(prefix: string, path: string): string {
  return path === '' ? prefix.replace(/(?<=.)\/$/, '') : prefix + path;
}
