import type { LedgerLocation } from '../../config/home.ts';
import type { Ledger } from '../ledger.ts';
import { EmbeddedQueue } from './embedded-queue.ts';
import type { Queue } from './queue.ts';

export async function openQueue({ url }: LedgerLocation, { queueTable, wakeup }: Ledger): Promise<Queue> {
  if (url === undefined) return new EmbeddedQueue(queueTable, wakeup);
  return (await import('./bull-queue.ts')).BullQueue.open(url, wakeup);
}
