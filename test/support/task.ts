// Runs one task from its first attempt to its last, in the test's own process and with a real ledger.

import { TaskShard } from '../../src/execute/task-shard.ts';
import { encodeTask, currentOutcomes } from '../../src/ledger/codecs/task-records.ts';
import { Ledger } from '../../src/ledger/ledger.ts';
import { scanStepOf } from './scan-step.ts';
import { scratchDirectory } from './trees.ts';

const MAX_ATTEMPTS = 5;

/**
 * `context` comes from `openCopyContext`. Resolves with the outcomes in the order of the entries, and with the outages
 * that ended attempts.
 */
export async function runTask(context, entries) {
  const ledger = await Ledger.open({ directory: scratchDirectory() });
  try {
    const [{ id: runId }] = await ledger.runs.latest(await ledger.jobs.submit(context.settings, 0));
    await ledger.scans.commit(runId, scanStepOf({ tasks: [encodeTask(entries)] }), 'master');
    const [taskId] = await ledger.tasks.dispatch(runId, 1);
    const outages = [];
    let isUnfinished = true;
    while (isUnfinished && outages.length < MAX_ATTEMPTS) {
      const attempt = await ledger.attempts.claim(taskId, 'worker');
      const { lease } = attempt;
      const journal = {
        storeIntents: (batch) => ledger.attempts.storeIntent(lease, batch),
        record: (outcomes) => ledger.attempts.record(lease, outcomes),
        saveCheckpoint: (index, checkpoint) => ledger.attempts.checkpoint(lease, index, checkpoint),
      };
      const request = {
        settings: context.settings,
        jobId: 'job',
        runNumber: 1,
        attempt,
        shardIndex: 0,
        shardCount: 1,
        maxConcurrency: 1,
      };
      const result = await new TaskShard(request, { ...context, openedMs: 0 }, journal).run();
      outages.push(result.outage);
      isUnfinished = await ledger.attempts.release(attempt.lease, result);
    }
    const current = currentOutcomes((await ledger.outcomes.tasksOf(runId).next()).value);
    return { outcomes: entries.map((_, index) => current.get(index)), outages: outages.filter(Boolean) };
  } finally {
    await ledger.close();
  }
}
