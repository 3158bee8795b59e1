// A job of one run, under random faults. Its counts, its file log and its report must agree with the stores.

import fs from 'node:fs';
import { until } from '../lab/loopback.ts';
import { ChangeWatch } from './change-watch.ts';
import type { CountSnapshot } from './count-checker.ts';
import type { Evidence } from './evidence.ts';
import { injectFaults, machineFaults } from './faults.ts';
import { filesOf, fileTreeOf, isTemporary } from './file-tree.ts';
import { JOB, type Testbed } from './testbed.ts';

const COPY_SECONDS = 8;

export async function* runOneOffJob(testbed: Testbed): AsyncGenerator<Evidence> {
  const { random, tree, operator, events } = testbed;
  const limit = testbed.limitFor(COPY_SECONDS);
  const overwriteKeys = random.pick([['overwriteMode=always'], testbed.hasPacks ? [] : ['overwriteMode=never']]);
  await testbed.submit([limit.key, ...overwriteKeys, 'onSourceDelete=keep']);
  // Three trials in four wait for the scan, so that most faults hit the copying and some hit the start of the job.
  if (random.below(4) > 0) await until('the scan', () => testbed.hasScanned);

  const watch = new ChangeWatch(testbed);
  const changes = Object.fromEntries(
    (['change', 'shrink', 'vanish'] as const).map((mutation) => [mutation, () => tree.mutate(mutation)]),
  );
  await injectFaults(testbed, { ...machineFaults(testbed), ...watch.watching(changes) }, 4 + random.below(5));
  await operator.try('update', JOB, '--set', `${limit.name}=off`);
  const exitCode = await testbed.wait();
  yield await gatherEvidence(testbed, watch, exitCode);
  if (exitCode === 0) return;

  // All faults have ended, so a retry must repair whatever failed.
  events.push('retry');
  watch.reset();
  await operator.must('retry', JOB);
  if ((await testbed.wait()) !== 0)
    throw new Error(`it failed again after a retry: ${await operator.must('errors', JOB)}`);
  yield await gatherEvidence(testbed, watch, 0);
}

async function gatherEvidence(testbed: Testbed, watch: ChangeWatch, exitCode: number): Promise<Evidence> {
  const { store } = testbed.destination;
  const { summary, rowsOf } = await testbed.report();
  const stat = await testbed.stat();
  const destination = fileTreeOf(await store.read());
  const counts: CountSnapshot = {
    source: testbed.tree.histories,
    destination: filesOf(destination),
    leftovers: [
      ...(await store.unfinishedUploads()),
      ...[...destination.directories].filter(isTemporary),
      ...fs.readdirSync(testbed.temporaryFolder),
    ],
    exitCode,
    stat,
    summary,
    reportLines: rowsOf('total_list'),
    logLines: testbed.log('fileStatusForSls_v1.log'),
  };
  if (!(await watch.coversAllChanges(stat))) return { counts };
  const source = fileTreeOf(await testbed.source.store.read());
  return { counts, verdict: { source, destination, stat, extraLines: rowsOf('extra_list') } };
}
