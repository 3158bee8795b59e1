import { usageError } from '../../model/ferry-error.ts';
import { jobStateOf, type Run } from '../../model/run.ts';
import type { Installation } from '../installation.ts';
import { forJobs, type Many } from '../job-choice.ts';
import { overridesOf, type Overrides } from '../job-files.ts';
import { updated } from '../live-changes.ts';
import { print, type ExitCode } from '../output.ts';

export function update(jobs: readonly string[], options: Many & Overrides): Promise<ExitCode> {
  if (overridesOf(options).length === 0) throw usageError('say what to change with --set KEY=VALUE');
  const updateOne = async ({ ledger, wakeup }: Installation, { job }: Run): Promise<void> => {
    await ledger.jobControl.update(job.id, (latest) => updated(latest, options), Date.now());
    wakeup.notify('master', 'worker', 'tracker');
    print(`update job:${job.settings.name} success!`);
  };
  return forJobs('update', jobs, options, updateOne, (run) => jobStateOf(run) === 'running');
}
