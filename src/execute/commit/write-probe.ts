// Tells a destination that refuses one file from one that refuses all, as a share does once its export is read-only.

import type { Entry } from '../../model/entry.ts';
import { FerryError, hasKind } from '../../model/ferry-error.ts';
import { lockName } from '../../stores/net/connection-slots.ts';
import type { TransferContext } from '../context.ts';

/** Throws a store-wide error if the entry failed at a destination that takes no other new file either. */
export async function requireWritable(context: TransferContext, entry: Entry, error: unknown): Promise<void> {
  const { destination, settings, probeName, signal } = context;
  const isRefusal = error instanceof FerryError && error.side !== 'source' && hasKind(error, 'denied', 'io');
  // In a bucket, the trial would be an object under a real name.
  if (!isRefusal || settings.jobType !== 'import' || destination.capabilities.upload !== undefined) return;
  // All lanes and threads of a task use one name, so that a successor can remove what a crash has left.
  const unlock = await lockName(probeName.tag, signal);
  try {
    const temporary = await destination.create({ ...probeName, placedAs: entry.path }, entry.sizeBytes, signal);
    try {
      await temporary.write(Buffer.alloc(1), 0);
      await temporary.sync();
    } finally {
      await temporary.close();
    }
  } catch (probeError) {
    if (hasKind(probeError, 'denied', 'io'))
      throw new FerryError('unavailable', `the destination refuses every write: ${error.message}`, { cause: error });
  } finally {
    await destination.discard(probeName, signal).catch(() => context.noteOrphanedTemporary());
    unlock();
  }
}
