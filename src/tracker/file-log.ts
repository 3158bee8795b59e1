import { open, rename, type FileHandle } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Ledger } from '../ledger/ledger.ts';
import type { LogCursor } from '../ledger/notes.ts';
import type { OutcomeBatch } from '../ledger/outcomes.ts';
import type { Run } from '../model/run.ts';
import { MIB } from '../model/units.ts';
import { fileLogLines } from './file-log-lines.ts';
import { partPath, syncDirectory } from './log-parts.ts';

const ROTATE_BYTES = 256 * MIB;

export function fileLogPath(logDirectory: string): string {
  return join(logDirectory, 'fileStatusForSls_v1.log');
}

/**
 * Writes each outcome's line exactly once. It appends, syncs, and only then moves its cursor in the ledger. So
 * whatever lies past the cursor was cut off by a crash, and is checked against the lines that belong there.
 */
export class FileLog {
  readonly #path: string;
  readonly #ledger: Ledger;
  readonly #rotateBytes: number;

  constructor(path: string, ledger: Ledger, rotateBytes = ROTATE_BYTES) {
    this.#path = path;
    this.#ledger = ledger;
    this.#rotateBytes = rotateBytes;
  }

  /** Logs every outcome that the ledger held when the call began. True if it closed a part of the log. */
  async catchUp(): Promise<boolean> {
    const lastSequence = await this.#ledger.outcomes.lastSequence();
    let hasRotated = false;
    for (let cursor = await this.#ledger.notes.get('file-log'); (cursor?.sequence ?? 0) < lastSequence;) {
      const batches = await this.#ledger.outcomes.after(cursor?.sequence ?? 0);
      if (batches.length === 0) break;
      cursor = await this.#append(cursor, batches);
      if (cursor.offsetBytes < this.#rotateBytes) continue;
      await rename(this.#path, partPath(this.#path, cursor.sequence, Date.now()));
      hasRotated = true;
    }
    return hasRotated;
  }

  async #append(saved: LogCursor | undefined, batches: readonly OutcomeBatch[]): Promise<LogCursor> {
    const file = await open(this.#path, 'a+');
    try {
      const stats = await file.stat({ bigint: true });
      let sizeBytes = Number(stats.size);
      let cursor = saved;
      if (cursor?.inode !== String(stats.ino) || sizeBytes < cursor.offsetBytes) {
        // The log is new, or someone has moved or emptied it. What it holds is not this cursor's to judge.
        cursor = { sequence: saved?.sequence ?? 0, offsetBytes: sizeBytes, inode: String(stats.ino) };
        await syncDirectory(dirname(this.#path));
        await this.#ledger.notes.set('file-log', cursor);
      }
      let { offsetBytes, sequence } = cursor;
      for (const batch of batches) {
        const lines = fileLogLines((await this.#ledger.runs.get(batch.runId)) as Run, batch);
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
      await this.#ledger.notes.set('file-log', cursor);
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
