// Turns the findings of a pass into tasks for the trash, once the pass's moves are done.

import { encodeTask } from '../ledger/codecs/task-records.ts';
import type { Entry } from '../model/entry.ts';
import { DEFAULT_TASK_ENTRIES, type EncodedTask } from '../model/task.ts';
import type { Catalogue } from './catalogue.ts';

/** Leaves out each stale file that has been moved to its new name since the scan found it. */
export function withoutMoved(catalogue: Catalogue, scope: string, findings: readonly Entry[]): Entry[] {
  const records = catalogue.recordsOf(scope, findings);
  return findings.filter(
    ({ kind, details }, index) =>
      kind === 'directory' || details?.finding !== 'stale' || records[index]?.copy !== undefined,
  );
}

export function trashTasksFor(findings: readonly Entry[]): {
  files: EncodedTask[];
  staleFiles: number;
  directories: EncodedTask[];
} {
  const files = findings.filter(({ kind }) => kind !== 'directory');
  return {
    files: inTasks(files),
    staleFiles: files.filter(({ details }) => details?.finding === 'stale').length,
    directories: inTasks(findings.filter(({ kind }) => kind === 'directory')),
  };
}

function inTasks(entries: readonly Entry[]): EncodedTask[] {
  return Array.from({ length: Math.ceil(entries.length / DEFAULT_TASK_ENTRIES) }, (_, index) =>
    encodeTask(entries.slice(index * DEFAULT_TASK_ENTRIES, (index + 1) * DEFAULT_TASK_ENTRIES)),
  );
}
