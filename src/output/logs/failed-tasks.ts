import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Home } from '../../config/home.ts';
import { outstandingFailuresOf } from '../../ledger/codecs/task-records.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { escapeLine } from '../../model/escape.ts';
import { logLine } from '../../model/log-line.ts';
import type { Outcome } from '../../model/outcome.ts';
import { bytesOf } from '../../model/relative-path.ts';

interface Failure {
  /** The path is escaped, so that it fits on one line. */
  readonly path: string;
  readonly outcome: Outcome;
}

/**
 * Writes `error.list` and `audit.log` for each task that has outstanding failures. It removes them when the task's
 * failures are no longer outstanding.
 */
export async function writeFailedTasks(home: Home, ledger: Ledger): Promise<void> {
  for (;;) {
    const task = await ledger.outcomes.nextWithStaleErrorList();
    if (task === undefined) return;
    const run = await ledger.runs.get(task.runId);
    if (run?.job.lifecycle === 'live') {
      const directory = join(home.failedTasksDirectory(run.settings.name), String(task.id));
      const outstanding = run.resolution === undefined ? outstandingFailuresOf(task) : [];
      const failures = outstanding.map(({ entry, outcome }) => ({
        path: escapeLine(bytesOf(entry.path)) || '.',
        outcome,
      }));
      if (failures.length === 0) await rm(directory, { recursive: true, force: true });
      else await writeFailures(directory, failures);
    }
    await ledger.outcomes.markErrorListWritten(task);
  }
}

async function writeFailures(directory: string, failures: readonly Failure[]): Promise<void> {
  const paths = failures.map(({ path }) => `${path}\n`);
  const causes = failures.map(
    ({ path, outcome }) => `${logLine(outcome.endMs, 'error', `${path}: ${outcome.reason}`)}\n`,
  );
  await mkdir(directory, { recursive: true });
  await writeFile(join(directory, 'error.list'), paths.join(''), { flush: true });
  await writeFile(join(directory, 'audit.log'), causes.join(''), { flush: true });
}
