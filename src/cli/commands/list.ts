import { warnOfMissingDaemons } from '../../app/status/daemon-status.ts';
import { openStatus } from '../../app/status/stat.ts';
import { formatLocalTime } from '../../model/time.ts';
import { formatNumber, formatRate } from '../../model/units.ts';
import type { JobJson } from '../../output/status/json-types.ts';
import { percentDone, phaseText } from '../../output/status/shared-text.ts';
import { jobJson } from '../../output/status/status-json.ts';
import { withConsoleLedger } from '../invocation.ts';
import { EXIT, print, printJson, printTable, type ExitCode } from '../output.ts';
import { NO_JOBS } from '../status-text.ts';

const HEADER = ['Name', 'Phase', 'Verdict', 'Progress', 'Rate', 'Next run'];

export function list(namedJobs: readonly string[], options: { json?: boolean }): Promise<ExitCode> {
  return withConsoleLedger(async (context) => {
    const readStatus = await openStatus(context, { jobs: namedJobs, includesPools: false });
    const jobs = (await readStatus()).jobs.map(jobJson);
    if (options.json) printJson({ jobs });
    else if (jobs.length === 0) print(NO_JOBS);
    else printTable([HEADER, ...jobs.map(rowOf)]);
    if (jobs.some(({ state }) => state === 'running')) await warnOfMissingDaemons(context);
    return EXIT.done;
  });
}

function rowOf(job: JobJson): string[] {
  const { files, nextRunAt } = job;
  return [
    job.name,
    phaseText(job),
    job.verdict,
    job.run === 0
      ? '-'
      : `${percentDone(job)}%, ${formatNumber(files.transferred + files.skipped)} of ${formatNumber(files.total)}`,
    job.phase === 'migrating' ? formatRate(job.bytesPerSecond) : '-',
    nextRunAt === null || job.held ? '-' : formatLocalTime(Date.parse(nextRunAt)),
  ];
}
