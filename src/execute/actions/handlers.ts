// One handler for each action. A handler takes an entry to its outcome. It throws only if the shard was told
// to stop, a store has an outage, the lease is lost, or the file fits nowhere. That costs the entry none of its tries.

import type { Action } from '../../model/action.ts';
import { FerryError } from '../../model/ferry-error.ts';
import { basicOutcome, failedOutcome, type Outcome } from '../../model/outcome.ts';
import type { ActionContext } from '../commit/strategy.ts';
import type { WorkItem } from '../context.ts';
import { compare } from './compare.ts';
import { copy } from './copy.ts';
import { makeDirectory, setMetadata } from './directories.ts';
import { move } from './move.ts';
import { removeDirectory, trash } from './trash.ts';

export type ActionHandler = (context: ActionContext, item: WorkItem) => Promise<Outcome>;

export const HANDLERS: Readonly<Record<Action, ActionHandler>> = {
  copy,
  compare,
  move,
  trash,
  'remove-directory': removeDirectory,
  fail,
  'make-directory': makeDirectory,
  'set-metadata': setMetadata,
  // The reason for the skip is the entry's kind: `symlink` or `special`.
  skip: async (_context, { index, entry }) => basicOutcome(index, entry, 'skipped', entry.kind, Date.now()),
  pass: async (_context, { index, entry }) => basicOutcome(index, entry, 'done', '', Date.now()),
};

async function fail(_context: ActionContext, { index, entry }: WorkItem): Promise<Outcome> {
  const kind = entry.details?.cause === 'missing' ? 'missing' : 'different';
  const detail = `the last closing check still found its copy ${kind}; if a reader takes files away, set closingCheck=false`;
  return failedOutcome(index, entry, new FerryError(kind, detail), Date.now());
}
