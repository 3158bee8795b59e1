import { promises, type PathLike } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../../../model/ferry-error.ts';
import { cPath, failedWith, requireSuccess } from '../../../system/libc.ts';
import type { FileCalls } from './file-calls.ts';
import { isNotFound } from './system-errors.ts';

const CURRENT_DIRECTORY = -100;
const RENAME_NOREPLACE = 1;
const BUSY_PAUSES_MS = [100, 400, 1500];

/** A share answers EBUSY while a virus scanner or a backup has the file open. */
export async function retryWhileBusy<Result>(rename: () => Result | Promise<Result>): Promise<Result> {
  for (const pauseMs of BUSY_PAUSES_MS) {
    try {
      return await rename();
    } catch (error) {
      if (codeOf(error) !== 'EBUSY' && codeOf(error) !== 'ETXTBSY') throw error;
      await sleep(pauseMs);
    }
  }
  return rename();
}

/** False, with nothing changed, if something has the new name. */
export async function renameNoReplace(calls: FileCalls, from: PathLike, to: PathLike): Promise<boolean> {
  const [source, target] = [cPath(from), cPath(to)];
  const result = await calls.libc('renameat2', CURRENT_DIRECTORY, source, CURRENT_DIRECTORY, target, RENAME_NOREPLACE);
  if (failedWith(result, 'EEXIST')) return false;
  if (failedWith(result, 'EINVAL', 'ENOSYS', 'ENOTSUP')) return linkNoReplace(calls, from, to);
  requireSuccess(result);
  return true;
}

/** NFS has no such rename, but a hard link also claims a name in one step. */
async function linkNoReplace(calls: FileCalls, from: PathLike, to: PathLike): Promise<boolean> {
  try {
    await promises.link(from, to);
  } catch (error) {
    if (isNotFound(error)) throw error;
    // With neither, another program can still take the name between the look and the rename.
    const held = await promises.lstat(to, { bigint: true }).catch((lookUpError: unknown) => {
      if (!isNotFound(lookUpError)) throw lookUpError;
    });
    if (held === undefined) {
      await calls.rename(from, to);
      return true;
    }
    // After a crash or a lost reply, both names are links to one file.
    const own = await calls.lstat(from);
    if (held.ino !== own.ino || own.nlink < 2n) return false;
  }
  await calls.unlink(from);
  return true;
}
