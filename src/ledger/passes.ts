// The passes of a run: beginning the next one, and turning a pass's findings into tasks for the trash.

import { isDeepStrictEqual } from 'node:util';
import type { Entry } from '../model/entry.ts';
import { passAfter, type Pass, type TrashHold } from '../model/pass.ts';
import { isPassDone, nextPassOf, type Run } from '../model/run.ts';
import { TRASH_PHASES, type EncodedTask } from '../model/task.ts';
import { decodeEntries } from './codecs/batches.ts';
import { toJson } from './codecs/codec.ts';
import { TASK_KIND_CODEC } from './codecs/enums.ts';
import { decodePass, PASS_CODEC } from './codecs/pass.ts';
import type { RunCodecs } from './codecs/run-codecs.ts';
import { addRootDirectory } from './directories.ts';
import { addTasks, adjustCounts } from './run-counters.ts';
import { Runs } from './runs.ts';
import type { Database } from './schema.ts';

const FINDINGS_PER_FETCH = 64;

/** The tasks that some findings have led to. */
export interface TrashStep {
  /** The id of the last of those batches of findings. */
  readonly cursor: number;
  readonly files: readonly EncodedTask[];
  readonly staleFiles: number;
  readonly directories: readonly EncodedTask[];
}

export class Passes {
  readonly #database: Database;
  readonly #codecs: RunCodecs;

  constructor(database: Database, codecs: RunCodecs) {
    this.#database = database;
    this.#codecs = codecs;
  }

  /** Does nothing unless the run's pass is done, and another is due. */
  beginNext(runId: number): Promise<void> {
    return this.#changeRun(runId, async (transaction, run) => {
      const check = isPassDone(run) ? nextPassOf(run) : undefined;
      if (check !== undefined) await beginPass(transaction, run, check);
    });
  }

  /** `written` is the run as the manifest has it. This does nothing if `retry` has changed the run since. */
  noteManifestWritten(written: Run): Promise<void> {
    return this.#changeRun(written.id, async (transaction, run) => {
      const isSame = isDeepStrictEqual([run.pass, run.files], [written.pass, written.files]);
      if (isSame && isPassDone(run)) await savePass(transaction, run.id, { ...run.pass, isManifestWritten: true });
    });
  }

  /** Drops the deletions that are held, and looks at the source again. Returns false if none are held. */
  async repeatHeld(runId: number): Promise<boolean> {
    let wasHeld = false;
    await this.#changeRun(runId, async (transaction, run) => {
      wasHeld = run.pass.trash.hold !== undefined;
      if (!wasHeld) return;
      await dropHeldTasks(transaction, runId);
      await beginPass(transaction, run, run.pass.check);
    });
    return wasHeld;
  }

  /** Returns the next few batches of the findings of the run's current pass. */
  findingsAfter(runId: number, afterId: number): Promise<{ id: number; batch: Buffer }[]> {
    return this.#database
      .selectFrom('findings')
      .select(['id', 'batch'])
      .where('run_id', '=', runId)
      .where('id', '>', afterId)
      .orderBy('id')
      .limit(FINDINGS_PER_FETCH)
      .execute();
  }

  /** Yields all those findings, a batch at a time. */
  async *findingsOf(runId: number): AsyncGenerator<Entry[]> {
    let batches = await this.findingsAfter(runId, 0);
    while (batches.length > 0) {
      for (const { batch } of batches) yield decodeEntries(batch);
      batches = await this.findingsAfter(runId, batches.at(-1)?.id ?? 0);
    }
  }

  /** The tasks stay pending until `decideTrash` approves them. */
  addTrashTasks(runId: number, { cursor, files, staleFiles, directories }: TrashStep): Promise<void> {
    return this.#changeRun(runId, async (transaction, { pass }) => {
      await addTasks(transaction, runId, 'trash', files);
      await addTasks(transaction, runId, 'remove-directory', directories);
      const fileCount = files.reduce((sum, task) => sum + task.entryCount, pass.trash.files);
      const trash = { ...pass.trash, cursor, files: fileCount, staleFiles: pass.trash.staleFiles + staleFiles };
      await savePass(transaction, runId, { ...pass, trash });
    });
  }

  /** Holds the tasks, or without `hold` approves them. It does nothing if `retry` has reopened the scan meanwhile. */
  decideTrash(runId: number, hold: TrashHold | undefined): Promise<void> {
    return this.#changeRun(runId, async (transaction, { pass, scanFinished }) => {
      const trash = { ...pass.trash, hold, isApproved: hold === undefined };
      if (scanFinished) await savePass(transaction, runId, { ...pass, trash });
    });
  }

  #changeRun(runId: number, change: (transaction: Database, run: Run) => Promise<void>): Promise<void> {
    return this.#database.transaction().execute(async (transaction) => {
      const run = await new Runs(transaction, this.#codecs).get(runId);
      if (run?.state === 'running' && run.failure === undefined) await change(transaction, run);
    });
  }
}

export async function readPass(database: Database, runId: number): Promise<Pass> {
  const { pass } = await database.selectFrom('runs').select('pass').where('id', '=', runId).executeTakeFirstOrThrow();
  return decodePass(pass);
}

export async function savePass(transaction: Database, runId: number, pass: Pass): Promise<void> {
  await transaction
    .updateTable('runs')
    .set({ pass: toJson(PASS_CODEC, pass) })
    .where('id', '=', runId)
    .execute();
}

/** If the run's pass is a closing check, another one follows it. */
export function outdatePass(transaction: Database, { id, pass }: Run): Promise<void> {
  return savePass(transaction, id, { ...pass, isOutdated: true, isManifestWritten: false });
}

/** Approves the deletions that are held. Further deletions of the same run are judged afresh. */
export function acceptHeldDeletions(transaction: Database, { id, pass }: Run): Promise<void> {
  const { earlierFiles, files } = pass.trash;
  const trash = { ...pass.trash, hold: undefined, isApproved: true, acceptedFiles: earlierFiles + files };
  return savePass(transaction, id, { ...pass, trash });
}

async function beginPass(transaction: Database, run: Run, check: number): Promise<void> {
  const pass = passAfter(run.pass, check, run.tallies.removedDirectories ?? 0);
  for (const table of ['findings', 'change_sets'] as const)
    await transaction.deleteFrom(table).where('run_id', '=', run.id).execute();
  await transaction.updateTable('runs').set({ scan_finished: 0 }).where('id', '=', run.id).execute();
  // A top folder that could not be listed is not tried again in the same run.
  if (!(await addRootDirectory(transaction, run.id))) pass.counts.missing += 1;
  await savePass(transaction, run.id, pass);
}

/** A task that `retry` has reopened was approved in an earlier pass, and stays. */
async function dropHeldTasks(transaction: Database, runId: number): Promise<void> {
  const held = transaction
    .selectFrom('tasks')
    .select('id')
    .where('run_id', '=', runId)
    .where('state', '=', 'pending')
    .where('kind', 'in', TRASH_PHASES.map(TASK_KIND_CODEC.encode))
    .where('round', '=', 0);
  await transaction.deleteFrom('task_entries').where('task_id', 'in', held).execute();
  const { numDeletedRows } = await transaction.deleteFrom('tasks').where('id', 'in', held).executeTakeFirstOrThrow();
  await adjustCounts(transaction, runId, { tasks_pending: -Number(numDeletedRows) });
}
