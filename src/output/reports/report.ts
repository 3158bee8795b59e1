import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Home } from '../../config/home.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { codeOf } from '../../model/ferry-error.ts';
import { isAudit } from '../../model/job.ts';
import type { Run } from '../../model/run.ts';
import { syncDirectory } from '../../system/sync-directory.ts';
import { ListWriter, type ListPart } from './list-writer.ts';
import { LIST_KINDS, SUMMARY, type ListKind } from './names.ts';
import { latestLines, linesOfRun, type Line } from './rows.ts';
import { summaryOf, Totals } from './summary.ts';

export interface Report {
  readonly folder: string;
  /** Below the folder; the summary comes last. */
  readonly files: readonly string[];
}

export interface ReportRequest {
  readonly run: Run;
  /** It covers all runs of the job, of which `run` is the current one. */
  readonly isFull: boolean;
  readonly uid: string;
}

const BELONGS: Readonly<Record<ListKind, (line: Line) => boolean>> = {
  total_list: ({ isExtra }) => !isExtra,
  failed_list: ({ isExtra, outcome }) => !isExtra && outcome.status === 'failed',
  skipped_list: ({ isExtra, outcome }) => !isExtra && outcome.status === 'skipped',
  extra_list: ({ isExtra }) => isExtra,
};

/** Writes a report beside its place and then moves it there, so that a folder with a summary is always whole. */
export async function writeReport(home: Home, ledger: Ledger, { run, isFull, uid }: ReportRequest): Promise<Report> {
  const { job, settings, number } = run;
  const allRuns = isFull ? await ledger.runs.ofJob(job.id) : undefined;
  const isCurrent = (await ledger.runs.latest(job.id))[0]?.id === run.id;
  const label = isFull ? 'full' : String(number);
  const folder = join(home.reportsDirectory(settings.name), label);
  const unfinished = join(dirname(folder), `.${label}.${process.pid}`);
  await setAsideOthers(dirname(folder), job.id);
  await mkdir(dirname(folder), { recursive: true });
  for (const path of [unfinished, `${unfinished}.old`]) await rm(path, { recursive: true, force: true });

  const kinds = LIST_KINDS.filter((kind) => kind !== 'extra_list' || isAudit(settings));
  const writers = kinds.map((kind) => ({
    kind,
    writer: new ListWriter(unfinished, kind, `${uid}@${job.id}@${label}`),
  }));
  const totals = new Totals();
  const lists: ListPart[] = [];
  try {
    for await (const lines of allRuns === undefined ? linesOfRun(ledger, run) : latestLines(ledger, allRuns)) {
      for (const { outcome, isExtra } of lines) {
        if (isExtra) totals.files.extra += 1;
        else totals.add(outcome);
      }
      for (const { kind, writer } of writers) await writer.add(lines.filter(BELONGS[kind]).map(({ row }) => row));
    }
    for (const { writer } of writers) lists.push(...(await writer.close()));
    await writeFile(
      join(unfinished, SUMMARY),
      `${JSON.stringify(summaryOf({ run, isCurrent, allRuns }, totals, lists), undefined, 2)}\n`,
      { flush: true },
    );
    for (const kind of [...kinds, '.']) await syncDirectory(join(unfinished, kind));
    await replaceFolder(unfinished, folder);
    await syncDirectory(dirname(folder));
  } catch (error) {
    for (const { writer } of writers) await writer.abandon();
    await rm(unfinished, { recursive: true, force: true });
    throw error;
  }
  return { folder, files: [...lists.map(({ file }) => file), SUMMARY] };
}

/** Other processes may be doing the same, so the old folder is renamed away whole before it is removed. */
async function replaceFolder(fresh: string, folder: string): Promise<void> {
  const old = `${fresh}.old`;
  for (let isPlaced = false; !isPlaced;) {
    await rename(folder, old).catch(unlessMissing);
    try {
      await rename(fresh, folder);
      isPlaced = true;
    } catch (error) {
      if (codeOf(error) !== 'ENOTEMPTY' && codeOf(error) !== 'EEXIST') throw error;
    }
    await rm(old, { recursive: true, force: true });
  }
}

function unlessMissing(error: unknown): undefined {
  if (codeOf(error) !== 'ENOENT') throw error;
  return undefined;
}

/** The reports of a cleaned job of the same name move to `JOB@ID`. */
async function setAsideOthers(jobFolder: string, jobId: string): Promise<void> {
  const labels = existsSync(jobFolder) ? await readdir(jobFolder) : [];
  const summary = labels
    .filter((label) => !label.startsWith('.'))
    .map((label) => join(jobFolder, label, SUMMARY))
    .find(existsSync);
  const owner = summary && /"jobId": "(\w+)"/.exec((await readFile(summary, 'utf8').catch(unlessMissing)) ?? '')?.[1];
  if (owner !== undefined && owner !== jobId) await rename(jobFolder, `${jobFolder}@${owner}`).catch(unlessMissing);
}
