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

export interface LogFormat {
  /** The key under which the ledger keeps this log's cursor. */
  readonly cursorKey: 'file-log' | 'success-log' | 'fail-log';
  /** The log covers only runs with `logPush`. */
  readonly isPushedOnly?: boolean;
  /**
   * The lines must depend only on the ledger, and not on the time of writing, so that a batch that a crash has cut off
   * can be completed.
   */
  linesOf(run: Run, batch: OutcomeBatch): Buffer;
}

/**
 * Writes each outcome's line exactly once. It appends, syncs, and only then moves its cursor in the ledger. So any
 * bytes after the cursor come from a write that a crash interrupted, and are compared with the lines that belong there.
 */
export class FileLog {
  readonly path: string;
  readonly #format: LogFormat;
  readonly #ledger: Ledger;
  readonly #rotateBytes: number;
  /** All batches up to this sequence number have been logged, or need no lines. */
  #loggedSequence = 0;

  constructor(path: string, ledger: Ledger, format: LogFormat, rotateBytes = ROTATE_BYTES) {
    this.#format = format;
    this.path = path;
    this.#ledger = ledger;
    this.#rotateBytes = rotateBytes;
  }

  /** Logs every outcome that the ledger held when the call began. Returns true if it rotated the log. */
  async catchUp(): Promise<boolean> {
    const lastSequence = await this.#ledger.outcomes.lastSequence();
    if (lastSequence <= this.#loggedSequence) return false;
    let hasRotated = false;
    let cursor = await this.#ledger.keyValues.get(this.#format.cursorKey);
    while ((cursor?.sequence ?? 0) < lastSequence) {
      const afterSequence = Math.max(cursor?.sequence ?? 0, this.#loggedSequence);
      const batches = await this.#ledger.outcomes.after(afterSequence, { pushed: this.#format.isPushedOnly });
      if (batches.length === 0) break;
      cursor = await this.#append(cursor, batches);
      if (cursor.offsetBytes < this.#rotateBytes) continue;
      await rename(this.path, partPath(this.path, cursor.sequence, Date.now()));
      hasRotated = true;
    }
    this.#loggedSequence = lastSequence;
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
        // The log is new, or someone has moved or emptied it. The saved offset does not apply, so its content stays.
        cursor = { sequence: saved?.sequence ?? 0, offsetBytes: sizeBytes, inode };
        await syncDirectory(dirname(this.path));
        await this.#ledger.keyValues.set(this.#format.cursorKey, cursor);
      }
      let { offsetBytes, sequence } = cursor;
      for (const batch of batches) {
        const lines = this.#format.linesOf((await this.#ledger.runs.get(batch.runId)) as Run, batch);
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
      await this.#ledger.keyValues.set(this.#format.cursorKey, cursor);
      return cursor;
    } finally {
      await file.close();
    }
  }
}

/**
 * Returns how many bytes of `lines` the file already has at the offset. The file is truncated at the first byte that
 * differs, such as a zero that a power cut has left.
 */
async function keepMatching(file: FileHandle, offsetBytes: number, sizeBytes: number, lines: Buffer): Promise<number> {
  const present = Buffer.alloc(Math.min(sizeBytes - offsetBytes, lines.length));
  if (present.length === 0) return 0;
  await file.read(present, 0, present.length, offsetBytes);
  const firstMismatch = present.findIndex((byte, index) => byte !== lines[index]);
  if (firstMismatch < 0) return present.length;
  await file.truncate(offsetBytes + firstMismatch);
  return firstMismatch;
}
