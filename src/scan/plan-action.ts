// The planner's last step: the one action for an entry that has been given a task.
//
// The ledger stores the entry and its mark, but not the action. Each attempt calls this function again, because
// `update` can change `symlinks` between the scan and a `retry`. `check` calls it too, so the two cannot disagree.

import type { Action } from '../model/action.ts';
import type { Entry } from '../model/entry.ts';
import { isAudit, type JobSettings } from '../model/job.ts';
import type { RunPhase } from '../model/task.ts';

/** What a job does with each kind of entry. */
export interface ActionPolicy {
  readonly file: Action;
  readonly symlink: Action;
  /** A directory is in a task of every phase. Any other entry is only in the first phase. */
  readonly directory: Readonly<Record<RunPhase, Action>>;
}

const IMPORT_DIRECTORIES: ActionPolicy['directory'] = { copy: 'make-directory', 'directory-metadata': 'set-metadata' };
const AUDIT_DIRECTORIES: ActionPolicy['directory'] = { copy: 'pass', 'directory-metadata': 'compare' };

export function actionPolicyOf(settings: JobSettings): ActionPolicy {
  const file = isAudit(settings) ? 'compare' : 'copy';
  return {
    file,
    // With `symlinks=follow` the source lists a link as its target, so only a link that it cannot follow is left to skip.
    symlink: settings.symlinks === 'preserve' ? file : 'skip',
    directory: isAudit(settings) ? AUDIT_DIRECTORIES : IMPORT_DIRECTORIES,
  };
}

export function planAction({ kind, mark }: Entry, phase: RunPhase, policy: ActionPolicy): Action {
  if (mark === 'extra') return 'compare';
  if (kind === 'directory') return policy.directory[phase];
  return kind === 'special' ? 'skip' : policy[kind];
}
