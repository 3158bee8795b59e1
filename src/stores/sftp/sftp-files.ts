// Reading and writing an open file. One request at a time would move 32 KiB for each round trip.

import { posix } from 'node:path';
import type { InputAttributes, Stats } from 'ssh2';
import type { Access } from '../../model/entry.ts';
import { MIB } from '../../model/units.ts';
import { unlessAborted } from '../../runtime/concurrency.ts';
import { textPathOf } from '../net/names.ts';
import { storeError, type Doing } from '../net/trouble.ts';
import type { Lease } from '../server/connections.ts';
import type { Found, Writer } from '../server/file-server.ts';
import type { RangeReader } from '../store.ts';
import { explained, type Session } from './session.ts';

const IN_FLIGHT_BYTES = 4 * MIB;
const LAST_SECOND = 2 ** 32 - 1;

export interface OpenFile extends Lease<Session> {
  readonly handle: Buffer;
}

export function foundOf(stats: Stats): Found {
  const kind = stats.isFile()
    ? 'file'
    : stats.isDirectory()
      ? 'directory'
      : stats.isSymbolicLink()
        ? 'symlink'
        : 'special';
  const access = { mode: stats.mode & 0o7777, owner: { uid: stats.uid, gid: stats.gid } };
  return { kind, sizeBytes: kind === 'file' ? stats.size : 0, mtimeUs: (stats.mtime ?? 0) * 1e6, access };
}

/** The owner comes first, since a change of owner drops the set-id bits. Under another owner, they would lend its rights. */
export function attributeSteps(mtimeUs: number, { mode, owner }: Partial<Access> = {}): InputAttributes[] {
  const seconds = Math.min(LAST_SECOND, Math.max(0, Math.floor(mtimeUs / 1e6)));
  const last = {
    atime: seconds,
    mtime: seconds,
    ...(mode !== undefined && { mode: owner === undefined ? mode & ~0o6000 : mode }),
  };
  return owner === undefined ? [last] : [owner, last];
}

export function closeFile({ connection, handle, release }: OpenFile, doing: Doing): Promise<void> {
  return connection.call(doing, (sftp, done) => sftp.close(handle, done)).finally(release);
}

export class SftpRange implements RangeReader {
  readonly #open: () => Promise<OpenFile>;
  readonly #doing: Doing;
  readonly #signal: AbortSignal;
  readonly #endBytes: number;
  readonly #ahead: Promise<Buffer>[] = [];
  #file: OpenFile | undefined;
  #unread: Buffer = Buffer.alloc(0);
  #askedToBytes: number;
  #positionBytes: number;
  /** It grows with what is taken, so that a throttled copy does not run far ahead of its limit. */
  #windowBytes = 0;

  constructor(
    open: () => Promise<OpenFile>,
    offsetBytes: number,
    lengthBytes: number,
    doing: Doing,
    signal: AbortSignal,
  ) {
    this.#open = open;
    this.#doing = doing;
    this.#signal = signal;
    this.#askedToBytes = this.#positionBytes = offsetBytes;
    this.#endBytes = offsetBytes + lengthBytes;
  }

  async read(into: Buffer): Promise<void> {
    this.#signal.throwIfAborted();
    const file = (this.#file ??= await this.#open());
    this.#windowBytes = Math.min(IN_FLIGHT_BYTES, this.#windowBytes + 2 * into.length);
    for (let filled = 0; filled < into.length;) {
      while (this.#askedToBytes < Math.min(this.#endBytes, this.#positionBytes + this.#windowBytes)) {
        const bytes = Math.min(file.connection.chunkBytes, this.#endBytes - this.#askedToBytes);
        const chunk = this.#fetch(file, this.#askedToBytes, bytes);
        chunk.catch(() => {});
        this.#ahead.push(chunk);
        this.#askedToBytes += bytes;
      }
      if (this.#unread.length === 0)
        this.#unread = await unlessAborted(this.#ahead.shift() as Promise<Buffer>, this.#signal);
      const copied = this.#unread.copy(into, filled);
      this.#unread = this.#unread.subarray(copied);
      this.#positionBytes += copied;
      filled += copied;
    }
  }

  close(): void {
    if (this.#file !== undefined) closeFile(this.#file, this.#doing).catch(() => {});
    this.#file = undefined;
  }

  /** A server may answer with less than was asked for, which is not the end of the file. */
  async #fetch({ connection, handle }: OpenFile, offsetBytes: number, lengthBytes: number): Promise<Buffer> {
    const chunk = Buffer.allocUnsafe(lengthBytes);
    for (let at = 0; at < lengthBytes;) {
      const bytes = await connection.call<number>(this.#doing, (sftp, done) =>
        sftp.read(handle, chunk, at, lengthBytes - at, offsetBytes + at, done),
      );
      if (!bytes) throw storeError('changed', 'it shrank while it was being copied', this.#doing);
      at += bytes;
    }
    return chunk;
  }
}

export class SftpWriter implements Writer {
  readonly #file: OpenFile;
  readonly #doing: Doing;
  /** Oldest first. None of them rejects. */
  readonly #inFlight: Promise<void>[] = [];
  #failure: { error: unknown } | undefined;
  #closed: Promise<void> | undefined;

  constructor(file: OpenFile, doing: Doing) {
    this.#file = file;
    this.#doing = doing;
  }

  /** ssh2 copies the data at once, so this need not wait for the answers. */
  async write(data: Buffer, offsetBytes: number): Promise<void> {
    const { connection, handle } = this.#file;
    for (let at = 0; at < data.length; at += connection.chunkBytes) {
      while (this.#inFlight.length * connection.chunkBytes >= IN_FLIGHT_BYTES) {
        const oldest = this.#inFlight[0];
        await oldest;
        if (this.#inFlight[0] === oldest) void this.#inFlight.shift();
      }
      if (this.#failure !== undefined) await this.#drain();
      const bytes = Math.min(connection.chunkBytes, data.length - at);
      const written = connection.call(this.#doing, (sftp, done) =>
        sftp.write(handle, data, at, bytes, offsetBytes + at, done),
      );
      this.#inFlight.push(written.catch((error: unknown) => void (this.#failure ??= { error })));
    }
  }

  async sync(): Promise<void> {
    const { connection, handle } = this.#file;
    await this.#drain();
    if (connection.has('fsync'))
      await connection.call(this.#doing, (sftp, done) => sftp.ext_openssh_fsync(handle, done));
  }

  async finish(mtimeUs: number, access: Partial<Access> | undefined): Promise<Found> {
    const { connection, handle } = this.#file;
    await this.#drain();
    for (const step of attributeSteps(mtimeUs, access))
      await connection.call(this.#doing, (sftp, done) => sftp.fsetstat(handle, step, done));
    const [stats] = await Promise.all([
      connection.call<Stats>(this.#doing, (sftp, done) => sftp.fstat(handle, done)),
      this.sync(),
    ]);
    return foundOf(stats);
  }

  close(): Promise<void> {
    return (this.#closed ??= closeFile(this.#file, this.#doing));
  }

  async #drain(): Promise<void> {
    await Promise.all(this.#inFlight);
    if (this.#failure === undefined) return;
    throw await explained(
      this.#failure.error,
      this.#file.connection,
      posix.dirname(textPathOf(this.#doing)),
      this.#doing,
    );
  }
}
