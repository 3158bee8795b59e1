// Renames that need more than one plain system call.

import { promises, type PathLike } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../../../model/ferry-error.ts';
import { cPath, failedWith, requireSuccess } from '../../../system/libc.ts';
import type { FileCalls } from './file-calls.ts';
import { isNotFound } from './system-errors.ts';

const AT_FDCWD = -100;
const RENAME_NOREPLACE = 1;
const BUSY_RETRY_DELAYS_MS = [100, 400, 1500];

/** A share answers EBUSY while a virus scanner or a backup has the file open. */
export async function retryWhileBusy<Result>(rename: () => Result | Promise<Result>): Promise<Result> {
  for (const delayMs of BUSY_RETRY_DELAYS_MS) {
    try {
      return await rename();
    } catch (error) {
      if (codeOf(error) !== 'EBUSY' && codeOf(error) !== 'ETXTBSY') throw error;
      await sleep(delayMs);
    }
  }
  return rename();
}

/** Returns false, and changes nothing, if the new name is taken. */
export async function renameNoReplace(calls: FileCalls, from: PathLike, to: PathLike): Promise<boolean> {
  const result = await calls.libc('renameat2', AT_FDCWD, cPath(from), AT_FDCWD, cPath(to), RENAME_NOREPLACE);
  if (failedWith(result, 'EEXIST')) return false;
  if (failedWith(result, 'EINVAL', 'ENOSYS', 'ENOTSUP')) return linkNoReplace(calls, from, to);
  requireSuccess(result);
  return true;
}

/** NFS has no `RENAME_NOREPLACE`, but a hard link also claims a name in one step. */
async function linkNoReplace(calls: FileCalls, from: PathLike, to: PathLike): Promise<boolean> {
  try {
    await promises.link(from, to);
  } catch (error) {
    if (isNotFound(error)) throw error;
    // Where hard links do not work either, another program can still take the name between the lstat and the rename.
    const existing = await promises.lstat(to, { bigint: true }).catch((statError: unknown) => {
      if (!isNotFound(statError)) throw statError;
    });
    if (existing === undefined) {
      await calls.rename(from, to);
      return true;
    }
    // If both names are links to one file, an earlier try made the link before a crash or a lost reply.
    const source = await calls.lstat(from);
    if (existing.ino !== source.ino || source.nlink < 2n) return false;
  }
  await calls.unlink(from);
  return true;
}
