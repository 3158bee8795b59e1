// The stored spellings of the ledger's enumerations, where they differ from the names in the code or from the words
// that operators see.

import type { CatalogueUpdate } from '../../model/catalogue-update.ts';
import type { EntryMark } from '../../model/entry.ts';
import type { OutcomeStatus } from '../../model/outcome.ts';
import type { AbortReason } from '../../model/run.ts';
import type { TaskKind } from '../../model/task.ts';
import { enumCodec } from './codec.ts';

export const TASK_KIND_CODEC = enumCodec<TaskKind, StoredTaskKind>({
  copy: 'copy',
  move: 'move',
  'hard-link': 'hard-link',
  trash: 'trash',
  'remove-directory': 'remove-directory',
  'directory-metadata': 'stamp',
  unlisted: 'unlisted',
});

export type StoredTaskKind = 'copy' | 'move' | 'hard-link' | 'trash' | 'remove-directory' | 'stamp' | 'unlisted';

export const MARK_CODEC = enumCodec<EntryMark>({
  changed: 'changed',
  metadata: 'metadata',
  touched: 'touched',
  'bad-copy': 'spoilt',
  extra: 'extra',
  unverified: 'unverified',
  kept: 'kept',
  unrepaired: 'unrepaired',
  trash: 'trash',
});

export const STATUS_CODEC = enumCodec<OutcomeStatus>({
  done: 'transferred',
  skipped: 'skipped',
  failed: 'failed',
});

export const CATALOGUE_UPDATE_CODEC = enumCodec<CatalogueUpdate['kind']>({
  emptied: 'emptied',
  replaced: 'replaced',
  excluded: 'passed-over',
  gone: 'gone',
  repacked: 'repacked',
});

/** The column `runs.failure` holds free text, except for these two values. */
export const STORED_ABORT_REASONS: Readonly<Record<AbortReason, string>> = {
  cancelled: 'the job was cancelled',
  replaced: 'another volume was accepted, and the next run took over',
};

export function abortReasonIn(storedFailure: string | null): AbortReason | undefined {
  const reasons = Object.keys(STORED_ABORT_REASONS) as AbortReason[];
  return reasons.find((reason) => STORED_ABORT_REASONS[reason] === storedFailure);
}
