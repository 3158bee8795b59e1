// The ledger's side of the change feed: what each pass looks at, and the runs of a job that follows its source.

import { settingsForRun } from '../config/schedule/run-settings.ts';
import type { Change, FeedCursor, FeedPoint, PassFeed } from '../model/change-feed.ts';
import type { Run } from '../model/run.ts';
import { emptyScanCounts } from '../model/scan.ts';
import { isFollowing } from '../model/schedule-state.ts';
import { decodeEntries } from './codecs/batches.ts';
import { decodeChanges, encodeChanges } from './codecs/change-feed.ts';
import type { RunCodecs } from './codecs/run-codecs.ts';
import { failuresOf } from './codecs/task-records.ts';
import { addRootDirectory } from './directories.ts';
import { addRun } from './job-control.ts';
import { saveJob, withScheduleState } from './job-rows.ts';
import { Outcomes } from './outcomes.ts';
import { Passes, readPass, savePass } from './passes.ts';
import { Runs } from './runs.ts';
import { addScanCounts } from './scans.ts';
import type { Database } from './schema.ts';

export interface FeedPlan {
  readonly feed: PassFeed;
  /** The next two are present if the pass is partial. The files that it does not look at count as unchanged. */
  readonly changes?: readonly Change[];
  readonly unlistedFiles?: number;
  readonly warning?: string;
}

export class Feeds {
  readonly #database: Database;
  readonly #codecs: RunCodecs;

  constructor(database: Database, codecs: RunCodecs) {
    this.#database = database;
    this.#codecs = codecs;
  }

  /** Whether the run's pass has recorded nothing yet, so that all its listings are still to come. */
  async isScanUntouched(runId: number): Promise<boolean> {
    const root = await this.#database
      .selectFrom('directories')
      .select(['cursor', 'first_task_id'])
      .where('run_id', '=', runId)
      .where('state', '=', 'pending')
      .where('path', '=', Buffer.alloc(0))
      .executeTakeFirst();
    return root !== undefined && root.cursor === null && root.first_task_id === null;
  }

  savePlan(runId: number, { feed, changes, unlistedFiles = 0, warning }: FeedPlan): Promise<void> {
    return this.#database.transaction().execute(async (transaction) => {
      await savePass(transaction, runId, { ...(await readPass(transaction, runId)), feed });
      if (warning !== undefined) await new Runs(transaction, this.#codecs).addWarnings(runId, [warning]);
      if (changes === undefined) return;
      await transaction
        .insertInto('change_sets')
        .values({ run_id: runId, batch: encodeChanges(changes) })
        .execute();
      await addScanCounts(transaction, runId, {
        ...emptyScanCounts(),
        listed: unlistedFiles,
        unchanged: unlistedFiles,
      });
    });
  }

  /** Returns undefined if the run's pass has no change set, and so lists whole directories. */
  async changesOf(runId: number): Promise<Change[] | undefined> {
    const row = await this.#database
      .selectFrom('change_sets')
      .select('batch')
      .where('run_id', '=', runId)
      .executeTakeFirst();
    return row && decodeChanges(row.batch);
  }

  /** Yields the paths that a run has left for the next one: those that failed, and those that were too young. */
  async *queuedBy(runId: number): AsyncGenerator<Change> {
    for await (const task of new Outcomes(this.#database).tasksOf(runId, 'failed')) {
      for (const { entry } of failuresOf(task))
        yield { path: entry.path, coversSubtree: task.kind === 'unlisted' || entry.mark === 'trash' };
    }
    const passes = new Passes(this.#database, this.#codecs);
    let batches = await passes.findingsAfter(runId, 0);
    while (batches.length > 0) {
      for (const { path, details } of batches.flatMap(({ batch }) => decodeEntries(batch)))
        if (details?.finding === 'queued') yield { path, coversSubtree: false };
      batches = await passes.findingsAfter(runId, batches.at(-1)?.id ?? 0);
    }
  }

  /** Moves a job's cursor past changes that lie outside its folder. It does nothing if a run has begun since `from` was read. */
  advance(jobId: string, from: FeedCursor, point: FeedPoint): Promise<void> {
    return this.#whileFollowing(jobId, async (transaction, { job }) => {
      if (job.scheduleState.feed?.runId !== from.runId) return;
      await saveJob(transaction, this.#codecs, withScheduleState(job, { feed: { ...from, point } }));
    });
  }

  /** Begins a run that applies the latest changes. It does not count toward `maxRuns` or `repeatCount`. */
  beginFollowingRun(jobId: string, nowMs: number): Promise<void> {
    return this.#whileFollowing(jobId, async (transaction, earlier) => {
      const { job } = earlier;
      const settings = settingsForRun(job.settings, { plannedMs: nowMs, isFirst: false, isLast: false });
      const due = { plannedMs: nowMs, isTriggered: false, isFollowing: true, scheduleState: job.scheduleState };
      await addRootDirectory(
        transaction,
        await addRun(transaction, this.#codecs, { job, settings, due, earlier, nowMs }),
      );
    });
  }

  /** Makes the change only if the job follows its source, and has no run in progress or asked for. */
  #whileFollowing(jobId: string, change: (transaction: Database, latest: Run) => Promise<void>): Promise<void> {
    return this.#database.transaction().execute(async (transaction) => {
      const [latest] = await new Runs(transaction, this.#codecs).latest(jobId);
      if (latest === undefined || latest.state === 'running' || !isFollowing(latest.job)) return;
      if (latest.job.scheduleState.triggers.length === 0) await change(transaction, latest);
    });
  }
}
