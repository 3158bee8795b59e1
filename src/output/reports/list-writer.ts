import { createHash, type Hash } from 'node:crypto';
import { mkdir, open, type FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'csv-stringify/sync';
import type { ListPart } from './json-types.ts';

/** A part of this many rows, with its header, still fits in a spreadsheet. */
const ROWS_PER_PART = 1_000_000;

const COLUMNS = [
  'SrcObjectName',
  'DestObjectName',
  'SrcObjectSize',
  'DestObjectSize',
  'SrcObjectMD5',
  'DestObjectMD5',
  'SrcObjectCRC64',
  'DestObjectCRC64',
  'SrcObjectLastModified',
  'DestObjectLastModified',
  'SrcObjectVersionId',
  'DestObjectVersionId',
  'StartTime',
  'EndTime',
  'Status',
  'Reason',
  'Verification',
  'Checksum',
  'FirstSource',
  'FirstChecksum',
];

export type Row = readonly (string | number | undefined)[];

interface OpenPart {
  readonly file: string;
  readonly handle: FileHandle;
  readonly hash: Hash;
  rows: number;
}

/** Writes one list of a report as numbered CSV files. An empty list is one file with only the header. */
export class ListWriter {
  readonly #folder: string;
  readonly #kind: string;
  readonly #namePrefix: string;
  readonly #rowsPerPart: number;
  readonly #parts: ListPart[] = [];
  #currentPart: OpenPart | undefined;

  constructor(folder: string, kind: string, namePrefix: string, rowsPerPart = ROWS_PER_PART) {
    this.#folder = folder;
    this.#kind = kind;
    this.#namePrefix = namePrefix;
    this.#rowsPerPart = rowsPerPart;
  }

  get isEmpty(): boolean {
    return this.#currentPart === undefined && this.#parts.length === 0;
  }

  async add(rows: readonly Row[]): Promise<void> {
    let start = 0;
    while (start < rows.length) {
      if (this.#currentPart?.rows === this.#rowsPerPart) await this.#closePart();
      const part = this.#currentPart ?? (await this.#openPart());
      const rowsForPart = rows.slice(start, start + this.#rowsPerPart - part.rows);
      await write(part, rowsForPart);
      part.rows += rowsForPart.length;
      start += rowsForPart.length;
    }
  }

  async close(): Promise<ListPart[]> {
    if (this.#currentPart === undefined) await this.#openPart();
    await this.#closePart();
    return this.#parts;
  }

  /** Closes the current file after an error, without syncing it. */
  async abandon(): Promise<void> {
    await this.#currentPart?.handle.close();
  }

  async #openPart(): Promise<OpenPart> {
    await mkdir(join(this.#folder, this.#kind), { recursive: true });
    const file = `${this.#kind}/${this.#namePrefix}_${this.#kind}_${this.#parts.length}`;
    this.#currentPart = {
      file,
      handle: await open(join(this.#folder, file), 'wx'),
      hash: createHash('sha256'),
      rows: 0,
    };
    await write(this.#currentPart, [COLUMNS]);
    return this.#currentPart;
  }

  async #closePart(): Promise<void> {
    if (this.#currentPart === undefined) return;
    const { file, handle, hash, rows } = this.#currentPart;
    await handle.sync();
    await handle.close();
    this.#currentPart = undefined;
    this.#parts.push({ file, rows, sha256: hash.digest('hex') });
  }
}

async function write({ handle, hash }: OpenPart, rows: readonly Row[]): Promise<void> {
  const text = Buffer.from(stringify(rows as Row[], { escape_formulas: true }));
  hash.update(text);
  await handle.appendFile(text);
}
