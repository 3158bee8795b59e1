// A run makes one or more passes over its source. Each is a scan, followed by the tasks that the scan has made. The first
// pass copies. In a job's last run, closing checks follow until one of them finds nothing to do.

import type { PassFeed } from './change-feed.ts';

/** The last check repairs nothing, so up to three rounds of repairs are made. */
export const MAX_CHECKS = 4;

export interface Pass {
  /** How many passes the run has made before this one. */
  readonly number: number;
  /** Which closing check this pass is, from 1. It is 0 for any other pass. */
  readonly check: number;
  /** The run trusts what earlier runs have copied, even if the job is not incremental. */
  readonly isCatchUp: boolean;
  /** `follow` has begun the run, because the change feed named one of the job's paths. */
  readonly isFollowing?: boolean;
  /** It is set before the pass lists anything, if the pass uses the change feed. */
  readonly feed?: PassFeed;
  readonly counts: PassCounts;
  /** What the pass before this one counted as `stale`. */
  readonly earlierStale: number;
  /** The run's `removedDirectories` when this pass began. */
  readonly earlierRemovedDirectories: number;
  /** `retry` has changed the destination, or `update` the source's file server, since this pass began. */
  readonly isOutdated: boolean;
  readonly trash: TrashPlan;
  /** This is the run's last pass, and the job's manifest holds all its outcomes. */
  readonly isManifestWritten?: boolean;
}

/** What the scan of one pass has found. */
export interface PassCounts {
  /** The files of the source that it has listed. */
  listed: number;
  /** The files that an earlier run has copied, and that need no task. */
  unchanged: number;
  /** The entries that it has given a task. */
  planned: number;
  /** The entries that must wait for another pass, such as because something that goes to the trash has their name. */
  postponed: number;
  /** The findings that the job's settings send to the trash. */
  removable: number;
  /** These five are the verdict's `differences`. Something that gets a repair is not among them. */
  missing: number;
  different: number;
  stale: number;
  extra: number;
  changing: number;
  /** The copies of which nothing but the size could be compared. */
  sizeOnly: number;
  /** The files that a manifest in the source applies to: those that it lists, and those that it does not. */
  inManifest: number;
  notInManifest: number;
  /** The rest is what the job leaves out. The files in a directory that is not listed are not counted. */
  filtered: number;
  excludedDirectories: number;
  links: number;
  special: number;
}

/** How far the findings of a pass have been turned into tasks for the trash. */
export interface TrashPlan {
  /** The id of the last batch of findings that has been dealt with. */
  readonly cursor: number;
  /** How many files this pass is to move to the trash, and how many of them are stale. */
  readonly files: number;
  readonly staleFiles: number;
  /** The tasks may be dispatched. */
  readonly isApproved: boolean;
  readonly hold?: TrashHold;
  /** How many files the run's earlier passes have sent to the trash, and with `follow` the runs of the last day. */
  readonly earlierFiles: number;
  /** How many of the run's deletions the operator has accepted. */
  readonly acceptedFiles: number;
}

/** Why the deletions of a pass wait for `resume --accept`. */
export interface TrashHold {
  readonly cause: string;
  /** The `trashKeyOf` the settings that held them. */
  readonly settingsKey: string;
}

export function emptyPassCounts(): PassCounts {
  return {
    listed: 0,
    unchanged: 0,
    planned: 0,
    postponed: 0,
    removable: 0,
    missing: 0,
    different: 0,
    stale: 0,
    extra: 0,
    changing: 0,
    sizeOnly: 0,
    inManifest: 0,
    notInManifest: 0,
    filtered: 0,
    excludedDirectories: 0,
    links: 0,
    special: 0,
  };
}

const COUNT_NAMES = Object.keys(emptyPassCounts()) as (keyof PassCounts)[];

export function addToPassCounts(sum: PassCounts, added: Readonly<PassCounts>): void {
  for (const name of COUNT_NAMES) sum[name] += added[name];
}

export function firstPass(isCatchUp: boolean): Pass {
  return {
    number: 0,
    check: 0,
    isCatchUp,
    counts: emptyPassCounts(),
    earlierStale: 0,
    earlierRemovedDirectories: 0,
    isOutdated: false,
    trash: { cursor: 0, files: 0, staleFiles: 0, isApproved: false, earlierFiles: 0, acceptedFiles: 0 },
  };
}

/** Returns the pass that follows `pass`. `check` is as in `Pass`, and `removedDirectories` is the run's count so far. */
export function passAfter(pass: Pass, check: number, removedDirectories: number): Pass {
  const fresh = firstPass(pass.isCatchUp);
  const { earlierFiles, files, isApproved, acceptedFiles } = pass.trash;
  return {
    ...fresh,
    isFollowing: pass.isFollowing,
    number: pass.number + 1,
    check,
    earlierStale: pass.counts.stale,
    earlierRemovedDirectories: removedDirectories,
    trash: { ...fresh.trash, earlierFiles: earlierFiles + (isApproved ? files : 0), acceptedFiles },
  };
}

/** Whether the trash and all phases after it must wait, because the pass's deletions are not approved yet. */
export function awaitsTrashApproval({ counts, trash }: Pass): boolean {
  return counts.removable > 0 && !trash.isApproved;
}

/**
 * Whether a closing check has seen both sides at rest. A file that has just become stale may have moved into a
 * directory that the check had listed already, so it calls for another check as well.
 */
export function isConclusive(pass: Pass, removedDirectories: number): boolean {
  const { counts, trash } = pass;
  const hasRemoved = trash.files > 0 || removedDirectories > pass.earlierRemovedDirectories;
  return counts.planned + counts.postponed === 0 && !hasRemoved && counts.stale <= pass.earlierStale;
}
