import { FerryError, usageError } from '../../model/ferry-error.ts';
import type { Run } from '../../model/run.ts';
import { formatCount } from '../../model/units.ts';
import { noteMissingDaemons } from '../daemons.ts';
import { anyHome, inHome, type Installation } from '../installation.ts';
import { chosenRunOf } from '../job-choice.ts';
import { amended, overridesOf, type Overrides } from '../job-files.ts';
import { forEach, print, type ExitCode } from '../output.ts';

interface Options extends Overrides {
  readonly run?: string;
  readonly as?: string;
}

export async function retry(job: string | undefined, options: Options): Promise<ExitCode> {
  const { run: number, as: childName } = options;
  if (job === undefined && (number ?? childName) !== undefined) throw usageError('--run and --as need a job');
  if (childName === undefined && overridesOf(options).length > 0)
    throw usageError('--set needs --as; to change the job itself, use update');
  return inHome(await anyHome(), async (installation) => {
    const { ledger, wakeup } = installation;
    const runs =
      job === undefined
        ? (await ledger.runs.latest()).filter((run) => run.number > 0 && run.abortReason !== 'cancelled')
        : [await chosenRunOf(ledger, job, number)];
    if (runs.length === 0) print('there is no job to retry');
    const code = await forEach(runs, (run) =>
      childName === undefined
        ? reopen(installation, run, number !== undefined)
        : retryAs(installation, run, childName, options),
    );
    wakeup.notify('master', 'tracker');
    if ((await ledger.runs.unfinished()).length > 0) await noteMissingDaemons(ledger);
    return code;
  });
}

async function reopen({ ledger }: Installation, { id, job, settings }: Run, isAlone: boolean): Promise<void> {
  const failures = await (isAlone ? ledger.remedies.retryRun(id) : ledger.remedies.retryJob(job.id));
  if (failures === undefined) return print(`job ${settings.name} has nothing to retry`);
  print(
    `retry job:${settings.name} success!${failures > 0 ? ` ${formatCount(failures, 'failure')} will be tried again` : ''}`,
  );
}

async function retryAs({ ledger }: Installation, parent: Run, name: string, overrides: Overrides): Promise<void> {
  const { settings } = parent;
  if (parent.tasks.failed === 0)
    throw new FerryError('refused', `run ${parent.number} of the job ${settings.name} has no failed file`);
  const once = {
    isIncremental: false,
    schedule: undefined,
    startAt: undefined,
    parentName: settings.parentName ?? settings.name,
  };
  const child = amended(
    { ...settings, ...once },
    { ...overrides, set: [...(overrides.set ?? []), `jobName=${name}`] },
  ).settings;
  if (child.source.prefix !== settings.source.prefix)
    throw usageError("a child job retries its parent's files, so srcPrefix stays");
  if (child.isIncremental || child.schedule !== undefined || child.startAt !== undefined)
    throw usageError('a child job makes one run, at once');
  const failures = await ledger.jobs.submitChild(child, parent, Date.now());
  print(`submit job:${name} success! It tries ${formatCount(failures, 'failure')} of ${settings.name} again`);
}
