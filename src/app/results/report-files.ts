// Reads reports that have been written already.

import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Home } from '../../config/home.ts';
import type { Run } from '../../model/run.ts';
import { SIGN_OFF, SUMMARY } from '../../output/reports/names.ts';

/** The fields of `summary.json` that say which job the report is of, and which files it has. */
interface ReportIndex {
  readonly jobId?: string;
  readonly lists?: readonly { readonly file: string }[];
}

export async function readReportSummary(folder: string): Promise<object> {
  return JSON.parse(await readFile(join(folder, SUMMARY), 'utf8')) as object;
}

/**
 * Returns the path of one file of a job's report, where `report` is a run's number or `full`. Returns undefined unless
 * the report's summary names that file, so a caller cannot reach any other path. A report of an earlier job that had
 * the same name does not count.
 */
export async function findReportFile(
  home: Home,
  latest: Run,
  report: string,
  file: string,
): Promise<string | undefined> {
  const folder = join(home.reportsDirectory(latest.settings.name), report);
  const summary = await readFile(join(folder, SUMMARY), 'utf8').catch(() => '{}');
  const { jobId, lists = [] } = JSON.parse(summary) as ReportIndex;
  const isInReport = file === SUMMARY || file === SIGN_OFF || lists.some((list) => list.file === file);
  return jobId === latest.job.id && isInReport ? join(folder, file) : undefined;
}
