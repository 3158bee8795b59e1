// Groups a job's failed files by cause, and gives a remedy for each cause.

import { failuresOf, outstandingFailuresOf } from '../../ledger/codecs/task-records.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { escapeLine } from '../../model/escape.ts';
import { sourcePrefixOf } from '../../model/job.ts';
import type { Outcome } from '../../model/outcome.ts';
import { Prefix } from '../../model/relative-path.ts';
import { asksAboutStaleFiles, failureOf, isOutstanding, type Run } from '../../model/run.ts';
import type { LedgerContext } from '../context.ts';
import { chosenRunOf } from '../jobs/lookup.ts';
import { describeFailure, remedyFor } from './remedies.ts';

/** Past this many groups, further causes are grouped by their kind alone, which keeps memory flat. */
const MAX_GROUPS = 100;
const MAX_EXAMPLES = 3;

export interface FailureGroup {
  readonly cause: string;
  readonly remedy: string;
  /** After the remedy, `retry` can copy these files. Otherwise the remedy has the command to go on with. */
  readonly needsRetry: boolean;
  count: number;
  readonly examples: string[];
}

/** What `errors --json` and the API give. Fields may be added, and none is renamed or removed. */
export interface ErrorsJson {
  readonly job: string;
  readonly run: number;
  /** Why this run failed as a whole, or else why another of `runs` did. */
  readonly cause: string | null;
  readonly failed: number;
  /** The largest group comes first. */
  readonly groups: readonly FailureGroup[];
  readonly runs: readonly { readonly run: number; readonly cause: string | null }[];
}

/** Covers every failure of the run with `runNumber`, or without it the outstanding failures of all runs. */
export async function readErrors({ ledger }: LedgerContext, nameOrId: string, runNumber?: string): Promise<ErrorsJson> {
  const chosen = await chosenRunOf(ledger, nameOrId, runNumber);
  const isWholeJob = runNumber === undefined;
  const runs = isWholeJob
    ? (await ledger.runs.ofJob(chosen.job.id)).filter((run) => isOutstanding(run) || run.state === 'running')
    : [chosen];
  const groups = await groupFailures(ledger, chosen, runs, isWholeJob ? outstandingFailuresOf : failuresOf);
  const causeOf = (run: Run | undefined): string | null =>
    (run && (run.failure !== undefined || asksAboutStaleFiles(run)) && failureOf(run)) || null;
  const abortedRuns = runs.filter((run) => causeOf(run) !== null);
  return {
    job: chosen.settings.name,
    run: chosen.number,
    cause: causeOf(abortedRuns.find((run) => run.id === chosen.id) ?? abortedRuns[0]),
    failed: groups.reduce((sum, { count }) => sum + count, 0),
    groups,
    runs: runs.map((run) => ({ run: run.number, cause: causeOf(run) })),
  };
}

async function groupFailures(
  ledger: Ledger,
  chosen: Run,
  runs: readonly Run[],
  failuresIn: typeof failuresOf,
): Promise<FailureGroup[]> {
  const groups = new Map<string, FailureGroup>();
  for (const run of runs) {
    const mayHaveUnfinishedTasks = run.state === 'running' || run.failure !== undefined;
    for await (const task of ledger.outcomes.tasksOf(run.id, mayHaveUnfinishedTasks ? undefined : 'failed')) {
      for (const { entry, outcome } of failuresIn(task)) {
        const group = groupFor(groups, outcome, chosen);
        group.count += 1;
        if (group.examples.length < MAX_EXAMPLES)
          group.examples.push(escapeLine(new Prefix(sourcePrefixOf(run.settings, entry)).resolve(entry.path)));
      }
    }
  }
  return [...groups.values()].sort((a, b) => b.count - a.count);
}

/** Causes that differ only in their paths or numbers share a group. */
function groupFor(groups: Map<string, FailureGroup>, outcome: Outcome, chosen: Run): FailureGroup {
  const { kind, summary, side } = describeFailure(outcome);
  const pattern = summary.replace(/"[^"]*"|\/\S+|\w+:[\da-f]+|\d+/g, '');
  const key = groups.has(pattern) || groups.size < MAX_GROUPS ? pattern : kind;
  const cause = key === pattern ? summary : `other causes of the kind ${kind}`;
  let group = groups.get(key);
  if (group === undefined) {
    const { text, endsWithRetry } = remedyFor({ kind, summary: cause, side }, chosen);
    group = { cause, remedy: text, needsRetry: endsWithRetry, count: 0, examples: [] };
    groups.set(key, group);
  }
  return group;
}
