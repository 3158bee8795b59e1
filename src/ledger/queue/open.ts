import type { LedgerPlace } from '../../config/home.ts';
import type { Ledger } from '../ledger.ts';
import { EmbeddedQueue } from './embedded-queue.ts';
import type { Queue } from './queue.ts';

export async function openQueue({ url }: LedgerPlace, { queueLeases, bell }: Ledger): Promise<Queue> {
  if (url === undefined) return new EmbeddedQueue(queueLeases, bell);
  return (await import('./bull-queue.ts')).BullQueue.open(url, bell);
}
