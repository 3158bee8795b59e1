// Tells a destination that refuses one file from one that refuses all, as a share does once its export is read-only.

import type { Entry } from '../../model/entry.ts';
import { FerryError, hasKind } from '../../model/ferry-error.ts';
import type { StagedDestination } from '../../stores/contract/destination.ts';
import { lockName } from '../../stores/net/connection-slots.ts';
import type { ShardContext } from '../context.ts';

/** If the destination refused the entry with `error` and refuses a test file too, this throws a store-wide error. */
export async function requireWritable(
  context: ShardContext,
  destination: StagedDestination,
  entry: Entry,
  error: unknown,
): Promise<void> {
  const { probeName, signal } = context;
  const isRefusal = error instanceof FerryError && error.side !== 'source' && hasKind(error, 'denied', 'io');
  if (!isRefusal) return;
  // All shards of a task use one name for the test file, so that the next attempt can remove it after a crash.
  const unlock = await lockName(probeName.tag, signal);
  try {
    const writer = await destination.create({ ...probeName, placedAs: entry.path }, entry.sizeBytes, signal);
    try {
      await writer.write(Buffer.alloc(1), 0);
      await writer.sync();
    } finally {
      await writer.close();
    }
  } catch (probeError) {
    if (hasKind(probeError, 'denied', 'io'))
      throw new FerryError('unavailable', `the destination refuses every write: ${error.message}`, { cause: error });
  } finally {
    await destination.discard(probeName, signal).catch(() => context.noteOrphanedTemporary());
    unlock();
  }
}
