// A thread for the odd work that the console and the daemons have on a job's paths.

import { connectToParent } from '../runtime/parent-channel.ts';
import { lookAtPool } from '../stores/pools/pool-state.ts';
import { spaceAt } from '../stores/pools/room.ts';
import type { ErrandApi, SenderApi } from './errand-api.ts';
import { pushFiles } from './push.ts';
import { survey } from './survey.ts';
import { sweep } from './sweep.ts';

const sender = connectToParent<SenderApi>({
  sweep,
  push: (ends, files) => pushFiles(ends, files, stillAtWork),
  survey: (order) => survey(order, stillAtWork),
  answers: spaceAt,
  lookAtPool,
} satisfies ErrandApi);

function stillAtWork(): void {
  sender.tell('stillAtWork');
}
