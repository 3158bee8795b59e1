import type { PoolState, Pools } from '../../model/pools.ts';
import type { UncleanTask } from '../../model/task.ts';
import { IsolatedProcess } from '../../process/isolated-process.ts';
import type { RpcChannel } from '../../process/rpc-channel.ts';
import type { StoreConfig } from '../../stores/open.ts';
import type { DryRunResult } from './dry-run.ts';
import type { DryRunRequest } from './inspect-destination.ts';
import type { PushedFile } from './push-files.ts';

export interface HelperApi {
  removeTemporaries(jobId: string, ends: StoreConfig, task: UncleanTask): Promise<void>;
  push(ends: StoreConfig, files: readonly PushedFile[]): Promise<void>;
  dryRun(order: DryRunRequest): Promise<DryRunResult>;
  /** Returns or throws once the folder's file system has answered. No cache answers for it. */
  statFolder(folder: string): unknown;
  readPoolState(pool: string, pools: Pools): PoolState;
}

export interface CallerApi {
  heartbeat(): void;
}

/** Calls an errand process, and gives up on it once it has been silent for too long, as it is on a hung mount. */
export async function runIsolated<Result>(
  label: string,
  silenceMs: number,
  send: (errand: RpcChannel<HelperApi>, heartbeat: () => void) => Promise<Result>,
): Promise<Result> {
  const heartbeat = (): void => void hung.refresh();
  const process = new IsolatedProcess<HelperApi>('helper').assign(label, { heartbeat } satisfies CallerApi);
  const errand = process.addThread();
  const hung = setTimeout(() => errand.close(new Error(`there was no answer for ${silenceMs / 1000} s`)), silenceMs);
  try {
    return await send(errand, heartbeat);
  } finally {
    clearTimeout(hung);
    process.kill();
  }
}
