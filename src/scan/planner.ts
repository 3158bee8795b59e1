import { IMPORT_SINCE, type Selector } from '../config/selection/selector.ts';
import type { Entry } from '../model/entry.ts';
import type { FoundDirectory, ScanCounts } from '../model/scan.ts';
import type { Catalogue } from './catalogue.ts';
import type { Standing } from './signatures.ts';

export interface PlannedPage {
  /** Those that get a task. */
  readonly entries: readonly Entry[];
  readonly found: readonly FoundDirectory[];
  readonly passed: ScanCounts;
  /** Those that later runs are to leave out too, until they change. */
  readonly passedOver: readonly Entry[];
}

/** What an incremental run compares with. */
export interface CatalogueView {
  readonly catalogue: Catalogue;
  readonly scope: string;
  readonly isLastRun: boolean;
}

/** Sorts listed entries into those that get a task, and those that are only counted. */
export class Planner {
  readonly #selector: Selector;
  readonly #memory: CatalogueView | undefined;

  constructor(selector: Selector, memory: CatalogueView | undefined) {
    this.#selector = selector;
    this.#memory = memory;
  }

  sift(directoryId: number, listed: readonly Entry[]): PlannedPage {
    const memory = this.#memory;
    const standingOf = memory?.catalogue.standingsOf(memory.scope, listed) ?? ((): Standing => 'new');
    const entries: Entry[] = [];
    const found: FoundDirectory[] = [];
    const passed = { filtered: 0, unchanged: 0 };
    const passedOver: Entry[] = [];
    for (const entry of listed) {
      const rule = this.#selector.excludingRule(entry);
      const standing = standingOf(entry);
      const isFiltered = rule !== undefined || standing === 'excluded';
      const isTrusted = standing === 'unchanged' || (standing === 'recent' && !memory?.isLastRun);
      const isSelected = !isFiltered && !isTrusted;
      if (rule === IMPORT_SINCE && memory !== undefined) passedOver.push(entry);
      if (isSelected) entries.push(this.#forTask(entry, standing));
      if (entry.kind === 'directory') {
        if (this.#selector.walks(entry))
          found.push({ parentId: directoryId, entry, needsMetadata: isSelected && entry.mark !== 'extra' });
      } else if (!isSelected && entry.mark !== 'extra') {
        passed[isFiltered ? 'filtered' : 'unchanged'] += 1;
      }
    }
    return { entries, found, passed, passedOver };
  }

  /** Only the catalogue needs versions, and they would make the ledger a third larger. */
  #forTask(entry: Entry, standing: Standing): Entry {
    if (standing === 'changed' || standing === 'bad-copy') return { ...entry, mark: standing };
    if (standing === 'unverified' || standing === 'recent') return { ...entry, mark: 'unverified' };
    const { path, kind, sizeBytes, mtimeUs, mark, locator } = entry;
    return this.#memory === undefined && locator === undefined ? { path, kind, sizeBytes, mtimeUs, mark } : entry;
  }
}
