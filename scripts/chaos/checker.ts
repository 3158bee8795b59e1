// Compares both ends with ferry's counters, file log and report. It shares no code with ferry, and knows the formats
// only from the manual. Paths have one character for each byte.

import { createHash } from 'node:crypto';

/** What a file held at some time. */
export interface Version {
  readonly size: number;
  readonly hash: string;
}

export interface Original {
  /** Oldest first. */
  readonly versions: Version[];
  isDeleted: boolean;
}

interface Counts {
  readonly state: string;
  readonly files: Readonly<Record<'total' | 'transferred' | 'skipped' | 'failed', number>>;
  readonly bytes: { readonly transferred: number };
}

/** All that is known once `wait` has returned. */
export interface Evidence {
  readonly source: Map<string, Original>;
  readonly destination: Map<string, Version>;
  /** Empty directories of the source that the destination lacks. */
  readonly missingDirectories: string[];
  /** Unfinished uploads, and files in the folder for temporary ones. */
  readonly leftovers: string[];
  exitCode: number;
  stat: Counts & { readonly cause: string | null };
  summary: Counts;
  /** Without the header. */
  reportLines: string[];
  logLines: string[];
}

/** Both ends of a trial lie in a folder of this name. */
export const TOP = 'data/';

export function versionOf(content: Uint8Array): Version {
  return { size: content.length, hash: createHash('sha256').update(content).digest('hex') };
}

/** Empty if all agrees. */
export function complaintsAbout(evidence: Evidence): string[] {
  const rows = evidence.reportLines.map(rowOf);
  return [...aboutFiles(evidence, rows), ...aboutCounts(evidence, rows), ...aboutLog(evidence, rows)];
}

interface Row {
  readonly path: string;
  readonly size: number;
  readonly status: string;
  readonly reason: string;
}

function rowOf(line: string): Row {
  // No column before the reason can hold a comma.
  const columns = line.split(',');
  return { path: pathOf(columns[0]), size: Number(columns[2]), status: columns[14] ?? '', reason: columns[15] ?? '' };
}

function pathOf(encoded = ''): string {
  const whole = encoded.replace(/%([\dA-F]{2})/g, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
  return whole.slice(whole.indexOf(TOP) + TOP.length);
}

function* aboutFiles(evidence: Evidence, rows: readonly Row[]): Generator<string> {
  const { source, destination, stat } = evidence;
  const booked = new Map(rows.map((row) => [row.path, row]));
  const named = (path: string): string => JSON.stringify(path);
  const isWhole = (path: string): boolean =>
    source.get(path)?.versions.some(({ hash }) => hash === destination.get(path)?.hash) === true;
  if (booked.size < rows.length) yield 'the report has a file twice';
  for (const { path, size, status, reason } of rows) {
    if (status === 'transferred' && !(isWhole(path) && destination.get(path)?.size === size))
      yield `${named(path)} counts as transferred, and its copy is wrong or missing`;
    if (status === 'skipped' && !(reason === 'vanished' && source.get(path)?.isDeleted))
      yield `${named(path)} was skipped as ${reason}`;
  }
  for (const path of destination.keys()) if (!isWhole(path)) yield `${named(path)} is a leftover, or not whole`;
  for (const leftover of evidence.leftovers) yield `${leftover} was left behind`;

  // Only a run that says that it could not begin, or could not list a directory, may know nothing of a file.
  const isUnlisted = (path: string): boolean =>
    rows.some((row) => row.status === 'failed' && (row.path === '' || path.startsWith(`${row.path}/`)));
  if (stat.state === 'failed' && stat.files.total === 0) return;
  for (const [path, { isDeleted }] of source)
    if (!booked.has(path) && !isDeleted && !isUnlisted(path)) yield `${named(path)} is missing from the counts`;
  if (stat.state === 'succeed') for (const path of evidence.missingDirectories) yield `${named(path)} was not made`;
}

function* aboutCounts({ stat, summary, exitCode }: Evidence, rows: readonly Row[]): Generator<string> {
  const having = (status: string): Row[] => rows.filter((row) => row.status === status);
  const counted = [
    rows.length,
    ...['transferred', 'skipped', 'failed'].map((status) => having(status).length),
    having('transferred').reduce((sum, { size }) => sum + size, 0),
  ].join();
  for (const [name, { files, bytes, state }] of Object.entries({ stat, summary })) {
    const claimed = [files.total, files.transferred, files.skipped, files.failed, bytes.transferred].join();
    if (claimed !== counted) yield `${name} counts ${claimed}, and the report's rows ${counted}`;
    if (state !== ['succeed', 'failed'][exitCode]) yield `${name} says ${state}, and wait exited with ${exitCode}`;
  }
  if (exitCode === 0 && having('failed').length > 0) yield 'it succeeded with failed files';
  if (exitCode !== 0 && !stat.cause) yield 'it failed without a cause';
}

function* aboutLog({ logLines }: Evidence, rows: readonly Row[]): Generator<string> {
  const verdicts = new Map<string, string[]>();
  for (const columns of logLines.map((line) => line.split(','))) {
    if (columns.length !== 16) yield `a log line has ${columns.length} columns`;
    const path = pathOf(columns[3]);
    verdicts.set(path, [...(verdicts.get(path) ?? []), `${columns[11]} `]);
  }
  // A retry adds a line, and a skip has none.
  const FORMS: Record<string, RegExp> = {
    transferred: /^(failed )*succeed $/,
    failed: /^(failed )+$/,
    skipped: /^(failed )*$/,
  };
  for (const { path, status } of rows) {
    const logged = verdicts.get(path)?.join('') ?? '';
    if (!FORMS[status]?.test(logged)) yield `${JSON.stringify(path)} is ${status}, and was logged as: ${logged}`;
    verdicts.delete(path);
  }
  // A directory that a retry has listed leaves the report.
  for (const [path, logged] of verdicts)
    if (logged.includes('succeed ')) yield `${JSON.stringify(path)} is in the log and not in the report`;
}
