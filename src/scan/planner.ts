// The planner decides, for each listed entry, whether it gets a task or is only counted. It reads the filters and the
// catalogue, and changes nothing. `plan-action.ts` then says what the task does with the entry.

import { IMPORT_SINCE, type Selector } from '../config/selection/selector.ts';
import { isCountedFile, type Entry } from '../model/entry.ts';
import { emptyScanCounts, type FoundDirectory, type ScanCounts } from '../model/scan.ts';
import type { Catalogue } from './catalogue.ts';
import type { CatalogueStatus } from './signatures.ts';

/** The plan for one page of a listing. */
export interface PlannedPage {
  /** The entries that get a task. */
  readonly entries: readonly Entry[];
  /** The subdirectories that are to be listed. */
  readonly found: readonly FoundDirectory[];
  readonly counts: ScanCounts;
  /** The entries that `importSince` left out. Later runs must leave them out too, until they change. */
  readonly excluded: readonly Entry[];
}

/** The part of the catalogue that a run of an incremental job compares with. */
export interface CatalogueView {
  readonly catalogue: Catalogue;
  readonly scope: string;
  /** The last run also compares the contents of files that were copied soon after they had changed. */
  readonly isLastRun: boolean;
}

export class Planner {
  readonly #selector: Selector;
  readonly #view: CatalogueView | undefined;

  constructor(selector: Selector, view?: CatalogueView) {
    this.#selector = selector;
    this.#view = view;
  }

  plan(directoryId: number, listed: readonly Entry[]): PlannedPage {
    const view = this.#view;
    const statusOf = view?.catalogue.statusesOf(view.scope, listed) ?? ((): CatalogueStatus => 'new');
    const entries: Entry[] = [];
    const found: FoundDirectory[] = [];
    const counts = emptyScanCounts();
    const excluded: Entry[] = [];
    for (const entry of listed) {
      const status = statusOf(entry);
      const ownRule = this.#selector.excludingRule(entry);
      const rule = ownRule ?? (status === 'excluded' ? IMPORT_SINCE : undefined);
      const isUpToDate = status === 'unchanged' || (status === 'recent' && !view?.isLastRun);
      const getsTask = rule === undefined && !isUpToDate;

      if (getsTask) entries.push(this.#forTask(entry, status));
      else if (isCountedFile(entry)) countWithoutTask(counts, rule);
      if (ownRule === IMPORT_SINCE && view !== undefined) excluded.push(entry);
      if (entry.kind === 'directory' && this.#selector.shouldList(entry))
        found.push({ parentId: directoryId, entry, needsMetadata: getsTask && entry.mark !== 'extra' });
    }
    return { entries, found, counts, excluded };
  }

  #forTask(entry: Entry, status: CatalogueStatus): Entry {
    if (status === 'changed' || status === 'bad-copy') return { ...entry, mark: status };
    if (status === 'unverified' || status === 'recent') return { ...entry, mark: 'unverified' };
    if (this.#view !== undefined || entry.locator !== undefined) return entry;
    // The version is left out. Only the catalogue needs it, and it would make the ledger a third larger.
    const { path, kind, sizeBytes, mtimeUs, mark } = entry;
    return { path, kind, sizeBytes, mtimeUs, mark };
  }
}

function countWithoutTask(counts: ScanCounts, excludingRule: string | undefined): void {
  if (excludingRule === undefined) {
    counts.unchanged += 1;
  } else {
    counts.filtered += 1;
    counts.filteredByRule[excludingRule] = (counts.filteredByRule[excludingRule] ?? 0) + 1;
  }
}
