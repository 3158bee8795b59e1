import { open, rename, type FileHandle } from 'node:fs/promises';
import { hostname } from 'node:os';
import { dirname } from 'node:path';
import type { LogCursor } from '../../ledger/codecs/key-values.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { OutcomeBatch } from '../../ledger/outcomes.ts';
import type { Run } from '../../model/run.ts';
import { MIB } from '../../model/units.ts';
import { syncDirectory } from '../../system/sync-directory.ts';
import { partPath } from './log-parts.ts';

const ROTATE_BYTES = 256 * MIB;

export interface LogForm {
  /** Where the ledger keeps its cursor. */
  readonly note: 'file-log' | 'success-log' | 'fail-log';
  /** It is only for runs with `logPush`. */
  readonly isPushedOnly?: boolean;
  /** They must depend on the ledger alone, not on when they are written, so that a torn batch can be completed. */
  linesOf(run: Run, batch: OutcomeBatch): Buffer;
}

/**
 * Writes each outcome's line exactly once. It appends, syncs, and only then moves its cursor in the ledger. So
 * whatever lies past the cursor was cut off by a crash, and is checked against the lines that belong there.
 */
export class FileLog {
  readonly path: string;
  readonly #form: LogForm;
  readonly #ledger: Ledger;
  readonly #rotateBytes: number;
  /** No batch up to here is left to log. */
  #seenSequence = 0;

  constructor(path: string, ledger: Ledger, form: LogForm, rotateBytes = ROTATE_BYTES) {
    this.#form = form;
    this.path = path;
    this.#ledger = ledger;
    this.#rotateBytes = rotateBytes;
  }

  /** Logs every outcome that the ledger held when the call began. True if it closed a part of the log. */
  async catchUp(): Promise<boolean> {
    const lastSequence = await this.#ledger.outcomes.lastSequence();
    if (lastSequence <= this.#seenSequence) return false;
    let hasRotated = false;
    for (let cursor = await this.#ledger.keyValues.get(this.#form.note); (cursor?.sequence ?? 0) < lastSequence;) {
      const afterSequence = Math.max(cursor?.sequence ?? 0, this.#seenSequence);
      const batches = await this.#ledger.outcomes.after(afterSequence, { pushed: this.#form.isPushedOnly });
      if (batches.length === 0) break;
      cursor = await this.#append(cursor, batches);
      if (cursor.offsetBytes < this.#rotateBytes) continue;
      await rename(this.path, partPath(this.path, cursor.sequence, Date.now()));
      hasRotated = true;
    }
    this.#seenSequence = lastSequence;
    return hasRotated;
  }

  async #append(saved: LogCursor | undefined, batches: readonly OutcomeBatch[]): Promise<LogCursor> {
    const file = await open(this.path, 'a+');
    try {
      const stats = await file.stat({ bigint: true });
      let sizeBytes = Number(stats.size);
      let cursor = saved;
      const inode = `${hostname()}:${stats.ino}`;
      if (cursor?.inode !== inode || sizeBytes < cursor.offsetBytes) {
        // The log is new, or someone has moved or emptied it. What it holds is not this cursor's to judge.
        cursor = { sequence: saved?.sequence ?? 0, offsetBytes: sizeBytes, inode };
        await syncDirectory(dirname(this.path));
        await this.#ledger.keyValues.set(this.#form.note, cursor);
      }
      let { offsetBytes, sequence } = cursor;
      for (const batch of batches) {
        const lines = this.#form.linesOf((await this.#ledger.runs.get(batch.runId)) as Run, batch);
        const keptBytes = await keepMatching(file, offsetBytes, sizeBytes, lines);
        if (keptBytes < lines.length) {
          await file.appendFile(lines.subarray(keptBytes));
          sizeBytes = offsetBytes + lines.length;
        }
        offsetBytes += lines.length;
        sequence = batch.sequence;
      }
      await file.datasync();
      cursor = { ...cursor, sequence, offsetBytes };
      await this.#ledger.keyValues.set(this.#form.note, cursor);
      return cursor;
    } finally {
      await file.close();
    }
  }
}

/** How many bytes of `lines` the file has at the offset already. Anything else there, such as the zeros of a power cut, is cut off. */
async function keepMatching(file: FileHandle, offsetBytes: number, sizeBytes: number, lines: Buffer): Promise<number> {
  const present = Buffer.alloc(Math.min(sizeBytes - offsetBytes, lines.length));
  if (present.length === 0) return 0;
  await file.read(present, 0, present.length, offsetBytes);
  const firstWrong = present.findIndex((byte, at) => byte !== lines[at]);
  if (firstWrong < 0) return present.length;
  await file.truncate(offsetBytes + firstWrong);
  return firstWrong;
}
