import type { Entry, EntryDetails, Finding } from '../model/entry.ts';
import { addToScanCounts, emptyScanCounts, type FoundDirectory, type ScanCounts } from '../model/scan.ts';
import type { ListedCopy } from './listing.ts';

/** The plan for one page of a listing. */
export interface PlannedPage {
  /** The entries that get a task. */
  readonly entries: Entry[];
  /** The subdirectories that are to be listed. */
  readonly found: FoundDirectory[];
  /** Each has `details.finding`, and the mark `trash` if it is to go there. */
  readonly findings: Entry[];
  /** The entries that `importSince` left out. Later runs must leave them out too, until they change. */
  readonly excluded: Entry[];
  /** The entries that the catalogue has a copy of, and that neither side has any longer. */
  readonly gone: Entry[];
  /** The counts of the entries that get a task, and of all others. A listing that starts again skips only the former. */
  readonly taskCounts: ScanCounts;
  readonly counts: ScanCounts;
}

export function emptyPlan(): PlannedPage {
  return {
    entries: [],
    found: [],
    findings: [],
    excluded: [],
    gone: [],
    taskCounts: emptyScanCounts(),
    counts: emptyScanCounts(),
  };
}

export function joinPlans(first: PlannedPage, second: PlannedPage): PlannedPage {
  const joined = emptyPlan();
  for (const page of [first, second]) {
    joined.entries.push(...page.entries);
    joined.found.push(...page.found);
    joined.findings.push(...page.findings);
    joined.excluded.push(...page.excluded);
    joined.gone.push(...page.gone);
    addToScanCounts(joined.taskCounts, page.taskCounts);
    addToScanCounts(joined.counts, page.counts);
  }
  return joined;
}

/** A finding about something at the destination. It has no size of its own, because no bytes are to be copied. */
export function findingAbout(
  copy: ListedCopy,
  finding: Finding,
  isRemovable: boolean,
  packed?: Pick<EntryDetails, 'recordedCopy' | 'checksum'>,
): Entry {
  const { path, kind, sizeBytes, mtimeUs = copy.listedUs, id, destinationIndex } = copy;
  return {
    path,
    kind,
    sizeBytes: 0,
    mtimeUs,
    mark: isRemovable ? 'trash' : undefined,
    details: {
      finding,
      destinationIndex,
      listedCopy: { sizeBytes, mtimeUs, id },
      ...packed,
    },
  };
}
