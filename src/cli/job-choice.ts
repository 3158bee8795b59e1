// From what the operator typed to jobs and runs.

import type { Ledger } from '../ledger/ledger.ts';
import { FerryError, usageError } from '../model/ferry-error.ts';
import type { Run } from '../model/run.ts';
import { anyHome, inHome, type Installation } from './installation.ts';
import { commandLine, forEach, print, type ExitCode } from './output.ts';

export interface Many {
  readonly all?: boolean;
}

export async function latestRunOf(ledger: Ledger, nameOrId: string): Promise<Run> {
  const [run] = await ledger.runs.latest(nameOrId);
  if (run === undefined) throw usageError(`there is no job ${nameOrId}; ${commandLine('stat')} lists the jobs`);
  return run;
}

/** The run that `--run` names, or else the current one. */
export async function chosenRunOf(ledger: Ledger, nameOrId: string, number: string | undefined): Promise<Run> {
  const latest = await latestRunOf(ledger, nameOrId);
  const { name } = latest.settings;
  if (number === undefined && latest.number === 0)
    throw new FerryError('refused', `the job ${name} has made no run yet`);
  const run =
    number === undefined
      ? latest
      : await ledger.runs.numbered(latest.job.id, /^\d+$/.test(number) ? Number(number) : 0);
  if (run === undefined)
    throw usageError(`the job ${name} has no run ${number}; ${commandLine(`history ${name}`)} lists them`);
  return run;
}

/** Acts on each job that is named, or with `--all` on each that `isMeant`. It reports each refusal, and goes on. */
export async function forJobs(
  verb: string,
  names: readonly string[],
  { all = false }: Many,
  act: (installation: Installation, latest: Run) => Promise<void>,
  isMeant: (latest: Run) => boolean = () => true,
): Promise<ExitCode> {
  if (all === names.length > 0) throw usageError(`name the jobs to ${verb}, or give --all`);
  return inHome(await anyHome(), async (installation) => {
    const { ledger } = installation;
    const chosen = all ? (await ledger.runs.latest()).filter(isMeant).map((run) => run.job.id) : names;
    if (chosen.length === 0) print(`there is no job to ${verb}`);
    return forEach(chosen, async (name) => act(installation, await latestRunOf(ledger, name)));
  });
}
