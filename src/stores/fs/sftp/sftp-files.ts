// Reading and writing an open file. One request at a time would move 32 KiB for each round trip.

import { constants } from 'node:fs';
import { posix } from 'node:path';
import type { InputAttributes, Stats } from 'ssh2';
import type { Access, TargetAccess } from '../../../model/access.ts';
import type { EntryKind } from '../../../model/entry.ts';
import { isStoreWide } from '../../../model/ferry-error.ts';
import { MIB } from '../../../model/units.ts';
import { BufferPool } from '../../../util/buffer-pool.ts';
import { unlessAborted } from '../../../util/concurrency.ts';
import type { RangeReader } from '../../contract.ts';
import { storeError, ignoreUnlessTransient, type Operation } from '../../net/errors.ts';
import { textPathOf } from '../../net/names.ts';
import type { Lease } from '../server/connections.ts';
import type { Found, Named, Writer } from '../server/file-server.ts';
import { setAccess } from '../set-access.ts';
import { explained, type Session } from './session.ts';

const SPREAD_FROM_BYTES = 16 * MIB;
const LAST_SECOND = 2 ** 32 - 1;
const KINDS: Readonly<Record<number, EntryKind>> = {
  [constants.S_IFREG]: 'file',
  [constants.S_IFDIR]: 'directory',
  [constants.S_IFLNK]: 'symlink',
};

export interface OpenFile extends Lease<Session> {
  readonly handle: Buffer;
}

/** A server may leave out any attribute. Only a file needs a size and a time: gateways to buckets give directories none. */
export function foundOf({ mode, uid, gid, size, mtime }: Partial<Stats>): Omit<Named, 'name'> {
  const type = (mode ?? 0) & constants.S_IFMT;
  const kind = KINDS[type] ?? 'special';
  const owner = uid === undefined || gid === undefined ? undefined : { uid, gid };
  return {
    kind,
    sizeBytes: kind === 'file' ? (size ?? 0) : 0,
    mtimeUs: mtime === undefined && kind === 'directory' ? Date.now() * 1000 : (mtime ?? 0) * 1e6,
    access: mode === undefined ? undefined : { mode: mode & 0o7777, owner },
    lacksAttributes: type === 0 || (kind === 'file' && (size === undefined || mtime === undefined)),
  };
}

export function timesOf(mtimeUs: number): InputAttributes {
  const seconds = Math.min(LAST_SECOND, Math.max(0, Math.floor(mtimeUs / 1e6)));
  return { atime: seconds, mtime: seconds };
}

/** A path or an open file. */
export interface AttributeTarget {
  stat(): Promise<Stats>;
  set(attributes: InputAttributes): Promise<void>;
}

/** What the server refuses of the access shows when that is read back. */
export async function setAttributes(target: AttributeTarget, mtimeUs: number, wanted?: TargetAccess): Promise<void> {
  const trySet = (attributes: InputAttributes): Promise<void> =>
    target
      .set(attributes)
      .catch((error: unknown) => (isStoreWide(error) ? Promise.reject(error) : ignoreUnlessTransient(error)));
  const read = async (): Promise<Access> => foundOf(await target.stat()).access ?? { mode: 0 };
  await Promise.all([
    target.set(timesOf(mtimeUs)),
    wanted && setAccess({ read, tryOwner: trySet, tryMode: (mode) => trySet({ mode }) }, wanted),
  ]);
}

export function closeFile({ connection, handle, release }: OpenFile, operation: Operation): Promise<void> {
  return connection.call(operation, (sftp, done) => sftp.close(handle, done)).finally(release);
}

export class SftpRange implements RangeReader {
  readonly #open: () => Promise<OpenFile>;
  readonly #operation: Operation;
  readonly #signal: AbortSignal;
  readonly #endBytes: number;
  readonly #ahead: Promise<Buffer>[] = [];
  readonly #chunks = new BufferPool(() => Buffer.allocUnsafe(this.#chunkBytes));
  #chunkBytes = 0;
  #file: OpenFile | undefined;
  #reading: Buffer | undefined;
  #unread: Buffer = Buffer.alloc(0);
  #askedToBytes: number;
  #positionBytes: number;
  /** It grows with what is taken, so that a throttled copy does not run far ahead of its limit. */
  #windowBytes = 0;

  constructor(
    open: () => Promise<OpenFile>,
    offsetBytes: number,
    lengthBytes: number,
    operation: Operation,
    signal: AbortSignal,
  ) {
    this.#open = open;
    this.#operation = operation;
    this.#signal = signal;
    this.#askedToBytes = this.#positionBytes = offsetBytes;
    this.#endBytes = offsetBytes + lengthBytes;
  }

  async read(into: Buffer): Promise<void> {
    this.#signal.throwIfAborted();
    const file = (this.#file ??= await this.#open());
    this.#chunkBytes ||= Math.min(file.connection.chunkBytes, this.#endBytes - this.#positionBytes);
    this.#windowBytes = Math.min(file.connection.inFlightBytes, this.#windowBytes + 2 * into.length);
    for (let filled = 0; filled < into.length;) {
      while (this.#askedToBytes < Math.min(this.#endBytes, this.#positionBytes + this.#windowBytes)) {
        const bytes = Math.min(this.#chunkBytes, this.#endBytes - this.#askedToBytes);
        const chunk = this.#fetch(file, this.#askedToBytes, bytes);
        chunk.catch(() => {});
        this.#ahead.push(chunk);
        this.#askedToBytes += bytes;
      }
      if (this.#unread.length === 0) {
        // Only the range's last chunk is short, and none is asked for after it.
        if (this.#reading !== undefined) this.#chunks.give(this.#reading);
        this.#unread = this.#reading = await unlessAborted(this.#ahead.shift() as Promise<Buffer>, this.#signal);
      }
      const copied = this.#unread.copy(into, filled);
      this.#unread = this.#unread.subarray(copied);
      this.#positionBytes += copied;
      filled += copied;
    }
  }

  close(): void {
    if (this.#file !== undefined) closeFile(this.#file, this.#operation).catch(() => {});
    this.#file = undefined;
  }

  /** A server may answer with less than was asked for, which is not the end of the file. */
  async #fetch({ connection, handle }: OpenFile, offsetBytes: number, lengthBytes: number): Promise<Buffer> {
    const chunk = this.#chunks.take().subarray(0, lengthBytes);
    for (let at = 0; at < lengthBytes;) {
      const bytes = await connection.call<number>(this.#operation, (sftp, done) =>
        sftp.read(handle, chunk, at, lengthBytes - at, offsetBytes + at, done),
      );
      if (!bytes) throw storeError('changed', 'it shrank while it was being copied', this.#operation);
      at += bytes;
    }
    return chunk;
  }
}

export class SftpWriter implements Writer {
  /** The first stays open to the end. The others are on further connections. */
  readonly #files: [OpenFile, ...OpenFile[]];
  readonly #operation: Operation;
  readonly #openers: (() => Promise<OpenFile>)[];
  /** Oldest first. None of them rejects. */
  readonly #inFlight: Promise<void>[] = [];
  #requests = 0;
  #isEnding = false;
  #failure: { error: unknown } | undefined;
  #closed: Promise<void> | undefined;

  constructor(file: OpenFile, operation: Operation, openers: (() => Promise<OpenFile>)[]) {
    this.#files = [file];
    this.#operation = operation;
    this.#openers = openers;
  }

  /** ssh2 copies the data at once, so this need not wait for the answers. */
  async write(data: Buffer, offsetBytes: number): Promise<void> {
    const first = this.#files[0].connection;
    const { chunkBytes } = first;
    // Only OpenSSH is known to take writes to one file from several connections.
    if (this.#requests * chunkBytes >= SPREAD_FROM_BYTES && first.isFar && first.has('fsync')) this.#spread();
    for (let at = 0; at < data.length; at += chunkBytes) {
      while (this.#inFlight.length * chunkBytes >= first.inFlightBytes * this.#files.length) {
        const oldest = this.#inFlight[0];
        await oldest;
        if (this.#inFlight[0] === oldest) void this.#inFlight.shift();
      }
      if (this.#failure !== undefined) await this.#drain();
      const bytes = Math.min(chunkBytes, data.length - at);
      const { connection, handle } = this.#files[this.#requests++ % this.#files.length]!;
      const written = connection.call(this.#operation, (sftp, done) =>
        sftp.write(handle, data, at, bytes, offsetBytes + at, done),
      );
      this.#inFlight.push(written.catch((error: unknown) => void (this.#failure ??= { error })));
    }
  }

  async sync(): Promise<void> {
    await this.#drain();
    if (!this.#files[0].connection.has('fsync')) return;
    await Promise.all(
      this.#files.map(({ connection, handle }) =>
        connection.call(this.#operation, (sftp, done) => sftp.ext_openssh_fsync(handle, done)),
      ),
    );
  }

  async finish(mtimeUs: number, access: TargetAccess | undefined): Promise<Found> {
    const { connection, handle } = this.#files[0];
    // What another handle flushed later would move the time.
    await (this.#files.length > 1 ? this.sync() : this.#drain());
    await this.#closeOthers();
    const target: AttributeTarget = {
      stat: () => connection.call<Stats>(this.#operation, (sftp, done) => sftp.fstat(handle, done)),
      set: (attributes) => connection.call(this.#operation, (sftp, done) => sftp.fsetstat(handle, attributes, done)),
    };
    await setAttributes(target, mtimeUs, access);
    const [stats] = await Promise.all([target.stat(), this.sync()]);
    return foundOf(stats);
  }

  async close(): Promise<void> {
    await (this.#closed ??= this.#closeOthers().finally(() => closeFile(this.#files[0], this.#operation)));
  }

  /** Nothing waits for these, and the file does without those that fail. */
  #spread(): void {
    for (const open of this.#openers.splice(0)) {
      open()
        .then((file) => (this.#isEnding ? closeFile(file, this.#operation) : void this.#files.push(file)))
        .catch(() => {});
    }
  }

  async #closeOthers(): Promise<void> {
    this.#isEnding = true;
    await Promise.all(this.#files.splice(1).map((file) => closeFile(file, this.#operation)));
  }

  async #drain(): Promise<void> {
    await Promise.all(this.#inFlight);
    if (this.#failure === undefined) return;
    const directory = posix.dirname(textPathOf(this.#operation));
    throw await explained(this.#failure.error, this.#files[0].connection, directory, this.#operation);
  }
}
