import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Home } from '../../config/home.ts';
import { outstandingFailuresOf } from '../../ledger/codecs/task-records.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { escapeLine } from '../../model/escape.ts';
import { logLine } from '../../model/log-line.ts';
import { bytesOf } from '../../model/relative-path.ts';

/** Gives each task that has failed its `error.list` and `audit.log`, and takes them away once its failures are not outstanding. */
export async function writeFailedTasks(home: Home, ledger: Ledger): Promise<void> {
  for (
    let task = await ledger.outcomes.nextWithStaleErrorList();
    task !== undefined;
    task = await ledger.outcomes.nextWithStaleErrorList()
  ) {
    const run = await ledger.runs.get(task.runId);
    if (run?.job.lifecycle === 'live') {
      const directory = join(home.failedTasksDirectory(run.settings.name), String(task.id));
      const failures = (run.resolution === undefined ? outstandingFailuresOf(task) : []).map(({ entry, outcome }) => ({
        path: escapeLine(bytesOf(entry.path)) || '.',
        outcome,
      }));
      if (failures.length === 0) {
        await rm(directory, { recursive: true, force: true });
      } else {
        const causes = failures.map(
          ({ path, outcome }) => `${logLine(outcome.endMs, 'error', `${path}: ${outcome.reason}`)}\n`,
        );
        await mkdir(directory, { recursive: true });
        await writeFile(join(directory, 'error.list'), failures.map(({ path }) => `${path}\n`).join(''), {
          flush: true,
        });
        await writeFile(join(directory, 'audit.log'), causes.join(''), { flush: true });
      }
    }
    await ledger.outcomes.markErrorListWritten(task);
  }
}
