// Compares the source and the destination of a job's only run with ferry's counters, file log and report. It shares no
// code with ferry, and knows the formats only from the manual.

import { decodePath, quote, type Version } from './file-tree.ts';
import type { FileHistory } from './source-tree.ts';

interface Counts {
  readonly state: string;
  readonly files: Readonly<Record<'total' | 'transferred' | 'skipped' | 'failed', number>>;
  readonly bytes: { readonly transferred: number };
}

/** The state of both stores, and what ferry reports, after `wait` has returned. */
export interface CountSnapshot {
  readonly source: Map<string, FileHistory>;
  readonly destination: Map<string, Version>;
  /** The unfinished multipart uploads, the staging directories, and the files that remain in ferry's `TMPDIR`. */
  readonly leftovers: string[];
  exitCode: number;
  stat: Counts & { readonly cause: string | null };
  summary: Counts;
  /** The lines of the report's `total_list`, without the header lines. */
  reportLines: string[];
  logLines: string[];
}

/** Returns one message for each disagreement between the stores and ferry's reports. */
export function checkCounts(snapshot: CountSnapshot): string[] {
  const rows = snapshot.reportLines.map(parseReportRow);
  return [...checkFiles(snapshot, rows), ...checkTotals(snapshot, rows), ...checkLog(snapshot, rows)];
}

interface ReportRow {
  readonly path: string;
  readonly size: number;
  readonly status: string;
  readonly reason: string;
}

function parseReportRow(line: string): ReportRow {
  // A plain split is enough, because no column before the reason can contain a comma.
  const columns = line.split(',');
  return {
    path: decodePath(columns[0]),
    size: Number(columns[2]),
    status: columns[14] ?? '',
    reason: columns[15] ?? '',
  };
}

function* checkFiles(snapshot: CountSnapshot, rows: readonly ReportRow[]): Generator<string> {
  const { source, destination, stat } = snapshot;
  const rowsByPath = new Map(rows.map((row) => [row.path, row]));
  const isIntact = (path: string): boolean =>
    source.get(path)?.versions.some(({ hash }) => hash === destination.get(path)?.hash) === true;
  if (rowsByPath.size < rows.length) yield 'the report has a file twice';
  for (const { path, size, status, reason } of rows) {
    if (status === 'transferred' && !(isIntact(path) && destination.get(path)?.size === size))
      yield `${quote(path)} counts as transferred, and its copy is wrong or missing`;
    const { isDeleted = false, versions = [] } = source.get(path) ?? {};
    const isExpected = reason === 'vanished' ? isDeleted : reason === 'exists-different' && versions.length > 1;
    if (status === 'skipped' && !isExpected) yield `${quote(path)} was skipped as ${reason}`;
  }
  for (const path of destination.keys()) if (!isIntact(path)) yield `${quote(path)} is a leftover, or not whole`;
  for (const leftover of snapshot.leftovers) yield `${leftover} was left behind`;

  // A source file may be missing from the report only if the run reports that it could not start, or that it could not
  // list a directory above the file.
  const isUnlisted = (path: string): boolean =>
    rows.some((row) => row.status === 'failed' && (row.path === '' || path.startsWith(`${row.path}/`)));
  if (stat.state === 'failed' && stat.files.total === 0) return;
  for (const [path, { isDeleted }] of source)
    if (!rowsByPath.has(path) && !isDeleted && !isUnlisted(path)) yield `${quote(path)} is missing from the counts`;
}

function* checkTotals({ stat, summary, exitCode }: CountSnapshot, rows: readonly ReportRow[]): Generator<string> {
  const rowsWith = (status: string): ReportRow[] => rows.filter((row) => row.status === status);
  const counted = [
    rows.length,
    ...['transferred', 'skipped', 'failed'].map((status) => rowsWith(status).length),
    rowsWith('transferred').reduce((sum, { size }) => sum + size, 0),
  ].join();
  for (const [name, { files, bytes, state }] of Object.entries({ stat, summary })) {
    const claimed = [files.total, files.transferred, files.skipped, files.failed, bytes.transferred].join();
    if (claimed !== counted) yield `${name} counts ${claimed}, and the report's rows ${counted}`;
    if (state !== ['succeed', 'failed'][exitCode]) yield `${name} says ${state}, and wait exited with ${exitCode}`;
  }
  if (exitCode === 0 && rowsWith('failed').length > 0) yield 'it succeeded with failed files';
  if (exitCode !== 0 && !stat.cause) yield 'it failed without a cause';
}

function* checkLog({ logLines, source }: CountSnapshot, rows: readonly ReportRow[]): Generator<string> {
  const statusesByPath = new Map<string, string[]>();
  for (const columns of logLines.map((line) => line.split(','))) {
    if (columns.length !== 16) yield `a log line has ${columns.length} columns`;
    const path = decodePath(columns[3]);
    statusesByPath.set(path, [...(statusesByPath.get(path) ?? []), `${columns[11]} `]);
  }
  // Each retry of a file adds a line to the file log, and so does each new version of it. A skip adds no line.
  const LAST_LINES: Record<string, RegExp> = { transferred: /succeed $/, failed: /failed $/, skipped: /$/ };
  for (const { path, status } of rows) {
    const logged = statusesByPath.get(path)?.join('') ?? '';
    const maxCopies = (source.get(path)?.versions.length ?? 0) - (status === 'transferred' ? 0 : 1);
    if (!LAST_LINES[status]?.test(logged) || logged.split('succeed').length - 1 > Math.max(0, maxCopies))
      yield `${quote(path)} is ${status}, and was logged as: ${logged}`;
    statusesByPath.delete(path);
  }
  // A path may be logged as failed and have no row: a failed directory leaves the report once a retry has listed it.
  for (const [path, logged] of statusesByPath)
    if (logged.includes('succeed ')) yield `${quote(path)} is in the log and not in the report`;
}
