import fs, { type BigIntStats, type Dir, type Dirent, type OpenDirOptions, type PathLike } from 'node:fs';
import { promisify } from 'node:util';
import { nameOf, type RelativePath } from '../../../model/relative-path.ts';
import { lstatAt, openAt, renameAt, statOpenFile, type FileStats } from '../../../system/directory-calls.ts';
import { callAsync, callSync, type Call } from '../../../system/libc.ts';

type MaybePromise<Value> = Value | Promise<Value>;
type Time = number | string;

/** The system calls that the local file system makes, either blocking or through libuv's thread pool. */
export interface FileCalls {
  readonly libc: Call;
  open(path: PathLike, flags: number, mode?: number): MaybePromise<number>;
  close(fd: number): MaybePromise<void>;
  read(fd: number, into: Buffer, start: number, offsetBytes: number): MaybePromise<number>;
  write(fd: number, data: Buffer, start: number, offsetBytes: number): MaybePromise<number>;
  fstat(fd: number): MaybePromise<FileStats>;
  lstat(path: PathLike): MaybePromise<BigIntStats>;
  ftruncate(fd: number, sizeBytes: number): MaybePromise<void>;
  futimes(fd: number, time: Time): MaybePromise<void>;
  fchmod(fd: number, mode: number): MaybePromise<void>;
  fchown(fd: number, uid: number, gid: number): MaybePromise<void>;
  lutimes(path: PathLike, time: Time): MaybePromise<void>;
  mkdir(path: PathLike, mode: number): MaybePromise<void>;
  link(existing: PathLike, added: PathLike): MaybePromise<void>;
  symlink(target: Buffer, path: PathLike): MaybePromise<void>;
  readlink(path: PathLike): MaybePromise<Buffer>;
  rename(from: PathLike, to: PathLike): MaybePromise<void>;
  unlink(path: PathLike): MaybePromise<void>;
  opendir(path: PathLike): MaybePromise<Dir>;
  readdir(directory: Dir): MaybePromise<Dirent<Buffer> | null>;
  /** The remaining calls act on the last name of `path`, in its open directory. */
  lstatIn(directory: OpenDirectory, path: RelativePath): MaybePromise<FileStats>;
  openIn(directory: OpenDirectory, path: RelativePath, flags: number, mode: number): MaybePromise<number>;
  renameIn(
    directory: OpenDirectory,
    path: RelativePath,
    toDirectory: OpenDirectory,
    to: RelativePath,
  ): MaybePromise<void>;
}

export interface OpenDirectory {
  readonly fd: number;
  pathTo(path: RelativePath): PathLike;
}

export const AS_BIGINT = { bigint: true } as const;
const AS_BYTES = { encoding: 'buffer', bufferSize: 256 } as unknown as OpenDirOptions;

/** These calls are for local disks, where a trip through the thread pool costs more than the call itself. */
export const BLOCKING_CALLS: FileCalls = {
  libc: callSync,
  open: (path, flags, mode = 0o666) => fs.openSync(path, flags, mode),
  close: (fd) => fs.closeSync(fd),
  read: (fd, into, start, offsetBytes) => fs.readSync(fd, into, start, into.length - start, offsetBytes),
  write: (fd, data, start, offsetBytes) => fs.writeSync(fd, data, start, data.length - start, offsetBytes),
  fstat: statOpenFile,
  lstat: (path) => fs.lstatSync(path, AS_BIGINT),
  ftruncate: (fd, sizeBytes) => fs.ftruncateSync(fd, sizeBytes),
  futimes: (fd, time) => fs.futimesSync(fd, time, time),
  fchmod: (fd, mode) => fs.fchmodSync(fd, mode),
  fchown: (fd, uid, gid) => fs.fchownSync(fd, uid, gid),
  lutimes: (path, time) => fs.lutimesSync(path, time, time),
  mkdir: (path, mode) => fs.mkdirSync(path, mode),
  link: (existing, added) => fs.linkSync(existing, added),
  symlink: (target, path) => fs.symlinkSync(target, path),
  readlink: (path) => fs.readlinkSync(path, 'buffer'),
  rename: (from, to) => fs.renameSync(from, to),
  unlink: (path) => fs.unlinkSync(path),
  opendir: (path) => fs.opendirSync(path, AS_BYTES),
  readdir: (directory) => directory.readSync() as Dirent<Buffer> | null,
  lstatIn: ({ fd }, path) => lstatAt(fd, nameOf(path)),
  openIn: ({ fd }, path, flags, mode) => openAt(fd, nameOf(path), flags, mode),
  renameIn: (directory, path, toDirectory, to) => renameAt(directory.fd, nameOf(path), toDirectory.fd, nameOf(to)),
};

const open = promisify(fs.open);
const read = promisify(fs.read);
const write = promisify(fs.write);
const fstat = promisify(fs.fstat);
const futimes = promisify(fs.futimes);

/** These calls are for mounts, where each call waits for a server and many must be in flight. */
export const POOLED_CALLS: FileCalls = {
  libc: callAsync,
  open: (path, flags, mode = 0o666) => open(path, flags, mode),
  close: promisify(fs.close),
  read: async (fd, into, start, offsetBytes) =>
    (await read(fd, into, start, into.length - start, offsetBytes)).bytesRead,
  write: async (fd, data, start, offsetBytes) =>
    (await write(fd, data, start, data.length - start, offsetBytes)).bytesWritten,
  fstat: (fd) => fstat(fd, AS_BIGINT),
  lstat: (path) => fs.promises.lstat(path, AS_BIGINT),
  ftruncate: promisify(fs.ftruncate),
  futimes: (fd, time) => futimes(fd, time, time),
  fchmod: promisify(fs.fchmod),
  fchown: promisify(fs.fchown),
  lutimes: (path, time) => fs.promises.lutimes(path, time, time),
  mkdir: (path, mode) => fs.promises.mkdir(path, mode),
  link: (existing, added) => fs.promises.link(existing, added),
  symlink: (target, path) => fs.promises.symlink(target, path),
  readlink: (path) => fs.promises.readlink(path, 'buffer'),
  rename: (from, to) => fs.promises.rename(from, to),
  unlink: (path) => fs.promises.unlink(path),
  opendir: (path) => fs.promises.opendir(path, AS_BYTES),
  readdir: (directory) => directory.read() as Promise<Dirent<Buffer> | null>,
  lstatIn: (directory, path) => POOLED_CALLS.lstat(directory.pathTo(path)),
  openIn: (directory, path, flags, mode) => POOLED_CALLS.open(directory.pathTo(path), flags, mode),
  renameIn: (directory, path, toDirectory, to) => POOLED_CALLS.rename(directory.pathTo(path), toDirectory.pathTo(to)),
};

/** An fsync waits for the disk on every file system, so it always goes through the thread pool. */
export const fsync = promisify(fs.fsync);
