// Calls the C library, for the Linux system calls that Node lacks.

import type { PathLike } from 'node:fs';
import { constants } from 'node:os';
import type { LibraryHandle } from 'koffi';
import { koffi } from '../util/lazy-libraries.ts';

const DECLARATIONS = {
  madvise: 'int madvise(void *start, size_t length, int advice)',
  syncfs: 'int syncfs(int fd)',
  renameat2: 'int renameat2(int fromFd, const void *from, int toFd, const void *to, unsigned int flags)',
  listxattr: 'long listxattr(const void *path, void *names, size_t size)',
  llistxattr: 'long llistxattr(const void *path, void *names, size_t size)',
  flistxattr: 'long flistxattr(int fd, void *names, size_t size)',
  getxattr: 'long getxattr(const void *path, const void *name, void *value, size_t size)',
  lgetxattr: 'long lgetxattr(const void *path, const void *name, void *value, size_t size)',
  fgetxattr: 'long fgetxattr(int fd, const void *name, void *value, size_t size)',
  setxattr: 'int setxattr(const void *path, const void *name, const void *value, size_t size, int flags)',
  lsetxattr: 'int lsetxattr(const void *path, const void *name, const void *value, size_t size, int flags)',
  fsetxattr: 'int fsetxattr(int fd, const void *name, const void *value, size_t size, int flags)',
  removexattr: 'int removexattr(const void *path, const void *name)',
  lremovexattr: 'int lremovexattr(const void *path, const void *name)',
  fremovexattr: 'int fremovexattr(int fd, const void *name)',
  lseek: 'int64_t lseek(int fd, int64_t offset, int whence)',
  getpwnam_r: 'int getpwnam_r(const char *name, void *record, void *text, size_t size, void *result)',
  getpwuid_r: 'int getpwuid_r(uint32_t id, void *record, void *text, size_t size, void *result)',
  getgrnam_r: 'int getgrnam_r(const char *name, void *record, void *text, size_t size, void *result)',
  getgrgid_r: 'int getgrgid_r(uint32_t id, void *record, void *text, size_t size, void *result)',
  statvfs: 'int statvfs(const void *path, void *result)',
  statx: 'int statx(int fd, const void *path, int flags, unsigned int mask, void *result)',
  ioctl: 'int ioctl(int fd, unsigned long request, void *result)',
  setenv: 'int setenv(const char *name, const char *value, int overwrite)',
  openat: 'int openat(int fd, const void *path, int flags, unsigned int mode)',
  renameat: 'int renameat(int fromFd, const void *from, int toFd, const void *to)',
  syscall: 'long syscall(long number, long first, long second, long third, long fourth, long fifth)',
} as const;

/** Every file that any task of a thread is copying may have one call in progress. */
const MAX_POOLED_CALLS = 2048;
const NUL_TERMINATOR = Buffer.of(0);

type CallName = keyof typeof DECLARATIONS;
type Argument = number | bigint | string | Buffer | null;

/** A call's result, or its negated `errno`. Callers expect some errors, and an exception costs more than the call. */
export type CallResult = number;
export type Call = (name: CallName, ...values: Argument[]) => CallResult | Promise<CallResult>;

type Bindings = Record<CallName, ReturnType<LibraryHandle['func']>>;

let bindings: Bindings | undefined;
let isConfigured = false;

/** Loads a shared library. koffi can be configured only before it has loaded the first. */
export function loadLibrary(fileName: string): LibraryHandle {
  if (!isConfigured) koffi().config({ max_async_calls: MAX_POOLED_CALLS });
  isConfigured = true;
  return koffi().load(fileName);
}

function load(): Bindings {
  const library = loadLibrary('libc.so.6');
  const bound = Object.entries(DECLARATIONS).map(([name, declaration]) => [name, library.func(declaration)]);
  return Object.fromEntries(bound) as Bindings;
}

/** Makes the call synchronously, which blocks the thread. */
export function callSync(name: CallName, ...values: Argument[]): CallResult {
  bindings ??= load();
  const result = Number(bindings[name](...values));
  return result < 0 ? lastError() : result;
}

/** Returns the C function itself, for a call that is made for every file. If it returns -1, `lastError` says why. */
export function libcFunction(name: CallName): (...values: Argument[]) => number {
  bindings ??= load();
  return bindings[name];
}

export function lastError(): CallResult {
  return -koffi().errno();
}

/** Makes the call in libuv's thread pool. */
export function callAsync(name: CallName, ...values: Argument[]): Promise<CallResult> {
  return new Promise((resolve, reject) => {
    bindings ??= load();
    bindings[name].async(...values, (error: Error | null, result: number | bigint) => {
      if (error) reject(error);
      else resolve(result < 0 ? lastError() : Number(result));
    });
  });
}

export function failedWith(result: CallResult, ...codes: (keyof typeof constants.errno)[]): boolean {
  return codes.some((code) => result === -constants.errno[code]);
}

/** Returns the result of a successful call. Otherwise it throws an error with `errno` and `code`, as Node does. */
export function requireSuccess(result: CallResult): number {
  if (result >= 0) return result;
  const code = Object.entries(constants.errno).find(([, number]) => number === -result)?.[0];
  throw Object.assign(new Error(code ?? `error ${-result}`), { errno: result, code });
}

/** Returns a path as a C string. Names are bytes, which need not be valid UTF-8. */
export function cPath(path: PathLike): Buffer {
  return Buffer.concat([Buffer.isBuffer(path) ? path : Buffer.from(String(path)), NUL_TERMINATOR]);
}
