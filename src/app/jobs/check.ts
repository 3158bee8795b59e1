// Finds out what a job file would do, and writes nothing.

import type { Home } from '../../config/home.ts';
import { readHosts } from '../../config/hosts.ts';
import { formatMoment } from '../../config/schedule/moments.ts';
import { upcomingStarts } from '../../config/schedule/next-run.ts';
import { limitsOf } from '../../config/system-file.ts';
import { minimumSeconds } from '../../limits/minimum-time.ts';
import { haveSameEnds, isAudit, withFirstAddressOf, type JobSettings } from '../../model/job.ts';
import { storesForNextRun, type Run } from '../../model/run.ts';
import { isRecurring, newScheduleState } from '../../model/schedule-state.ts';
import type { CheckResult } from '../../output/commands/check-messages.ts';
import type { Context } from '../context.ts';
import type { Caller } from '../isolated/caller.ts';
import { type JobHistory } from '../isolated/dry-run.ts';
import { runIsolated } from '../isolated/run-isolated.ts';
import { knownVolumes, refuse, settingsNow, WALK_TIMEOUT_MS, withExistingLedger } from './inspection.ts';

const NEXT_RUNS_SHOWN = 5;

/** With `listChanges`, each change that the run would make is passed to that as soon as it is known. */
export async function checkJob(
  context: Context,
  job: JobSettings,
  listChanges?: Caller['listChanges'],
): Promise<CheckResult> {
  const { home } = context;
  const nowMs = Date.now();
  const starts = upcomingStarts(job, newScheduleState(nowMs), NEXT_RUNS_SHOWN);
  const { settings, hasHistory, ...result } = await withExistingLedger(home, async (ledger) => {
    const [latest] = (await ledger?.runs.latest(job.name)) ?? [];
    const history = latest && haveSameEnds(latest.job.settings, job) ? historyOf(home, latest) : undefined;
    const current = settingsNow(
      history === undefined ? job : withFirstAddressOf(latest!.job.settings, job),
      history === undefined,
    );
    const request = {
      settings: current,
      history,
      listsChanges: listChanges !== undefined,
      ...(await knownVolumes(home, ledger)),
    };
    const callbacks = {
      ...(listChanges && { listChanges }),
      ...(history && { eventsAfter: (sequence: number) => ledger!.catalogueEvents.pageAfter(history.jobId, sequence) }),
    };
    const totals = await runIsolated(
      job.name,
      WALK_TIMEOUT_MS,
      (helper) => helper.call('dryRun', request),
      callbacks,
    ).catch(refuse);
    return { ...totals, settings: current, hasHistory: history !== undefined };
  });

  const limits = { ...limitsOf(home.system.settings), workers: (await readHosts(home)).length };
  const seconds = minimumSeconds(
    limits,
    settings,
    { files: result.copied.files, bytes: result.neededBytes },
    starts[0] ?? nowMs,
  );
  const isScheduled = isRecurring(job) || job.startAt !== undefined;
  return {
    isAudit: isAudit(job),
    findings: {
      job: job.name,
      ...result,
      hasHistory,
      fits: isAudit(job) || result.neededBytes <= (result.roomBytes ?? Infinity),
      leastSeconds: seconds === Infinity ? null : seconds,
      nextRuns: isScheduled ? starts.map((startMs) => formatMoment(startMs, job.timeZone)) : [],
    },
  };
}

function historyOf(home: Home, latest: Run): JobHistory | undefined {
  const stores = storesForNextRun(latest);
  if (stores === undefined) return undefined;
  const profiles = { source: stores.source.profile, destinations: stores.destinations.map(({ profile }) => profile) };
  return { jobId: latest.job.id, cataloguePath: home.cataloguePath(latest.job.id), profiles };
}
