import Sqlite from 'better-sqlite3';

const DEFAULT_RUN_LENGTH = 25_000;
/** The merge holds one block of each run in memory. */
const BLOCK_LENGTH = 250;

interface Run {
  /** The ids of its blocks that have not been read, from the first to the last. */
  nextBlockId: number;
  readonly lastBlockId: number;
  /** What has been read, but not yet merged. */
  strings: string[];
}

/**
 * Sorts more strings than fit into memory. Unlike SQLite's `order by`, it never blocks its thread for long. The file is
 * unlinked, so a crash leaves nothing.
 */
export class ExternalSorter {
  readonly #database = new Sqlite('');
  readonly #insertBlock: Sqlite.Statement<[number, string]>;
  readonly #selectBlock: Sqlite.Statement<[number], string>;
  readonly #runs: Run[] = [];
  readonly #runLength: number;
  #unsorted: string[] = [];
  #blockCount = 0;

  /** `runLength` strings are sorted in memory, and stored as one sorted run. */
  constructor(runLength = DEFAULT_RUN_LENGTH) {
    this.#runLength = runLength;
    this.#database.exec(`pragma journal_mode = off; pragma cache_size = -2048;
      create table blocks (id integer primary key, json text); begin`);
    this.#insertBlock = this.#database.prepare('insert into blocks values (?, ?)');
    this.#selectBlock = this.#database.prepare<[number], string>('select json from blocks where id = ?').pluck();
  }

  add(text: string): void {
    if (this.#unsorted.push(text) === this.#runLength) this.#storeRun();
  }

  /** Call it once, after the last `add`. */
  *sorted(): Generator<string> {
    this.#storeRun();
    for (;;) {
      const runs = this.#runs.filter((run) => this.#fill(run));
      if (runs.length === 0) return;
      // No block that is still in the file has a string that sorts before this one.
      const bound = runs.map(({ strings }) => strings.at(-1) as string).reduce((a, b) => (a < b ? a : b));
      yield* runs.flatMap(({ strings }) => takeUpTo(strings, bound)).sort();
    }
  }

  close(): void {
    this.#database.close();
  }

  #storeRun(): void {
    const strings = this.#unsorted.sort();
    const nextBlockId = this.#blockCount;
    for (let start = 0; start < strings.length; start += BLOCK_LENGTH)
      this.#insertBlock.run(this.#blockCount++, JSON.stringify(strings.slice(start, start + BLOCK_LENGTH)));
    this.#runs.push({ nextBlockId, lastBlockId: this.#blockCount - 1, strings: [] });
    this.#unsorted = [];
  }

  /** Returns false if the run has no string left. */
  #fill(run: Run): boolean {
    if (run.strings.length === 0 && run.nextBlockId <= run.lastBlockId)
      run.strings = JSON.parse(this.#selectBlock.get(run.nextBlockId++) as string) as string[];
    return run.strings.length > 0;
  }
}

function takeUpTo(sorted: string[], bound: string): string[] {
  const end = sorted.findIndex((text) => text > bound);
  return sorted.splice(0, end === -1 ? sorted.length : end);
}
