import { existsSync } from 'node:fs';
import type { DryRunResult } from '../../app/isolated/dry-run.ts';
import type { DryRunRequest } from '../../app/isolated/inspect-destination.ts';
import { runIsolated } from '../../app/isolated/run-isolated.ts';
import type { Home } from '../../config/home.ts';
import { readHosts } from '../../config/hosts.ts';
import { formatMoment } from '../../config/schedule/moments.ts';
import { upcomingStarts } from '../../config/schedule/next-run.ts';
import { settingsForRun } from '../../config/schedule/run-settings.ts';
import { limitsOf, poolsOf } from '../../config/system-file.ts';
import { Ledger } from '../../ledger/ledger.ts';
import { mountPointsInUse } from '../../ledger/mounts-in-use.ts';
import { withKnownVolumes } from '../../ledger/pool-volumes.ts';
import { ledgerPath } from '../../ledger/sqlite/sqlite-engine.ts';
import { minimumSeconds } from '../../limits/minimum-time.ts';
import { FerryError, messageOf } from '../../model/ferry-error.ts';
import type { JobSettings } from '../../model/job.ts';
import { isRecurring, newScheduleState } from '../../model/schedule-state.ts';
import { formatBytes, formatCount, formatDuration, formatNumber } from '../../model/units.ts';
import { checkedHome } from '../installation.ts';
import { readJobFiles, type Overrides } from '../job-files.ts';
import { printError, EXIT, type ExitCode, print, printJson, printWarnings } from '../output.ts';

const SILENCE_MS = 120_000;
const SHOWN_STARTS = 5;

interface Findings extends DryRunResult {
  readonly fits: boolean;
  /** Null if the limits never let it end. */
  readonly leastSeconds: number | null;
  readonly nextRuns: readonly string[];
}

export async function check(path: string, options: Overrides & { json?: boolean }): Promise<ExitCode> {
  const home = await checkedHome();
  const { system } = home;
  const [job] = (await readJobFiles([path], options)) as [JobSettings];
  const nowMs = Date.now();
  const starts = upcomingStarts(job, newScheduleState(nowMs), SHOWN_STARTS);
  const [firstMs = nowMs] = starts;
  // A later run's macros may name a folder that is not there yet.
  const settings = settingsForRun(job, { plannedMs: nowMs, isFirst: true, isLast: false });
  const order = { settings, ...(await volumesKnownTo(home)) };
  const survey = await runIsolated(job.name, SILENCE_MS, (errand) => errand.call('dryRun', order)).catch(
    (error: unknown) => Promise.reject(new FerryError('refused', messageOf(error))),
  );
  const limits = { ...limitsOf(system.settings), workers: (await readHosts(home)).length };
  const seconds = minimumSeconds(limits, settings, survey.copied, firstMs);
  const findings: Findings = {
    ...survey,
    fits: job.jobType === 'audit' || survey.copied.bytes <= (survey.roomBytes ?? Infinity),
    leastSeconds: seconds === Infinity ? null : seconds,
    nextRuns:
      isRecurring(job) || job.startAt !== undefined ? starts.map((startMs) => formatMoment(startMs, job.timeZone)) : [],
  };
  if (options.json) printJson({ job: job.name, ...findings });
  else print(...textOf(settings, findings));
  printWarnings(...survey.warnings);

  const faults = [
    ...(findings.fits ? [] : ['the files do not fit; free some space, or add a destOverflowPrefix']),
    ...(survey.trouble.count === 0
      ? []
      : [`${formatCount(survey.trouble.count, 'path')} would fail, such as: ${survey.trouble.causes.join('; ')}`]),
  ];
  for (const fault of faults) printError(fault);
  return faults.length === 0 ? EXIT.done : EXIT.failed;
}

/** A home that has no ledger yet gets none, since `check` writes nothing. */
async function volumesKnownTo(home: Home): Promise<Omit<DryRunRequest, 'settings'>> {
  const pools = poolsOf(home.system.settings);
  if (home.ledgerLocation.url === undefined && !existsSync(ledgerPath(home.ledgerDirectory))) return { pools };
  const ledger = await Ledger.open(home.ledgerLocation);
  try {
    return {
      pools: await withKnownVolumes(ledger.keyValues, pools),
      mountPointsInUse: await mountPointsInUse(ledger.runs),
    };
  } finally {
    await ledger.close();
  }
}

function textOf({ name, jobType }: JobSettings, findings: Findings): string[] {
  const { copied, skipped, filtered, examples, roomBytes, fits, leastSeconds: seconds, nextRuns } = findings;
  const counts = (title: string, byCause: Readonly<Record<string, number>>): string[] => [
    `${title}: ${formatCount(
      Object.values(byCause).reduce((sum, count) => sum + count, 0),
      'file',
    )}`,
    ...Object.entries(byCause).map(([cause, count]) => `  ${formatNumber(count)} ${cause}`),
  ];
  return [
    `job ${name}: the file is valid, and both ends answer`,
    `Would ${jobType === 'audit' ? 'compare' : 'copy'}: ${formatCount(copied.files, 'file')}, ${formatBytes(copied.bytes)}`,
    ...examples.map(({ source, destination }) => `  ${source} -> ${destination}`),
    ...counts('Would skip', skipped),
    ...counts('Filtered out', filtered),
    ...(jobType === 'audit' || roomBytes === null
      ? []
      : [`Room: ${formatBytes(roomBytes)}, so it ${fits ? 'fits' : 'does not fit'}`]),
    `Least time: ${seconds === null ? 'the limits never let it end' : seconds === 0 ? 'no limit holds it back' : formatDuration(seconds)}`,
    ...(nextRuns.length === 0 ? [] : ['Next runs:', ...nextRuns.map((time) => `  ${time}`)]),
  ];
}
