import { placesOf } from '../model/job.ts';
import { formatLocation } from '../model/location.ts';
import { LOSSY_SKIP_REASONS } from '../model/outcome.ts';
import { isRecurring } from '../model/plan.ts';
import { failureOf, jobStateOf, type Run } from '../model/run.ts';
import { failuresOf } from '../model/task.ts';
import { formatBytes, formatCount, formatDuration } from '../model/units.ts';
import { filesText, nextRunText, skipsText } from './figures.ts';
import type { Installation } from './installation.ts';
import { commandLine, complain, EXIT, say, warn, type ExitCode } from './output.ts';

/** What an operator should know before trusting the run's state. */
export function warningsOf(run: Run): string[] {
  const lacking = skipsText(run, LOSSY_SKIP_REASONS);
  const isLeftForGood = run.settings.filters.minAge > 0 && run.files.filtered > 0 && jobStateOf(run) !== 'running';
  return [
    ...run.warnings,
    ...(lacking === '' ? [] : [`the destination lacks entries that were skipped: ${lacking}`]),
    ...(isLeftForGood ? ['no later run is planned for the files that minAge may have left out; finish makes one'] : []),
  ];
}

/** The last lines of `run` and `wait`. */
export async function summarize({ home, ledger }: Installation, run: Run): Promise<ExitCode> {
  const { name, jobType } = run.settings;
  const folders = placesOf(run.settings).map(formatLocation).join(', ');
  if (run.failure !== undefined) {
    complain(`job ${name} failed: ${run.failure}`);
    return EXIT.failed;
  }
  const seconds = ((run.endedMs ?? run.startedMs) - run.startedMs) / 1000;
  say(
    `job ${name}${isRecurring(run.settings) ? `, run ${run.number}` : ''}: ${run.state}`,
    `  ${formatCount(run.files.total, 'file')}: ${filesText(run)}`,
    `  ${formatBytes(run.bytes.transferred)} ${jobType === 'audit' ? 'compared with' : 'to'} ${folders} in ${formatDuration(seconds)}`,
  );
  const next = nextRunText(run);
  if (next !== undefined) say(`  The next run starts at ${next}, if the daemons are running`);
  warn(...warningsOf(run));
  if (run.state === 'succeed') return EXIT.done;

  const task = await ledger.outcomes.tasksOf(run.id, 'failed').next();
  const first = task.done ? undefined : failuresOf(task.value)[0]?.outcome.reason;
  complain(first === undefined ? failureOf(run) : `${failureOf(run)}; the first: ${first}`);
  say(
    `Each is named with its cause under ${home.failedTasksDirectory(name)}/`,
    `By cause, with what to do: ${commandLine(`errors ${name}`)}`,
    `Once the cause is fixed: ${commandLine(`retry ${name}`)}`,
  );
  return EXIT.failed;
}
