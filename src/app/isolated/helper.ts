// A thread for the odd work that the console and the daemons have on a job's paths.

import { connectToParent } from '../../process/parent-channel.ts';
import { spaceAt } from '../../stores/pools/free-space-guard.ts';
import { readPoolState } from '../../stores/pools/pool-state.ts';
import { dryRun } from './dry-run.ts';
import { pushFiles } from './push-files.ts';
import { removeTemporaries } from './remove-temporaries.ts';
import type { HelperApi, CallerApi } from './run-isolated.ts';

export function serveHelper(): void {
  const heartbeat = (): void => sender.tell('heartbeat');
  const sender = connectToParent<CallerApi>({
    removeTemporaries,
    push: (ends, files) => pushFiles(ends, files, heartbeat),
    dryRun: (order) => dryRun(order, heartbeat),
    statFolder: spaceAt,
    readPoolState,
  } satisfies HelperApi);
}
