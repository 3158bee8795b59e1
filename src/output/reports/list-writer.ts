import { createHash, type Hash } from 'node:crypto';
import { mkdir, open, type FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'csv-stringify/sync';

/** With its header, a part still fits a spreadsheet. */
const PART_ROWS = 1_000_000;

const COLUMNS = [
  ...['Name', 'Size', 'MD5', 'CRC64', 'LastModified', 'VersionId'].flatMap((what) => [
    `SrcObject${what}`,
    `DestObject${what}`,
  ]),
  ...['StartTime', 'EndTime', 'Status', 'Reason', 'Verification', 'Checksum'],
];

export type Row = readonly (string | number | undefined)[];

export interface ListPart {
  /** Below the report's folder. */
  readonly file: string;
  readonly rows: number;
  readonly sha256: string;
}

/** One list of a report, as numbered CSV files. An empty list is a header. */
export class ListWriter {
  readonly #folder: string;
  readonly #kind: string;
  readonly #stem: string;
  readonly #partRows: number;
  readonly #parts: ListPart[] = [];
  #open: { file: string; handle: FileHandle; hash: Hash; rows: number } | undefined;

  constructor(folder: string, kind: string, stem: string, partRows = PART_ROWS) {
    this.#folder = folder;
    this.#kind = kind;
    this.#stem = stem;
    this.#partRows = partRows;
  }

  async add(rows: readonly Row[]): Promise<void> {
    for (let at = 0; at < rows.length;) {
      if (this.#open?.rows === this.#partRows) await this.#closePart();
      const part = this.#open ?? (await this.#openPart());
      const some = rows.slice(at, at + this.#partRows - part.rows);
      await write(part, some);
      part.rows += some.length;
      at += some.length;
    }
  }

  async close(): Promise<ListPart[]> {
    if (this.#open === undefined) await this.#openPart();
    await this.#closePart();
    return this.#parts;
  }

  /** After an error. */
  async abandon(): Promise<void> {
    await this.#open?.handle.close();
  }

  async #openPart(): Promise<{ handle: FileHandle; hash: Hash; rows: number }> {
    await mkdir(join(this.#folder, this.#kind), { recursive: true });
    const file = `${this.#kind}/${this.#stem}_${this.#kind}_${this.#parts.length}`;
    this.#open = { file, handle: await open(join(this.#folder, file), 'wx'), hash: createHash('sha256'), rows: 0 };
    await write(this.#open, [COLUMNS]);
    return this.#open;
  }

  async #closePart(): Promise<void> {
    if (this.#open === undefined) return;
    const { file, handle, hash, rows } = this.#open;
    await handle.sync();
    await handle.close();
    this.#open = undefined;
    this.#parts.push({ file, rows, sha256: hash.digest('hex') });
  }
}

async function write({ handle, hash }: { handle: FileHandle; hash: Hash }, rows: readonly Row[]): Promise<void> {
  const text = Buffer.from(stringify(rows as Row[], { escape_formulas: true }));
  hash.update(text);
  await handle.appendFile(text);
}
