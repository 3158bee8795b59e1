// The blocking calls that act on one name in an open directory. Node can reach such a name only through `/proc/self/fd`,
// which takes three times as long. A name has one character for each byte.

import { constants, type BigIntStats } from 'node:fs';
import { lastError, libcFunction, requireSuccess } from './libc.ts';

const O_CLOEXEC = 0o2000000;
const AT_SYMLINK_NOFOLLOW = 0x100;
const AT_NO_AUTOMOUNT = 0x800;
const AT_EMPTY_PATH = 0x1000;
const STATX_BASIC_STATS = 0x7ff;
/** The offsets in `struct statx`. A time is 8 bytes of seconds, followed by 4 of nanoseconds. */
const STATX = { nlink: 16, uid: 20, gid: 24, mode: 28, ino: 32, size: 40, blocks: 48, ctime: 96, mtime: 112, dev: 136 };
/** A longer name is cut to this length, at which the kernel refuses it. */
const NAME_BYTES = 4096;

const NO_NAME = Buffer.alloc(1);
const firstName = Buffer.allocUnsafeSlow(NAME_BYTES + 1);
const secondName = Buffer.allocUnsafeSlow(NAME_BYTES + 1);
const status = new DataView(new ArrayBuffer(256));
const statusBytes = Buffer.from(status.buffer);

/** The part of Node's stats that ferry uses. */
export type FileStats = Pick<
  BigIntStats,
  'dev' | 'ino' | 'mode' | 'nlink' | 'uid' | 'gid' | 'size' | 'blocks' | 'mtimeNs' | 'ctimeNs'
> &
  Record<'isFile' | 'isDirectory' | 'isSymbolicLink', () => boolean>;

class LastStatus implements FileStats {
  readonly #type = status.getUint16(STATX.mode, true) & constants.S_IFMT;
  readonly dev = deviceOf(status.getUint32(STATX.dev, true), status.getUint32(STATX.dev + 4, true));
  readonly ino = status.getBigUint64(STATX.ino, true);
  readonly mode = BigInt(status.getUint16(STATX.mode, true));
  readonly nlink = BigInt(status.getUint32(STATX.nlink, true));
  readonly uid = BigInt(status.getUint32(STATX.uid, true));
  readonly gid = BigInt(status.getUint32(STATX.gid, true));
  readonly size = status.getBigUint64(STATX.size, true);
  readonly blocks = status.getBigUint64(STATX.blocks, true);
  readonly mtimeNs = timeAt(STATX.mtime);
  readonly ctimeNs = timeAt(STATX.ctime);

  isFile(): boolean {
    return this.#type === constants.S_IFREG;
  }

  isDirectory(): boolean {
    return this.#type === constants.S_IFDIR;
  }

  isSymbolicLink(): boolean {
    return this.#type === constants.S_IFLNK;
  }
}

export function lstatAt(directoryFd: number, name: string): FileStats {
  const flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT;
  checked(libcFunction('statx')(directoryFd, cName(name, firstName), flags, STATX_BASIC_STATS, statusBytes));
  return new LastStatus();
}

/** It costs less than Node's `fstat`, which makes four dates and a dozen large numbers. */
export function statOpenFile(fd: number): FileStats {
  checked(libcFunction('statx')(fd, NO_NAME, AT_EMPTY_PATH, STATX_BASIC_STATS, statusBytes));
  return new LastStatus();
}

export function openAt(directoryFd: number, name: string, flags: number, mode = 0): number {
  return checked(libcFunction('openat')(directoryFd, cName(name, firstName), flags | O_CLOEXEC, mode));
}

export function renameAt(fromFd: number, from: string, toFd: number, to: string): void {
  checked(libcFunction('renameat')(fromFd, cName(from, firstName), toFd, cName(to, secondName)));
}

function checked(result: number): number {
  return result < 0 ? requireSuccess(lastError()) : result;
}

function cName(name: string, into: Buffer): Buffer {
  // The kernel would stop at the NUL, and act on another file.
  if (name.includes('\0')) throw new RangeError('a name cannot hold a NUL');
  into[into.write(name, 0, NAME_BYTES, 'latin1')] = 0;
  return into;
}

function timeAt(offset: number): bigint {
  return status.getBigInt64(offset, true) * 1_000_000_000n + BigInt(status.getUint32(offset + 8, true));
}

/** Joins the two numbers as `makedev` does. Linux gives the major number 12 bits, and the minor 20. */
function deviceOf(major: number, minor: number): bigint {
  return BigInt((minor >>> 8) * 2 ** 20 + major * 2 ** 8 + (minor & 0xff));
}
