import { open } from 'node:fs/promises';
import { codeOf } from '../model/ferry-error.ts';

/** Makes a directory's entries durable with fsync. `EINVAL` means that the file system cannot sync directories. */
export async function syncDirectory(path: string): Promise<void> {
  const directory = await open(path, 'r');
  try {
    await directory.sync();
  } catch (error) {
    if (codeOf(error) !== 'EINVAL') throw error;
  } finally {
    await directory.close();
  }
}
