import type { JobSettings } from '../../model/job.ts';
import type { PoolState, Pools } from '../../model/pools.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import type { Survey } from '../../model/survey.ts';
import type { UncleanTask } from '../../model/task.ts';
import { IsolatedProcess } from '../../process/isolated-process.ts';
import type { RpcChannel } from '../../process/rpc-channel.ts';
import type { StoreConfig } from '../../stores/open.ts';
import type { Caller } from './caller.ts';
import type { ContactProblem } from './contact.ts';
import { type DryRunResult, type PlanRequest } from './dry-run.ts';
import type { DryRunRequest } from './inspect-destination.ts';
import type { PushedFile } from './push-files.ts';
import type { SurveyRequest } from './survey/walk.ts';
import type { TrashLocation, TrashPart, TrashRequest } from './trash.ts';

/** What the helper process does for the console and the daemons. */
export interface HelperApi {
  removeTemporaries(jobId: string, stores: StoreConfig, task: UncleanTask): Promise<void>;
  push(stores: StoreConfig, files: readonly PushedFile[]): Promise<void>;
  dryRun(request: PlanRequest): Promise<DryRunResult>;
  survey(request: SurveyRequest): Promise<Survey>;
  contact(request: DryRunRequest): Promise<ContactProblem[]>;
  isOnlyFile(settings: JobSettings, path: RelativePath): Promise<boolean>;
  trash(place: TrashLocation, request: TrashRequest): Promise<TrashPart[]>;
  hiddenVersions(
    place: TrashLocation,
    paths: readonly RelativePath[],
    restores: boolean,
  ): Promise<Pick<TrashPart, 'files' | 'bytes'>>;
  /** Returns or throws only when the folder's file system has responded. The call is never served from a cache. */
  statFolder(folder: string): unknown;
  readPoolState(pool: string, pools: Pools): PoolState;
}

/**
 * Runs `work` with a new helper process, and then kills that process. Calls to the helper fail once `timeoutMs` has
 * passed without a heartbeat, which happens on a hung mount. `label` shows in `ps`.
 */
export async function runIsolated<Result>(
  label: string,
  timeoutMs: number,
  work: (helper: RpcChannel<HelperApi>, heartbeat: () => void) => Promise<Result>,
  callbacks: Partial<Omit<Caller, 'heartbeat'>> = {},
): Promise<Result> {
  const heartbeat = (): void => {
    timeout.refresh();
  };
  let callbacksInProgress = 0;
  // A callback may wait for a slow reader, such as a pager. The helper is not to blame for that time.
  const untimed = Object.entries(callbacks).map(([name, callback]) => [
    name,
    (value: never) => {
      callbacksInProgress += 1;
      return (callback(value) as Promise<unknown>).finally(() => {
        callbacksInProgress -= 1;
        heartbeat();
      });
    },
  ]);
  const process = new IsolatedProcess<HelperApi>('helper').assign(label, { ...Object.fromEntries(untimed), heartbeat });
  const helper = process.addThread();
  const timeout = setTimeout(() => {
    if (callbacksInProgress === 0) helper.close(new Error(`there was no answer for ${timeoutMs / 1000} s`));
  }, timeoutMs);
  try {
    return await work(helper, heartbeat);
  } finally {
    clearTimeout(timeout);
    process.kill();
  }
}
