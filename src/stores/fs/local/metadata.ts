// Sets the time, owner and mode of an open file. A file system may refuse any of them, which is no error here. The
// engine reads the result back and judges it, because it can name the remedy.

import type { TargetAccess } from '../../../model/access.ts';
import { codeOf } from '../../../model/ferry-error.ts';
import { setAccess } from '../set-access.ts';
import { accessOf, secondsFor } from './attributes.ts';
import type { FileCalls } from './file-calls.ts';

/** The errors that mean a refusal. NFSv4 answers EINVAL for an owner whom it cannot map to a name. */
const REFUSAL_CODES = ['EPERM', 'EACCES', 'EINVAL', 'ENOTSUP', 'ENOSYS'];

export async function ignoreRefusal(change: () => void | Promise<void>): Promise<void> {
  try {
    await change();
  } catch (error) {
    if (!REFUSAL_CODES.includes(codeOf(error) ?? '')) throw error;
  }
}

export function trySetTime(calls: FileCalls, fd: number, mtimeUs: number): Promise<void> {
  return ignoreRefusal(() => calls.futimes(fd, secondsFor(mtimeUs)));
}

export function setAccessOf(calls: FileCalls, fd: number, wanted: TargetAccess): Promise<void> {
  return setAccess(
    {
      read: async () => accessOf(await calls.fstat(fd)),
      trySetOwner: ({ uid, gid }) => ignoreRefusal(() => calls.fchown(fd, uid, gid)),
      trySetMode: (mode) => ignoreRefusal(() => calls.fchmod(fd, mode)),
    },
    wanted,
  );
}
