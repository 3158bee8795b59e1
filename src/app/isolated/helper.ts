// A thread for the odd work that the console and the daemons have on a job's paths.

import { connectToParent } from '../../process/parent-channel.ts';
import { spaceAt } from '../../stores/pools/free-space-guard.ts';
import { lookAtPool } from '../../stores/pools/pool-state.ts';
import { survey } from './dry-run.ts';
import { pushFiles } from './push-files.ts';
import { sweep } from './remove-temporaries.ts';
import type { ErrandApi, SenderApi } from './run-isolated.ts';

export function serveHelper(): void {
  const stillAtWork = (): void => sender.tell('stillAtWork');
  const sender = connectToParent<SenderApi>({
    sweep,
    push: (ends, files) => pushFiles(ends, files, stillAtWork),
    survey: (order) => survey(order, stillAtWork),
    answers: spaceAt,
    lookAtPool,
  } satisfies ErrandApi);
}
