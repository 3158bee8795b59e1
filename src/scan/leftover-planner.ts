// The planner's part for what only the destination has.

import type { Selector } from '../config/selection/selector.ts';
import type { Entry, Finding } from '../model/entry.ts';
import { trashes } from '../model/job.ts';
import { isPackPath } from '../model/pack.ts';
import { isReserved } from '../model/reserved-names.ts';
import { isTemporaryPath } from '../stores/temporary-name.ts';
import type { CatalogueView } from './catalogue-view.ts';
import type { CatalogueRecord } from './catalogue.ts';
import type { Leftover, ListedCopy, ListedDirectory } from './listing.ts';
import { actionPolicyOf } from './plan-action.ts';
import { findingAbout, type PlannedPage } from './planned-page.ts';

export class LeftoverPlanner {
  readonly #selector: Selector;
  readonly #view: CatalogueView;

  constructor(selector: Selector, view: CatalogueView) {
    this.#selector = selector;
    this.#view = view;
  }

  plan(directory: ListedDirectory, leftovers: readonly Leftover[], page: PlannedPage): void {
    const firstCopies = leftovers.map(({ copies }) => copies[0] as ListedCopy);
    const records = this.#view.recordsOf(firstCopies);
    for (const [index, { copies, otherKind }] of leftovers.entries()) {
      const copy = firstCopies[index] as ListedCopy;
      const record = records[index];
      const isJobs = isJobsCopy(copy, record);
      if ((otherKind !== undefined && this.#isLeftOut(otherKind)) || (!isJobs && isReserved(copy.path))) continue;
      if (copy.kind !== 'directory') {
        // A loose file would keep the directory from being made. A member does not, but no folder could hold both.
        if (otherKind !== undefined && record?.copy?.member !== undefined && !this.isRemovable(copy, record))
          page.counts.different += 1;
        // If several folders have the name, only one of the files is the job's.
        const own = copies.find(({ destinationIndex }) => destinationIndex === record?.destinationIndex) ?? copy;
        for (const each of copies) this.#add(each, each === own ? record : undefined, page, true);
        continue;
      }
      const entry = asEntry(copy, record);
      const mayHoldFindings = isJobs || this.#view.listsDestination || directory.isDropped;
      if (mayHoldFindings && this.#selector.shouldList(entry))
        page.found.push({ parentId: directory.id, entry, needsMetadata: false, isDropped: true });
    }
  }

  /** Plans a directory that only the destination has, after its entries. It is a difference of its own only if it is empty. */
  planDropped({ path, mtimeUs }: ListedDirectory, isEmpty: boolean, page: PlannedPage): void {
    const copy = {
      path,
      kind: 'directory',
      sizeBytes: 0,
      destinationIndex: 0,
      listedUs: mtimeUs,
      precisionUs: 1,
    } as const;
    this.#add(copy, this.#view.recordsOf([copy])[0], page, isEmpty);
  }

  /** Whether this pass would send the copy to the trash. */
  isRemovable(copy: ListedCopy, record: CatalogueRecord | undefined): boolean {
    const view = this.#view;
    const finding = this.#findingFor(copy, record);
    // A temporary may belong to a job that is running, and another job's pack holds that job's copies.
    const isProtected =
      finding === 'extra' && (isTemporaryPath(copy.path) || isPackPath(copy.path) || record?.copy?.isOnlyCopy);
    return trashes(view.settings, finding) && !isProtected && !view.hasFailedInThisRun(record);
  }

  #add(
    copy: ListedCopy,
    record: CatalogueRecord | undefined,
    { counts, findings }: PlannedPage,
    isCounted: boolean,
  ): void {
    const finding = this.#findingFor(copy, record);
    if (finding === undefined) return;
    const isRemovable = this.isRemovable(copy, record);
    if (this.#view.isFinal && isRemovable && finding === 'stale' && copy.kind !== 'directory') counts.changing += 1;
    const goesToTrash = isRemovable && !this.#view.isFinal;
    if (goesToTrash) counts.removable += 1;
    // An empty directory holds nothing that might be the only copy, so nobody is asked about it.
    if (isCounted) counts[copy.kind === 'directory' ? 'extra' : finding] += 1;
    const isMember = finding === 'stale' && record?.copy?.member !== undefined;
    const packed = isMember ? { recordedCopy: record.copy, checksum: this.#view.checksumOf(copy) } : undefined;
    if (isCounted || goesToTrash) findings.push(findingAbout(copy, finding, goesToTrash, packed));
  }

  /** Returns undefined for something that the pass does not look for, or that the filters leave out. */
  #findingFor(copy: ListedCopy, record: CatalogueRecord | undefined): Extract<Finding, 'stale' | 'extra'> | undefined {
    const view = this.#view;
    const isStale = view.findsStale && isJobsCopy(copy, record) && !record?.copy?.isOnlyCopy;
    // A directory that the filters do not admit was made only for the files in it, and goes when they have gone.
    const isAdmitted =
      (isStale && copy.kind === 'directory') || this.#selector.excludingRule(asEntry(copy, record)) === undefined;
    if (!isAdmitted) return undefined;
    if (isStale) return 'stale';
    return view.listsDestination ? 'extra' : undefined;
  }

  /** A link that the job cannot follow may stand for a directory whose disk is not mounted. */
  #isLeftOut(entry: Entry): boolean {
    const isSkippedLink = entry.kind === 'symlink' && actionPolicyOf(this.#view.settings).symlink === 'skip';
    const isUnknown = entry.lacksAttributes === true || entry.kind === 'special' || isSkippedLink;
    return isUnknown || this.#selector.excludingRule(entry) !== undefined;
  }
}

/** A directory may have been made and never recorded as a copy, such as if it vanished before it could be listed. */
function isJobsCopy({ kind }: ListedCopy, record: CatalogueRecord | undefined): boolean {
  return record !== undefined && (record.copy !== undefined || kind === 'directory');
}

/** The filters see a stale file with the time that its source had. */
function asEntry({ path, kind, sizeBytes, listedUs }: ListedCopy, record: CatalogueRecord | undefined): Entry {
  return { path, kind, sizeBytes, mtimeUs: record?.copy?.mtimeUs ?? listedUs };
}
