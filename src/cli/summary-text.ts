// The last lines of `run`, `copy` and `wait`: the run's result, what to do next, and the verdict of a job that has ended.

import type { RunSummary } from '../app/jobs/wait.ts';
import { countDismissibleRuns } from '../config/schedule/run-settings.ts';
import { commandLine } from '../model/command-line.ts';
import { destinationsOf, isAudit } from '../model/job.ts';
import { formatLocation } from '../model/location.ts';
import { currentResultOf, isOutstanding, jobStateOf, type Run } from '../model/run.ts';
import { isRecurring } from '../model/schedule-state.ts';
import { formatBytes, formatCount, formatDuration } from '../model/units.ts';
import { filesText, nextRunText, warningsOf } from '../output/status/run-text.ts';
import { notKeptText, skipsText, verificationsText } from '../output/status/shared-text.ts';
import { verdictText } from '../output/status/verdict-text.ts';
import { EXIT, print, printError, printWarnings, type ExitCode } from './output.ts';

const HOW_TO_REPEAT = `repeat run or copy, or use ${commandLine('submit --replace CFG')}`;

export function printSummary(summary: RunSummary): ExitCode {
  const exitCode = printResult(summary);
  if (jobStateOf(summary.run) !== 'running') print(`Verdict: ${verdictText(summary.run)}`);
  return exitCode;
}

function printResult(summary: RunSummary): ExitCode {
  const { run, firstFailure } = summary;
  const { name } = run.settings;
  const { state, cause } = currentResultOf(run);
  const isCancelled = run.abortReason === 'cancelled' || run.job.scheduleState.endReason === 'cancelled';
  if (state === 'failed' && (run.failure !== undefined || isCancelled)) {
    printError(`job ${name} failed: ${cause}`);
    if (!isCancelled) print(retryAdvice(name), `If a path or a key is wrong, correct it, and ${HOW_TO_REPEAT}`);
    return EXIT.failed;
  }

  print(`job ${name}${isRecurring(run.settings) ? `, run ${run.number}` : ''}: ${state}`, ...totalsLines(run));
  printWarnings(...warningsOf(run));
  if (state === 'succeed') {
    print(successAdvice(run));
    return EXIT.done;
  }
  printError(firstFailure === undefined ? cause : `${cause}; the first: ${firstFailure}`);
  print(...failureAdvice(summary));
  return EXIT.failed;
}

function totalsLines(run: Run): string[] {
  const folders = destinationsOf(run.settings).map(formatLocation).join(', ');
  const duration = formatDuration(((run.endedMs ?? run.startedMs) - run.startedMs) / 1000);
  const lines = [
    `  ${formatCount(run.files.total, 'file')}: ${filesText(run)}`,
    `  ${formatBytes(run.bytes.transferred)} ${isAudit(run.settings) ? 'compared with' : 'to'} ${folders} in ${duration}`,
  ];
  const { inManifest } = run.pass.counts;
  const details = {
    'Listed in the manifest': inManifest === 0 ? '' : formatCount(inManifest, 'file'),
    Skipped: skipsText(run),
    Verified: verificationsText(run),
    'Not kept': notKeptText(run),
  };
  for (const [title, text] of Object.entries(details)) {
    if (text !== '') lines.push(`  ${title}: ${text}`);
  }
  const nextRun = nextRunText(run);
  if (nextRun !== undefined) lines.push(`  The next run starts at ${nextRun}, if the daemons are running`);
  return lines;
}

function successAdvice(run: Run): string {
  const { name } = run.settings;
  if (nextRunText(run) !== undefined) return `At the cut-over: ${commandLine(`finish ${name}`)}`;
  return `For a list of every file: ${commandLine(run.number > 1 ? `report ${name} --full` : `report ${name}`)}`;
}

function failureAdvice({ run, failedTasksDirectory, isRetryOfUse }: RunSummary): string[] {
  const { name } = run.settings;
  if (run.files.failed === 0 && run.otherOutstandingRuns === 0 && run.pass.counts.stale > 0)
    return [`The stale files are in the extra_list of: ${commandLine(`report ${name}`)}`];
  const lines = isOutstanding(run) ? [`Each is named with its cause under ${failedTasksDirectory}/`] : [];
  lines.push(`By cause, with what to do: ${commandLine(`errors ${name}`)}`);
  if (isRetryOfUse) lines.push(retryAdvice(name));
  if (countDismissibleRuns(run) > 0) lines.push(`To do without what failed: ${commandLine(`resume ${name} --accept`)}`);
  return lines;
}

function retryAdvice(name: string): string {
  return `Once the cause is fixed: ${commandLine(`retry ${name}`)}`;
}
