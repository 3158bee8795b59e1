// What a server of files and directories must do. The rest of this folder makes a source or a destination of one.

import type { WantedAccess } from '../../../model/access.ts';
import type { Held, Link, RangeReader } from '../../contract.ts';
import type { Doing } from '../../net/errors.ts';

export interface Found extends Held {
  /** Where the server numbers its files. */
  readonly id?: number;
}

export interface Named extends Found {
  /** One character for each byte. */
  readonly name: string;
  readonly isUndescribed?: boolean;
}

export interface ServerAbilities {
  readonly timePrecisionUs: number;
  readonly lanes: number;
  readonly partLanes: number;
  readonly isSequential?: boolean;
  readonly lacksDirectoryTimes?: boolean;
}

/** Each call is about the path of its `Doing`, which has no final `/` unless it is the root. */
export interface FileServer {
  readonly abilities: ServerAbilities;
  /** Follows a link only with `followsLink`. With `mustBeSure`, it takes any trouble before it says that there is none. */
  stat(doing: Doing, signal: AbortSignal, mustBeSure?: boolean): Promise<Found | undefined>;
  list(
    doing: Doing,
    cursor: string | undefined,
    signal: AbortSignal,
  ): AsyncIterable<{ found: readonly Named[]; cursor?: string }>;
  /** Throws for a name that the server would not keep as it is. */
  requireName?(doing: Doing): void;
  /** Throws for a file that would be read wrongly. */
  requireReadable?(doing: Doing, found: Found, signal: AbortSignal): Promise<void>;
  read(doing: Doing, offsetBytes: number, lengthBytes: number, sizeBytes: number, signal: AbortSignal): RangeReader;
  /** Makes a new file, or with `from` goes on with one. */
  write(doing: Doing, how: Writing, signal: AbortSignal): Promise<Writer>;
  makeDirectory(doing: Doing, signal: AbortSignal, isPrivate: boolean): Promise<void>;
  /** On a server that has modes. */
  setMode?(doing: Doing, mode: number, signal: AbortSignal): Promise<void>;
  readLink?(doing: Doing, signal: AbortSignal): Promise<Buffer>;
  makeLink?(doing: Doing, link: Link, signal: AbortSignal): Promise<void>;
  /** The path without links. On a server that follows them. */
  realPath?(doing: Doing, signal: AbortSignal): Promise<string>;
  stampDirectory(doing: Doing, mtimeUs: number, access: WantedAccess | undefined, signal: AbortSignal): Promise<void>;
  syncDirectory?(doing: Doing, signal: AbortSignal): Promise<void>;
  /** Replaces a file that has the new name, if the server can. One whose files have no `id` calls `onSend` at each try. */
  rename(doing: Doing, to: string, signal: AbortSignal, onSend?: () => void): Promise<void>;
  /** It is no error if there is no such file. */
  remove(doing: Doing, signal: AbortSignal): Promise<void>;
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
  finish(mtimeUs: number, access: WantedAccess | undefined): Promise<Found | undefined>;
  /** May be repeated. */
  close(): Promise<void>;
}

export function wholePath(prefix: string, path: string): string {
  return path === '' ? prefix.replace(/(?<=.)\/$/, '') : prefix + path;
}
