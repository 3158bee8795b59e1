import { pathKeyOf, type Entry } from '../../model/entry.ts';
import { FerryError, hasKind } from '../../model/ferry-error.ts';
import { Prefix, ROOT, type RelativePath } from '../../model/relative-path.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import { SpillMap } from '../../util/spill-map.ts';
import type { ListingPage, Source, SourceCapabilities, SourceFile, WholeFile } from '../contract/source.ts';
import type { FileStat } from '../contract/store.ts';

const PAGE_ENTRIES = 500;
/** No file has this change time, so an entry that is listed with it always gets a task. */
const NEVER_RECORDED = -1;

export interface SourceFolder {
  readonly prefix: string;
  readonly source: Source;
}

/**
 * Several folders as one source, as `destOverflowPrefix` has left them. A directory may be in any number of them. A file
 * that is in two fails, since copying either would lose the other.
 */
export class PooledSource implements Source {
  readonly capabilities: SourceCapabilities;
  readonly #folders: readonly SourceFolder[];

  constructor(folders: readonly SourceFolder[]) {
    this.#folders = folders;
    const all = folders.map(({ source }) => source.capabilities);
    this.capabilities = all.reduce((most, each) => (each.concurrency > most.concurrency ? each : most));
  }

  async check(signal: AbortSignal): Promise<void> {
    for (const { source } of this.#folders) await source.check(signal);
  }

  async stat(path: RelativePath, signal: AbortSignal): Promise<FileStat | undefined> {
    return (await this.#holderOf(path, signal)).source.stat(path, signal);
  }

  /** The further folders are listed first, so that the first one, which is usually the fullest, need not be held. */
  async *list(directory: RelativePath, _cursor: string | undefined, signal: AbortSignal): AsyncGenerator<ListingPage> {
    const [first, ...others] = this.#folders as [SourceFolder, ...SourceFolder[]];
    const further = new SpillMap<Entry | null>();
    const absences: unknown[] = [];
    let hasOwnFolder = false;
    try {
      for (const folder of others) {
        for await (const page of pagesOf(folder, directory, absences, signal)) {
          hasOwnFolder ||= page.hasOwnFolder === true;
          for (const listed of page.entries) {
            // Each folder has inode numbers of its own.
            const entry = {
              ...listed,
              locator: folder.prefix,
              fileId: listed.fileId && `${folder.prefix}${listed.fileId}`,
            };
            const earlier = further.get(pathKeyOf(entry));
            further.set(pathKeyOf(entry), earlier ? listedTwice(earlier) : entry);
          }
        }
      }
      for await (const page of pagesOf(first, directory, absences, signal)) {
        const entries = page.entries.map((entry) => {
          if (!further.get(pathKeyOf(entry))) return entry;
          further.set(pathKeyOf(entry), null);
          return listedTwice(entry);
        });
        yield { entries, cursor: undefined, hasOwnFolder: hasOwnFolder || page.hasOwnFolder };
      }
      if (absences.length === this.#folders.length)
        throw absences.find((error) => hasKind(error, 'conflict')) ?? absences[0];
      let entries: Entry[] = [];
      for (const key of further.keys()) {
        const entry = further.get(key);
        if (!entry || entries.push(entry) < PAGE_ENTRIES) continue;
        yield { entries, cursor: undefined, hasOwnFolder };
        entries = [];
      }
      if (entries.length > 0 || hasOwnFolder) yield { entries, cursor: undefined, hasOwnFolder };
    } finally {
      further.close();
    }
  }

  async open(listed: Entry, signal: AbortSignal): Promise<SourceFile> {
    return (await this.#holderOf(listed.path, signal)).source.open(listed, signal);
  }

  async readWhole(listed: Entry, into: Buffer): Promise<WholeFile | undefined> {
    const holder = await this.#holderOf(listed.path, NEVER_ABORTED).catch(() => undefined);
    return holder?.source.readWhole?.(listed, into);
  }

  async readLink(path: RelativePath, signal: AbortSignal): Promise<Buffer> {
    return (await this.#holderOf(path, signal)).source.readLink?.(path, signal) as Promise<Buffer>;
  }

  close(): void {
    for (const { source } of this.#folders) source.close();
  }

  /** If no folder has the path, this returns the first, whose error then says so. */
  async #holderOf(path: RelativePath, signal: AbortSignal): Promise<SourceFolder> {
    if (path === ROOT) return this.#folders[0] as SourceFolder;
    const found = await Promise.all(this.#folders.map(({ source }) => source.lookUp?.(path, signal)));
    const [holder, other] = this.#folders.filter((_, index) => found[index] !== undefined);
    if (holder === undefined) return this.#folders[0] as SourceFolder;
    if (other === undefined || found.every((entry) => (entry?.kind ?? 'directory') === 'directory')) return holder;
    throw new FerryError(
      'conflict',
      `the source's folder ${other.prefix} has the same name; remove the wrong one of the two`,
      {
        operation: 'read',
        path: new Prefix(holder.prefix).resolve(path),
      },
    );
  }
}

/** If the folder has no such directory, the error is added to `absences`. */
async function* pagesOf(
  { source }: SourceFolder,
  directory: RelativePath,
  absences: unknown[],
  signal: AbortSignal,
): AsyncGenerator<ListingPage> {
  let hasListed = false;
  try {
    for await (const page of source.list(directory, undefined, signal)) {
      hasListed = true;
      yield page;
    }
  } catch (error) {
    if (hasListed || !hasKind(error, 'not-found', 'conflict')) throw error;
    // Under a lost mount, every directory seems to be missing.
    await source.check(signal);
    absences.push(error);
  }
}

function listedTwice(entry: Entry): Entry {
  return entry.kind === 'directory' ? entry : { ...entry, version: NEVER_RECORDED, linkKey: undefined };
}
