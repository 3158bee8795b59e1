import { hasMacros } from '../config/schedule/run-settings.ts';
import { failuresOf } from '../ledger/codecs/task-records.ts';
import { destinationsOf } from '../model/job.ts';
import { formatLocation } from '../model/location.ts';
import { currentResultOf, isOutstanding, type Run } from '../model/run.ts';
import { isRecurring } from '../model/schedule-state.ts';
import { formatBytes, formatCount, formatDuration } from '../model/units.ts';
import { filesText, nextRunText, warningsOf } from '../output/status/figures.ts';
import { notKeptText, skipsText, verificationsText } from '../output/status/words.ts';
import type { Installation } from './installation.ts';
import { commandLine, printError, EXIT, print, printWarnings, type ExitCode } from './output.ts';

/** The last lines of `run` and `wait`. */
export async function summarize({ home, ledger }: Installation, run: Run): Promise<ExitCode> {
  const { name, jobType } = run.settings;
  const folders = destinationsOf(run.settings).map(formatLocation).join(', ');
  const { state, cause } = currentResultOf(run);
  const isCancelled = run.abortReason === 'cancelled' || run.job.scheduleState.endReason === 'cancelled';
  if (state === 'failed' && (run.failure !== undefined || isCancelled)) {
    printError(`job ${name} failed: ${cause}`);
    if (!isCancelled)
      print(
        `Once the cause is fixed: ${commandLine(`retry ${name}`)}`,
        `To start over with other settings: ${commandLine(`clean ${name}`)}`,
      );
    return EXIT.failed;
  }
  const seconds = ((run.endedMs ?? run.startedMs) - run.startedMs) / 1000;
  print(
    `job ${name}${isRecurring(run.settings) ? `, run ${run.number}` : ''}: ${state}`,
    `  ${formatCount(run.files.total, 'file')}: ${filesText(run)}`,
    `  ${formatBytes(run.bytes.transferred)} ${jobType === 'audit' ? 'compared with' : 'to'} ${folders} in ${formatDuration(seconds)}`,
  );
  const [skips, verifications, next] = [skipsText(run), verificationsText(run), nextRunText(run)];
  if (skips !== '') print(`  Skipped: ${skips}`);
  if (verifications !== '') print(`  Verified: ${verifications}`);
  if (notKeptText(run) !== '') print(`  Not kept: ${notKeptText(run)}`);
  if (next !== undefined) print(`  The next run starts at ${next}, if the daemons are running`);
  printWarnings(...warningsOf(run));
  if (state === 'succeed') {
    const words = next === undefined ? `report ${name}${run.number > 1 ? ' --full' : ''}` : `finish ${name}`;
    print(`${next === undefined ? 'For a list of every file' : 'At the cut-over'}: ${commandLine(words)}`);
    return EXIT.done;
  }

  const task = await ledger.outcomes.tasksOf(run.id, 'failed').next();
  const first = task.done ? undefined : failuresOf(task.value)[0]?.outcome.reason;
  printError(first === undefined ? cause : `${cause}; the first: ${first}`);
  print(
    ...(isOutstanding(run) ? [`Each is named with its cause under ${home.failedTasksDirectory(name)}/`] : []),
    `By cause, with what to do: ${commandLine(`errors ${name}`)}`,
    `Once the cause is fixed: ${commandLine(`retry ${name}`)}`,
  );
  if (hasMacros(run.job.settings)) print(`To do without what failed: ${commandLine(`resume ${name} --accept`)}`);
  return EXIT.failed;
}
