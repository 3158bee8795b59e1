import { readHistory } from '../../app/results/history.ts';
import { failureOf, type Run } from '../../model/run.ts';
import { formatLocalTime } from '../../model/time.ts';
import { formatBytes, formatDuration, formatNumber } from '../../model/units.ts';
import { historyJson } from '../../output/commands/history-json.ts';
import { withConsoleLedger } from '../invocation.ts';
import { EXIT, print, printJson, printTable, type ExitCode } from '../output.ts';

const HEADER = [
  'Run',
  'Planned',
  'Started',
  'Took',
  'State',
  'Transferred',
  'Skipped',
  'Failed',
  'Filtered',
  'Bytes',
  'Note',
];

export async function history(job: string, options: { run?: string; json?: boolean }): Promise<ExitCode> {
  const runs = await withConsoleLedger((context) => readHistory(context, job, options.run));
  if (options.json) printJson(historyJson(runs));
  else if (runs.length === 0) print(`job ${job} has made no run yet`);
  else printTable([HEADER, ...runs.map(rowOf)]);
  return EXIT.done;
}

function rowOf(run: Run): string[] {
  return [
    String(run.number),
    formatLocalTime(run.plannedMs),
    formatLocalTime(run.startedMs),
    formatDuration(((run.endedMs ?? Date.now()) - run.startedMs) / 1000),
    run.state ?? '',
    formatNumber(run.files.transferred),
    formatNumber(run.files.skipped),
    formatNumber(run.files.failed),
    formatNumber(run.files.filtered),
    formatBytes(run.bytes.transferred),
    [run.isTriggered && 'triggered', failureOf(run)].filter(Boolean).join('; '),
  ];
}
