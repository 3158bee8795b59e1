// The rows of a report that describe no copy: what the last pass has noticed, and what has gone to the trash.

import type { Ledger } from '../../ledger/ledger.ts';
import type { Entry, Finding } from '../../model/entry.ts';
import { escapeMessage } from '../../model/escape.ts';
import type { Outcome, TrashedFile } from '../../model/outcome.ts';
import type { Run } from '../../model/run.ts';
import type { ListKind } from './names.ts';
import { rowOf, type ReportLine } from './row.ts';
import { FullNames } from './sides.ts';

type ReportedFinding = Exclude<Finding, 'queued'>;

const LISTS: Readonly<Record<ReportedFinding, ListKind>> = {
  stale: 'extra_list',
  extra: 'extra_list',
  changing: 'changing_list',
  'left-out': 'left_out_list',
};

const REASONS: Readonly<Record<ReportedFinding, string>> = {
  stale: 'stale: the source no longer has it',
  extra: 'only at the destination',
  changing: 'the source was still changing',
  'left-out': '',
};

/** What a pass has sent to the trash is left out here, since its outcome has a row. */
export async function* findingLines(ledger: Ledger, { id, settings, pass }: Run): AsyncGenerator<ReportLine[]> {
  const names = new FullNames(settings);
  const hasTrashed = pass.trash.files > 0 || pass.check === 0;
  for await (const findings of ledger.passes.findingsOf(id))
    yield findings.flatMap((entry) => (entry.mark === 'trash' && hasTrashed ? [] : findingLine(names, entry)));
}

function findingLine(names: FullNames, { path, kind, sizeBytes, mtimeUs, details = {} }: Entry): ReportLine | [] {
  const { finding = 'extra', cause, listedCopy, destinationIndex } = details;
  if (finding === 'queued') return [];
  const slash = kind === 'directory' ? '/' : '';
  const sides =
    listedCopy === undefined
      ? { source: { name: names.source({ path }) + slash, sizeBytes, mtimeUs } }
      : { copy: { name: names.destination(path, destinationIndex) + slash, ...listedCopy } };
  const reason = escapeMessage(cause ?? REASONS[finding]);
  const leftOut = finding === 'left-out' ? { reason, isFolder: kind === 'directory' } : undefined;
  return { lists: [LISTS[finding]], row: rowOf({ ...sides, reason }), leftOut };
}

/** The reason says where the file lies now. */
export function trashLine(
  names: FullNames,
  { path }: Entry,
  { startMs, endMs }: Outcome,
  trashed: TrashedFile,
): ReportLine {
  const { sizeBytes, mtimeUs, destinationIndex } = trashed;
  const copy = { name: names.destination(path, destinationIndex), sizeBytes, mtimeUs };
  const reason =
    trashed.path === undefined ? 'hidden by a delete marker' : names.destination(trashed.path, destinationIndex);
  return { lists: ['trash_list'], row: rowOf({ copy, startMs, endMs, status: 'trashed', reason }) };
}
