import fs, { type BigIntStats, type Dir, type Dirent, type OpenDirOptions, type PathLike } from 'node:fs';
import { promisify } from 'node:util';
import { callInPool, callNow, type Call } from '../../../system/libc.ts';

type Answer<Value> = Value | Promise<Value>;
type Time = number | string;

/** The system calls that the local store makes, on plain descriptors. */
export interface FileCalls {
  readonly libc: Call;
  open(path: PathLike, flags: number, mode?: number): Answer<number>;
  close(fd: number): Answer<void>;
  read(fd: number, into: Buffer, start: number, offsetBytes: number): Answer<number>;
  write(fd: number, data: Buffer, start: number, offsetBytes: number): Answer<number>;
  fstat(fd: number): Answer<BigIntStats>;
  lstat(path: PathLike): Answer<BigIntStats>;
  futimes(fd: number, time: Time): Answer<void>;
  fchmod(fd: number, mode: number): Answer<void>;
  fchown(fd: number, uid: number, gid: number): Answer<void>;
  lutimes(path: PathLike, time: Time): Answer<void>;
  mkdir(path: PathLike, mode: number): Answer<void>;
  rename(from: PathLike, to: PathLike): Answer<void>;
  unlink(path: PathLike): Answer<void>;
  opendir(path: PathLike): Answer<Dir>;
  readdir(directory: Dir): Answer<Dirent<Buffer> | null>;
}

export const AS_BIGINT = { bigint: true } as const;
const AS_BYTES = { encoding: 'buffer', bufferSize: 256 } as unknown as OpenDirOptions;

/** For local disks, where a trip through libuv's pool costs more than the call. */
export const BLOCKING_CALLS: FileCalls = {
  libc: callNow,
  open: (path, flags, mode = 0o666) => fs.openSync(path, flags, mode),
  close: (fd) => fs.closeSync(fd),
  read: (fd, into, start, offsetBytes) => fs.readSync(fd, into, start, into.length - start, offsetBytes),
  write: (fd, data, start, offsetBytes) => fs.writeSync(fd, data, start, data.length - start, offsetBytes),
  fstat: (fd) => fs.fstatSync(fd, AS_BIGINT),
  lstat: (path) => fs.lstatSync(path, AS_BIGINT),
  futimes: (fd, time) => fs.futimesSync(fd, time, time),
  fchmod: (fd, mode) => fs.fchmodSync(fd, mode),
  fchown: (fd, uid, gid) => fs.fchownSync(fd, uid, gid),
  lutimes: (path, time) => fs.lutimesSync(path, time, time),
  mkdir: (path, mode) => fs.mkdirSync(path, mode),
  rename: (from, to) => fs.renameSync(from, to),
  unlink: (path) => fs.unlinkSync(path),
  opendir: (path) => fs.opendirSync(path, AS_BYTES),
  readdir: (directory) => directory.readSync() as Dirent<Buffer> | null,
};

const open = promisify(fs.open);
const read = promisify(fs.read);
const write = promisify(fs.write);
const fstat = promisify(fs.fstat);
const futimes = promisify(fs.futimes);

/** For mounts, where each call waits for a server and many must be in flight. */
export const POOLED_CALLS: FileCalls = {
  libc: callInPool,
  open: (path, flags, mode = 0o666) => open(path, flags, mode),
  close: promisify(fs.close),
  read: async (fd, into, start, offsetBytes) =>
    (await read(fd, into, start, into.length - start, offsetBytes)).bytesRead,
  write: async (fd, data, start, offsetBytes) =>
    (await write(fd, data, start, data.length - start, offsetBytes)).bytesWritten,
  fstat: (fd) => fstat(fd, AS_BIGINT),
  lstat: (path) => fs.promises.lstat(path, AS_BIGINT),
  futimes: (fd, time) => futimes(fd, time, time),
  fchmod: promisify(fs.fchmod),
  fchown: promisify(fs.fchown),
  lutimes: (path, time) => fs.promises.lutimes(path, time, time),
  mkdir: (path, mode) => fs.promises.mkdir(path, mode),
  rename: (from, to) => fs.promises.rename(from, to),
  unlink: (path) => fs.promises.unlink(path),
  opendir: (path) => fs.promises.opendir(path, AS_BYTES),
  readdir: (directory) => directory.read() as Promise<Dirent<Buffer> | null>,
};

/** Waits for the disk on any file system, so it never blocks the thread. */
export const fsync = promisify(fs.fsync);
