import { LOSSY_SKIP_REASONS } from '../model/outcome.ts';
import { causeOf, type Run } from '../model/run.ts';
import { failuresOf } from '../model/task.ts';
import { formatBytes, formatCount, formatDuration } from '../model/units.ts';
import { filesText, skipsText } from './figures.ts';
import type { Installation } from './installation.ts';
import { commandLine, complain, EXIT, say, warn, type ExitCode } from './output.ts';

/** What an operator should know before trusting the run's state. */
export function warningsOf(run: Run): string[] {
  const lacking = skipsText(run, LOSSY_SKIP_REASONS);
  return [...run.warnings, ...(lacking === '' ? [] : [`the destination lacks entries that were skipped: ${lacking}`])];
}

/** The last lines of `run` and `wait`. */
export async function summarize({ home, ledger }: Installation, run: Run): Promise<ExitCode> {
  const { name } = run.settings;
  if (run.failure !== undefined) {
    complain(`job ${name} failed: ${run.failure}`);
    return EXIT.failed;
  }
  const seconds = ((run.endedMs ?? run.startedMs) - run.startedMs) / 1000;
  say(
    `job ${name}: ${run.state}`,
    `  ${formatCount(run.files.total, 'file')}: ${filesText(run)}`,
    `  ${formatBytes(run.bytes.transferred)} to ${run.settings.destination.prefix} in ${formatDuration(seconds)}`,
  );
  warn(...warningsOf(run));
  if (run.state === 'succeed') return EXIT.done;

  const task = await ledger.outcomes.firstFailedTask(run.id);
  const first = task && failuresOf(task)[0]?.outcome.reason;
  complain(first === undefined ? causeOf(run) : `${causeOf(run)}; the first: ${first}`);
  say(
    `Each is named with its cause under ${home.failedTasksDirectory(name)}/`,
    `Once the cause is fixed: ${commandLine(`retry ${name}`)}`,
  );
  return EXIT.failed;
}
