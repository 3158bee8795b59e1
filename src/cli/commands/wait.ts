import { usageError } from '../../model/ferry-error.ts';
import { awaitedNumber, follow } from '../follow.ts';
import { anyHome, inHome } from '../installation.ts';
import { latestRunOf } from '../job-choice.ts';
import { printError, EXIT, type ExitCode } from '../output.ts';
import { Progress } from '../progress.ts';
import { summarize } from '../summary.ts';

export async function wait(job: string, { timeout }: { timeout?: string }): Promise<ExitCode> {
  if (timeout !== undefined && !/^\d+(\.\d+)?$/.test(timeout))
    throw usageError(`--timeout takes seconds, not ${timeout}`);
  const deadlineMs = performance.now() + Number(timeout ?? Infinity) * 1000;
  return inHome(await anyHome(), async (installation) => {
    const current = await latestRunOf(installation.ledger, job);
    const ended = await follow(installation, current.job, await awaitedNumber(installation, current), {
      deadlineMs,
      progress: Progress.isLive ? new Progress() : undefined,
    });
    if (ended !== undefined) return summarize(installation, ended);
    printError(`job ${current.settings.name} has not ended within ${timeout} s`);
    return EXIT.timedOut;
  });
}
