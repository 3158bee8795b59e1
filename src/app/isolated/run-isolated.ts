import type { PoolLook, Pools } from '../../model/pools.ts';
import type { UntidyTask } from '../../model/task.ts';
import { IsolatedProcess } from '../../process/isolated-process.ts';
import type { Channel } from '../../process/rpc-channel.ts';
import type { Ends } from '../../stores/open.ts';
import type { Survey } from './dry-run.ts';
import type { SurveyOrder } from './inspect-destination.ts';
import type { PushedFile } from './push-files.ts';

export interface ErrandApi {
  sweep(jobId: string, ends: Ends, task: UntidyTask): Promise<void>;
  push(ends: Ends, files: readonly PushedFile[]): Promise<void>;
  survey(order: SurveyOrder): Promise<Survey>;
  /** Returns or throws once the folder's file system has answered. No cache answers for it. */
  answers(folder: string): unknown;
  lookAtPool(pool: string, pools: Pools): PoolLook;
}

export interface SenderApi {
  stillAtWork(): void;
}

/** Calls an errand process, and gives up on it once it has been silent for too long, as it is on a hung mount. */
export async function onErrand<Result>(
  label: string,
  silenceMs: number,
  send: (errand: Channel<ErrandApi>, stillAtWork: () => void) => Promise<Result>,
): Promise<Result> {
  const stillAtWork = (): void => void hung.refresh();
  const process = new IsolatedProcess<ErrandApi>('helper').assign(label, { stillAtWork } satisfies SenderApi);
  const errand = process.addThread();
  const hung = setTimeout(() => errand.close(new Error(`there was no answer for ${silenceMs / 1000} s`)), silenceMs);
  try {
    return await send(errand, stillAtWork);
  } finally {
    clearTimeout(hung);
    process.kill();
  }
}
