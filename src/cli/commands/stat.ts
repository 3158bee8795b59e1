import { setTimeout as sleep } from 'node:timers/promises';
import { warnOfMissingDaemons } from '../../app/status/daemon-status.ts';
import { openStatus } from '../../app/status/stat.ts';
import { jobStateOf } from '../../model/run.ts';
import { statusJson, type Status } from '../../output/status/status-json.ts';
import { interruption } from '../interruption.ts';
import { withConsoleLedger } from '../invocation.ts';
import { EXIT, print, printJson, printWarnings, type ExitCode } from '../output.ts';
import { openProgress } from '../progress/progress.ts';
import { NO_JOBS, statusText } from '../status-text.ts';

const WATCH_INTERVAL_MS = 1000;

interface Options {
  readonly json?: boolean;
  readonly watch?: boolean;
}

export function stat(jobs: readonly string[], { json = false, watch = false }: Options): Promise<ExitCode> {
  return withConsoleLedger(async (context) => {
    const readStatus = await openStatus(context, { jobs, includesPools: json || !watch });
    if (watch) {
      await warnOfMissingDaemons(context);
      await watchStatus(readStatus, { isJson: json, endsWithJob: jobs.length > 0 });
    } else if (json) {
      printJson(statusJson(await readStatus()));
    } else {
      const status = await readStatus();
      print(...statusText(status));
      printWarnings(...status.warnings);
    }
    return EXIT.done;
  });
}

/** Goes on until Ctrl-C, until standard output is closed, or until the jobs that were named have ended. */
async function watchStatus(
  readStatus: () => Promise<Status>,
  { isJson, endsWithJob }: { isJson: boolean; endsWithJob: boolean },
): Promise<void> {
  const signal = interruption();
  const progress = isJson ? undefined : await openProgress('immediate');
  let isOutputClosed = false;
  process.stdout.on('error', () => {
    isOutputClosed = true;
  });
  let status = await readStatus();
  if (status.jobs.length === 0 && !isJson) print(NO_JOBS);
  try {
    while (!isOutputClosed && !signal.aborted) {
      if (isJson) console.log(JSON.stringify(statusJson(status)));
      if (endsWithJob && status.jobs.every(({ run }) => jobStateOf(run) !== 'running')) break;
      progress?.show(status.jobs);
      await sleep(WATCH_INTERVAL_MS, undefined, { signal }).catch(() => {});
      status = await readStatus();
    }
  } finally {
    progress?.clear();
  }
  if (!isJson && status.jobs.length > 0) print(...statusText(status));
}
