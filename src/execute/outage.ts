import { hasKind, isStoreWide } from '../model/ferry-error.ts';
import type { ShardContext } from './context.ts';

/**
 * Returns only if the error concerns one entry alone. It throws if the shard was told to stop, if the lease is lost, or
 * if a store has an outage. Under a lost mount every file seems to have vanished, so it checks both stores.
 */
export async function throwIfOutage({ source, destination, signal }: ShardContext, error: unknown): Promise<void> {
  signal.throwIfAborted();
  if (isStoreWide(error) || hasKind(error, 'refused')) throw error;
  await source.check(signal);
  await destination.check(signal);
}
