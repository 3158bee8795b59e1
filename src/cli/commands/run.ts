import type { Home } from '../../config/home.ts';
import { Processes } from '../../ledger/sqlite/processes.ts';
import type { JobSettings } from '../../model/job.ts';
import { ROLES } from '../../model/member.ts';
import type { Run } from '../../model/run.ts';
import { ownIdentity } from '../../system/process-identity.ts';
import { startDaemons, stopDaemons } from '../daemons.ts';
import { awaitedNumber, follow } from '../follow.ts';
import { checkedHome, inHome, type Installation } from '../installation.ts';
import { interruption } from '../interruption.ts';
import { latestRunOf } from '../job-choice.ts';
import { readJobFiles, type Overrides } from '../job-files.ts';
import { liveAmong, liveDifferences, updated } from '../live-changes.ts';
import { commandLine, EXIT, print, printWarnings, type ExitCode } from '../output.ts';
import { Progress } from '../progress.ts';
import { summarize } from '../summary.ts';

export async function run(path: string, overrides: Overrides): Promise<ExitCode> {
  const home = await checkedHome();
  const [settings] = (await readJobFiles([path], overrides)) as [JobSettings];
  return runToTheEnd(home, settings, overrides);
}

export function runToTheEnd(home: Home, settings: JobSettings, overrides: Overrides): Promise<ExitCode> {
  return inHome(home, async (installation) => {
    const ended = await submitAndFollow(installation, settings, overrides);
    if (ended !== undefined) return summarize(installation, ended);
    print(
      `job ${settings.name} is not finished; the same command goes on with it, and so does ${commandLine('start')}`,
    );
    return EXIT.interrupted;
  });
}

async function submitAndFollow(
  installation: Installation,
  settings: JobSettings,
  overrides: Overrides,
): Promise<Run | undefined> {
  const { ledger, wakeup } = installation;
  const interrupted = interruption();
  const { jobId, isResumed } = await ledger.jobs.submitOrResume(settings, Date.now());
  const set = isResumed ? liveAmong(overrides) : [];
  if (set.length > 0) await ledger.jobControl.update(jobId, (latest) => updated(latest, { set }), Date.now());
  await ledger.jobControl.resume(jobId, Date.now());
  const { state, job } = await latestRunOf(ledger, jobId);
  const kept = isResumed ? liveDifferences(job.settings, settings) : [];
  if (kept.length > 0)
    printWarnings(`the job keeps its own ${kept.join(', ')}; --set changes a limit or a login, and clean starts over`);
  const isBetweenRuns =
    state !== 'running' && job.scheduleState.lastEndedMs !== undefined && job.scheduleState.triggers.length === 0;
  if (isBetweenRuns) await ledger.jobControl.trigger(jobId, { plannedMs: Date.now(), isLast: false }, Date.now());
  const number = await awaitedNumber(installation, await latestRunOf(ledger, jobId));
  wakeup.notify('master', 'tracker');
  print(
    isResumed
      ? `job ${settings.name} ${isBetweenRuns ? `makes run ${number} now` : 'goes on from where it stopped'}`
      : `submit job:${settings.name} success!`,
  );

  const identity = ownIdentity();
  const processes = Processes.open(installation.home.ledgerDirectory);
  processes.join({ ...identity, role: 'run', lifetime: 'permanent' });
  try {
    await startDaemons(installation, processes, ROLES, 'transient');
    return await follow(installation, job, number, { signal: interrupted, progress: new Progress() });
  } finally {
    await stopDaemons(processes, processes.leaveRun(identity));
    processes.close();
  }
}
