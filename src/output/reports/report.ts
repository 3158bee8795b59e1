import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Home } from '../../config/home.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { codeOf } from '../../model/ferry-error.ts';
import { isAudit } from '../../model/job.ts';
import type { Run } from '../../model/run.ts';
import { syncDirectory } from '../../system/sync-directory.ts';
import { findingLines } from './finding-rows.ts';
import type { ListPart } from './json-types.ts';
import { ListWriter } from './list-writer.ts';
import { LIST_KINDS, SIGN_OFF, SUMMARY, type ListKind } from './names.ts';
import { latestLines, linesOfRun } from './rows.ts';
import { summaryOf, Totals } from './summary.ts';

export interface Report {
  readonly folder: string;
  /** The paths are relative to the folder. The summary is the last. */
  readonly files: readonly string[];
}

export interface ReportRequest {
  readonly run: Run;
  /** A full report covers all runs of the job. `run` is then the current run. */
  readonly isFull: boolean;
  readonly uid: string;
}

/** Any other list is written only if it has rows. */
const STANDING_LISTS: readonly ListKind[] = ['total_list', 'failed_list', 'skipped_list'];

/** Writes a report into a temporary folder and then renames that, so a folder with a summary is always complete. */
export async function writeReport(home: Home, ledger: Ledger, { run, isFull, uid }: ReportRequest): Promise<Report> {
  const { job, settings, number } = run;
  const runs = await ledger.runs.ofJob(job.id);
  const allRuns = isFull ? runs : undefined;
  const isCurrent = (await ledger.runs.latest(job.id))[0]?.id === run.id;
  const label = isFull ? 'full' : String(number);
  const folder = join(home.reportsDirectory(settings.name), label);
  const temporary = join(dirname(folder), `.${label}.${process.pid}`);
  await moveOldJobReports(dirname(folder), job.id);
  await mkdir(dirname(folder), { recursive: true });
  for (const path of [temporary, `${temporary}.old`]) await rm(path, { recursive: true, force: true });

  const standing = isAudit(settings) ? [...STANDING_LISTS, 'extra_list'] : STANDING_LISTS;
  const writers = LIST_KINDS.map((kind) => ({
    kind,
    writer: new ListWriter(temporary, kind, `${uid}@${job.id}@${label}`),
  }));
  const totals = new Totals();
  const lists: ListPart[] = [];
  try {
    const outcomeLines = allRuns === undefined ? linesOfRun(ledger, run) : latestLines(ledger, allRuns);
    for (const chunks of [outcomeLines, findingLines(ledger, run)]) {
      for await (const lines of chunks) {
        for (const line of lines) totals.add(line);
        for (const { kind, writer } of writers)
          await writer.add(lines.filter((line) => line.lists.includes(kind)).map(({ row }) => row));
      }
    }
    const written = writers.filter(({ kind, writer }) => standing.includes(kind) || !writer.isEmpty);
    for (const { writer } of written) lists.push(...(await writer.close()));
    const summary = summaryOf({ run, isCurrent, allRuns }, totals, lists);
    const summaryText = `${JSON.stringify(summary, undefined, 2)}\n`;
    const { signOffPage } = await import('../html/sign-off-page.tsx');
    const earlierRuns = isFull ? [] : runs.filter((other) => other.number < number);
    const facts = {
      earlierRuns,
      summary,
      summarySha256: hash('sha256', summaryText),
      run,
      isCurrent,
      leftOut: totals.leftOut,
    };
    await writeFile(join(temporary, SIGN_OFF), signOffPage(facts), { flush: true });
    await writeFile(join(temporary, SUMMARY), summaryText, { flush: true });
    for (const kind of [...written.map((list) => list.kind), '.']) await syncDirectory(join(temporary, kind));
    await replaceFolder(temporary, folder);
    await syncDirectory(dirname(folder));
  } catch (error) {
    for (const { writer } of writers) await writer.abandon();
    await rm(temporary, { recursive: true, force: true });
    throw error;
  }
  return { folder, files: [...lists.map(({ file }) => file), SIGN_OFF, SUMMARY] };
}

/** Another process may be writing the same report, so the old folder is renamed before it is removed. */
async function replaceFolder(temporary: string, folder: string): Promise<void> {
  const old = `${temporary}.old`;
  let isRenamed = false;
  while (!isRenamed) {
    await rename(folder, old).catch(ignoreNotFound);
    try {
      await rename(temporary, folder);
      isRenamed = true;
    } catch (error) {
      if (codeOf(error) !== 'ENOTEMPTY' && codeOf(error) !== 'EEXIST') throw error;
    }
    await rm(old, { recursive: true, force: true });
  }
}

function ignoreNotFound(error: unknown): undefined {
  if (codeOf(error) !== 'ENOENT') throw error;
  return undefined;
}

/** If the folder holds the reports of a cleaned job that had the same name, it is renamed to `JOB@ID`. */
async function moveOldJobReports(jobFolder: string, jobId: string): Promise<void> {
  const labels = existsSync(jobFolder) ? await readdir(jobFolder) : [];
  const summary = labels
    .filter((label) => !label.startsWith('.'))
    .map((label) => join(jobFolder, label, SUMMARY))
    .find(existsSync);
  if (summary === undefined) return;
  const text = (await readFile(summary, 'utf8').catch(ignoreNotFound)) ?? '';
  const ownerId = /"jobId": "(\w+)"/.exec(text)?.[1];
  if (ownerId !== undefined && ownerId !== jobId) {
    await rename(jobFolder, `${jobFolder}@${ownerId}`).catch(ignoreNotFound);
  }
}
