// The master's part of the change feed: before a pass lists anything, it decides what the pass looks at.

import { hasMacros } from '../../config/schedule/run-settings.ts';
import { feedKeyOf } from '../../ledger/codecs/change-feed.ts';
import type { Change, FeedCursor } from '../../model/change-feed.ts';
import { namesItsFiles, trashes, type JobSettings } from '../../model/job.ts';
import { isOutstanding, type Run } from '../../model/run.ts';
import type { RpcChannel } from '../../process/rpc-channel.ts';
import { MAX_CHANGES } from '../../scan/feed-reader.ts';
import type { Daemon } from '../daemon.ts';
import type { ScannerApi, ScanRequest } from './scanner-api.ts';

/**
 * Returns the request with the pass's plan. The plan is stored, so that a scan which starts again after a crash looks at the
 * same paths. Call it after the scanner's `prepare`, which takes the job's cursor away if a destination was emptied.
 */
export async function withFeedPlan(
  daemon: Daemon,
  scanner: RpcChannel<ScannerApi>,
  request: ScanRequest,
): Promise<ScanRequest> {
  const { feeds, runs } = daemon.ledger;
  const { runId, pass, isLastRun } = request;
  if (pass.feed !== undefined) return { ...request, changes: await feeds.changesOf(runId) };
  const run = await runs.get(runId);
  const isWanted =
    run !== undefined && usesChangeFeed(run.job.settings) && run.isNewest && !isLastRun && pass.check === 0;
  if (!isWanted || !(await feeds.isScanUntouched(runId))) return request;

  const settingsKey = feedKeyOf(run.settings);
  const ownObstacle = obstacleIn(run, settingsKey);
  const cursor = ownObstacle === undefined ? run.job.scheduleState.feed : undefined;
  const reading = await scanner.call('readFeed', request, cursor, cursor ? await queuedFor(daemon, run, cursor) : []);
  const { point, changes, recordedFiles, obstacle = ownObstacle } = reading;
  const feed = { isPartial: changes !== undefined, point, settingsKey };
  const isScanExpected = !run.job.scheduleState.hasScanned && (point !== undefined || !run.settings.follow);
  await feeds.savePlan(runId, {
    feed,
    changes,
    unlistedFiles: cursor && changes && Math.max(0, cursor.sourceFiles - recordedFiles),
    warning: obstacle === undefined || isScanExpected ? undefined : `the run scans the whole source, since ${obstacle}`,
  });
  return { ...request, pass: { ...pass, feed }, changes };
}

/** With date macros or a list of paths, each run may have other files. */
function usesChangeFeed(settings: JobSettings): boolean {
  const { source, isIncremental, changeFeed } = settings;
  return (
    source.type === 'hdfs' && isIncremental && changeFeed !== 'off' && !hasMacros(settings) && !namesItsFiles(settings)
  );
}

/** Returns what keeps the run from continuing the feed, as far as the ledger shows that. */
function obstacleIn({ job, settings, pass }: Run, settingsKey: string): string | undefined {
  const { feed } = job.scheduleState;
  if (feed === undefined) return 'the job has no position in the change feed to continue from';
  if (feed.settingsKey !== settingsKey) return "the job's settings have changed since the last run";
  if (trashes(settings, 'extra') && !pass.isFollowing) return 'onExtra=trash looks at the whole destination';
  return undefined;
}

/** Returns the paths that the last run has left for this one, and those of all failures that are still outstanding. */
async function queuedFor({ ledger }: Daemon, run: Run, cursor: FeedCursor): Promise<Change[]> {
  const failedRuns = run.otherOutstandingRuns > 0 ? (await ledger.runs.ofJob(run.job.id)).filter(isOutstanding) : [];
  const queued: Change[] = [];
  for (const runId of new Set([cursor.runId, ...failedRuns.map(({ id }) => id)])) {
    for await (const change of ledger.feeds.queuedBy(runId)) {
      // With this many, the pass scans everything.
      if (queued.push(change) > 2 * MAX_CHANGES) return queued;
    }
  }
  return queued;
}
