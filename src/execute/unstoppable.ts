import { sharedAbortController } from '../util/concurrency.ts';

/** A signal that never fires. A shard that is told to stop still commits what it has copied, and removes the rest. */
export const UNSTOPPABLE: AbortSignal = sharedAbortController().signal;
