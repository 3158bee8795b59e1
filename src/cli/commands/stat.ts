import { setTimeout as sleep } from 'node:timers/promises';
import { poolStatuses } from '../../app/status/pools.ts';
import { readStatus, type Status } from '../../app/status/status.ts';
import { jobStateOf } from '../../model/run.ts';
import { statusJson } from '../../output/status/status-json.ts';
import { noteMissingDaemons } from '../daemons.ts';
import { anyHome, anyHosts, inHome } from '../installation.ts';
import { interruption } from '../interruption.ts';
import { latestRunOf } from '../job-choice.ts';
import { EXIT, print, printJson, printWarnings, type ExitCode } from '../output.ts';
import { Progress } from '../progress.ts';
import { NO_JOBS, statusText } from '../status-text.ts';

const WATCH_MS = 1000;

interface Options {
  readonly json?: boolean;
  readonly watch?: boolean;
}

export async function stat(job: string | undefined, { json = false, watch = false }: Options): Promise<ExitCode> {
  return inHome(await anyHome(), async ({ home, ledger }) => {
    const [system, hosts] = [home.system.settings, await anyHosts(home)];
    const read = async (): Promise<Status> => {
      const only = job === undefined ? undefined : await latestRunOf(ledger, job);
      const pools = watch && !json ? [] : await poolStatuses(ledger, system);
      return readStatus(ledger, { home, system, hosts, pools }, only);
    };
    if (watch) {
      await noteMissingDaemons(ledger);
      await keepWatching(read, job !== undefined, json);
      return EXIT.done;
    }
    const status = await read();
    if (json) printJson(statusJson(status));
    else print(...statusText(status));
    if (!json) printWarnings(...status.warnings);
    return EXIT.done;
  });
}

/** Until Ctrl-C, a reader that has seen enough, or the end of the one job that was named. */
async function keepWatching(read: () => Promise<Status>, isOfOneJob: boolean, isJson: boolean): Promise<void> {
  const [progress, signal] = [new Progress(true), interruption()];
  let status = await read();
  if (status.jobs.length === 0 && !isJson) print(NO_JOBS);
  try {
    for (let isRead = true; isRead && !signal.aborted; status = await read()) {
      if (isJson) console.log(JSON.stringify(statusJson(status)));
      if (isOfOneJob && status.jobs.every(({ run }) => jobStateOf(run) !== 'running')) break;
      if (!isJson) progress.show(status.jobs);
      const onError = (): void => void (isRead = false);
      process.stdout.on('error', onError);
      await sleep(WATCH_MS, undefined, { signal }).catch(() => {});
      process.stdout.off('error', onError);
    }
  } finally {
    progress.clear();
  }
  if (!isJson && status.jobs.length > 0) print(...statusText(status));
}
