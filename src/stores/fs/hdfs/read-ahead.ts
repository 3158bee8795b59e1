import { bytesOf, nameOf, parentOf, pathFrom, type Prefix, type RelativePath } from '../../../model/relative-path.ts';
import type { FileStatus } from './messages.ts';
import type { NameNode } from './name-node.ts';

/** How long what the NameNode said of a file counts as its state now. */
const FRESH_MS = 1000;
/** Asking about one file costs the NameNode about as much as listing this many. */
const LOOKUP_COST = 32;
const MAX_CREDIT = 4000;

const HAS_ACL_FLAG = 1;
/** Where Hadoop 2 says the same. */
const HAS_ACL_BIT = 1 << 12;

interface ListedPage {
  readonly directory: RelativePath;
  readonly firstName: RelativePath;
  readonly askedMs: number;
  readonly files: Promise<ReadonlyMap<RelativePath, FileStatus>>;
}

/**
 * Looks small files up a page at a time, with their blocks, since a task's files are mostly neighbours. It stops
 * while pages do not pay, as under a low bandwidth limit or in a retry of scattered files.
 */
export class ReadAhead {
  readonly #nameNode: NameNode;
  readonly #prefix: Prefix;
  readonly #user: string;
  readonly #signal: AbortSignal;
  #pages: ListedPage[] = [];
  #credit = MAX_CREDIT / 2;

  /** Many readers wait for one page, so it is fetched under the store's own signal. */
  constructor(nameNode: NameNode, prefix: Prefix, user: string, signal: AbortSignal) {
    this.#nameNode = nameNode;
    this.#prefix = prefix;
    this.#user = user;
    this.#signal = signal;
  }

  /** Undefined if the file must be asked for by itself. That never means that it is absent. */
  async find(path: RelativePath): Promise<FileStatus | undefined> {
    const directory = parentOf(path);
    const name = nameOf(path);
    const searched = new Set<ListedPage>();
    for (;;) {
      const nowMs = performance.now();
      if (this.#pages[0] !== undefined && nowMs - this.#pages[0].askedMs > FRESH_MS) {
        this.#pages = this.#pages.filter((page) => nowMs - page.askedMs <= FRESH_MS);
      }
      const page =
        this.#pages.findLast(
          (known) => known.directory === directory && known.firstName <= name && !searched.has(known),
        ) ?? (this.#credit > 0 ? this.#fetch(directory, name) : undefined);
      const status = page && (await page.files).get(name);
      if (status !== undefined && this.#isPlainlyReadable(status)) {
        this.#credit = Math.min(MAX_CREDIT, this.#credit + LOOKUP_COST);
        return status;
      }
      if (page === undefined || status !== undefined || page.firstName === name) {
        this.#credit = Math.min(MAX_CREDIT, this.#credit + 1);
        return undefined;
      }
      searched.add(page);
    }
  }

  #fetch(directory: RelativePath, firstName: RelativePath): ListedPage {
    const page = { directory, firstName, askedMs: performance.now(), files: this.#list(directory, firstName) };
    this.#pages.push(page);
    return page;
  }

  async #list(directory: RelativePath, firstName: RelativePath): Promise<Map<RelativePath, FileStatus>> {
    // A listing starts after a name. This one sorts just before the wanted one, and after nearly all others.
    const name = bytesOf(firstName);
    const startAfter = Buffer.concat([name.subarray(0, -1), Buffer.of(name.readUInt8(name.length - 1) - 1)]);
    try {
      const { entries } = await this.#nameNode.listing(this.#prefix.resolve(directory), startAfter, true, this.#signal);
      this.#credit -= LOOKUP_COST + entries.length;
      return new Map(entries.map((status) => [pathFrom(status.name), status]));
    } catch {
      // Asking for the file itself will give the error that belongs to it.
      this.#credit -= LOOKUP_COST;
      return new Map();
    }
  }

  /** A listing hands out blocks without asking whether the user may read them. In any doubt, the NameNode decides. */
  #isPlainlyReadable({ permission, owner, flags, blocks }: FileStatus): boolean {
    if (permission === null || blocks === null || flags & HAS_ACL_FLAG || permission.bits & HAS_ACL_BIT) return false;
    const needed = owner === this.#user ? 0o400 : 0o044;
    return (permission.bits & needed) === needed;
  }
}
