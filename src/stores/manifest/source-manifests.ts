// Loads the manifests of a source as its directories are listed, and joins their lines with the listings.

import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { pathKeyOf, type Entry, type PathAndKind } from '../../model/entry.ts';
import { escapeLine } from '../../model/escape.ts';
import { FerryError, hasKind } from '../../model/ferry-error.ts';
import { parseLine, type ManifestLine, type ManifestReference, type RemovalLine } from '../../model/manifest.ts';
import { isPackPath } from '../../model/pack.ts';
import {
  childOf,
  isSafePath,
  parentOf,
  pathFrom,
  ROOT,
  withAncestors,
  type RelativePath,
} from '../../model/relative-path.ts';
import { isReserved } from '../../model/reserved-names.ts';
import { SpillMap } from '../../util/spill-map.ts';
import type { ListingPage, Source } from '../contract/source.ts';
import { withMethods } from '../middleware/intercept.ts';
import {
  findManifests,
  nameIn,
  readPart,
  withManifestErrors,
  type FoundManifest,
  type ManifestHolder,
} from './files.ts';
import { LineIndex, type IndexedLine } from './line-index.ts';

export interface ManifestOptions {
  /** The folders that make up the source. */
  readonly holders: readonly ManifestHolder[];
  /** The file of the index. If it is empty, a temporary file is used. */
  readonly indexPath: string;
  /** The source lists a symbolic link as its target. */
  readonly followsLinks?: boolean;
  /** A bucket's key may hold what would lead a path out of its subtree. */
  readonly allowsAnyName?: boolean;
  /** The scan may begin below a directory that has a manifest, as that of a child job does. */
  readonly beginsBelowTop?: boolean;
  /** Hears of the manifests of a directory, and of those that do not count, before they are used. */
  onFound(manifests: readonly FoundManifest[], ignored: readonly string[]): void | Promise<void>;
  /** Hears of each part that has been read, which shows that a long load goes on. */
  onPart?(): void;
}

export class SourceManifests {
  /**
   * The source, with listings in which each entry has its `manifest`. They also show the entries that a manifest lists and
   * the source lacks, so that each of those gets a task, and fails by name. A packed file is such an entry too, and
   * is read from its pack. The packs themselves are not shown.
   */
  readonly source: Source;
  readonly #plain: Source;
  readonly #options: ManifestOptions;
  readonly #loaded = new Map<RelativePath, Promise<void>>();
  /** With `beginsBelowTop`, the directories at which the scan has begun. */
  readonly #beginnings = new Set<RelativePath>();
  #index: LineIndex | undefined;

  constructor(source: Source, options: ManifestOptions) {
    this.#plain = source;
    this.#options = options;
    this.source = withMethods(source, {
      list: (directory, cursor, signal) => this.#list(directory, cursor, signal),
      lookUp: source.lookUp && ((path, signal) => this.#lookUp(path, signal)),
      close: () => {
        this.#index?.close();
        source.close();
      },
    });
  }

  /** What the manifests say about a directory. Its own manifest is known only once the directory has been listed. */
  describe(path: RelativePath): ManifestReference | undefined {
    return this.#openIndex()?.linesOf(parentOf(path), [{ path, kind: 'directory' }])[0]?.reference;
  }

  /** Reads only the headers of the manifests in a directory, and returns a line that one of them has for that directory. */
  async topOf(root: RelativePath, signal: AbortSignal): Promise<ManifestLine | undefined> {
    const { manifests } = await findManifests(this.#options.holders[0] as ManifestHolder, root, signal);
    const top = manifests.find(({ header }) => header.top !== undefined)?.header.top;
    return top && (parseLine(JSON.stringify(top)) as ManifestLine);
  }

  /** Brings the index up to date with the manifests in one directory, once. */
  load(root: RelativePath, signal: AbortSignal): Promise<void> {
    const loading = this.#loaded.get(root) ?? this.#load(root, signal);
    this.#loaded.set(root, loading);
    loading.catch(() => this.#loaded.delete(root));
    return loading;
  }

  /** `.ferry/` may come on any page. Most directories have one page, and the others are asked for it by name. */
  async *#list(directory: RelativePath, cursor: string | undefined, signal: AbortSignal): AsyncGenerator<ListingPage> {
    if (this.#options.beginsBelowTop) await this.#loadAbove(directory, signal);
    const pages = this.#pagesOf(directory, cursor, signal);
    try {
      const first = await pages.next();
      const second = first.done
        ? first
        : await pages.next().catch((error: unknown) => ({ error, done: false, value: undefined }));
      if (!second.done && this.#plain.capabilities.hasFewHandles && !this.#loaded.has(directory)) {
        await pages.return();
        await this.load(directory, signal);
        return yield* this.#list(directory, cursor, signal);
      }
      const mayHaveManifest = cursor !== undefined || !second.done || first.value?.hasOwnFolder === true;
      if (mayHaveManifest || this.#openIndex()?.rootsAbove(directory).includes(directory))
        await this.load(directory, signal);
      const all = (async function* (): AsyncGenerator<ListingPage> {
        if (!first.done) yield first.value;
        if ('error' in second) throw second.error;
        if (!second.done) yield second.value;
        yield* pages;
      })();
      const index = this.#openIndex();
      if (!index?.rootsAbove(directory).length) yield* all;
      else yield* this.#withLines(index, directory, all, cursor === undefined);
    } finally {
      await pages.return();
    }
  }

  async #loadAbove(directory: RelativePath, signal: AbortSignal): Promise<void> {
    const ancestors = withAncestors([parentOf(directory)]);
    if (ancestors.some((path) => this.#beginnings.has(path))) return;
    for (const path of ancestors) await this.load(path, signal);
    this.#beginnings.add(directory);
  }

  /** A directory that a manifest lists and the source lacks is empty, so that each file in it is found missing. */
  async *#pagesOf(
    path: RelativePath,
    cursor: string | undefined,
    signal: AbortSignal,
  ): AsyncGenerator<ListingPage, void> {
    let hasListed = false;
    try {
      for await (const page of this.#plain.list(path, cursor, signal)) {
        hasListed = true;
        yield page;
      }
    } catch (error) {
      if (hasListed || path === ROOT || !hasKind(error, 'not-found', 'conflict')) throw error;
      const line = this.#openIndex()?.linesOf(parentOf(path), [{ path, kind: 'directory' }])[0];
      if (line === undefined || line?.reference.root === path) throw error;
      await this.#plain.check(signal);
    }
  }

  /** The pages have no cursor, since only a listing from the start shows what is missing. */
  async *#withLines(
    index: LineIndex,
    directory: RelativePath,
    pages: AsyncIterable<ListingPage>,
    isFromStart: boolean,
  ): AsyncGenerator<ListingPage> {
    const seen = new SpillMap<true>();
    try {
      for await (const { entries: listed, cursor } of pages) {
        const entries = listed.filter(({ path }) => !isPackPath(path) || !index.hasPack(path));
        for (const entry of entries) seen.set(pathKeyOf(entry), true);
        const lines = index.linesOf(directory, entries);
        yield {
          entries: entries.map((entry, at) => this.#withLine(entry, lines[at])),
          cursor: isFromStart ? undefined : cursor,
        };
      }
      for (const expected of isFromStart ? index.entriesIn(directory) : []) {
        const entries = missingAmong(
          index,
          directory,
          expected.filter((entry) => !seen.has(pathKeyOf(entry))),
        );
        if (entries.length > 0) yield { entries, cursor: undefined };
      }
    } finally {
      seen.close();
    }
  }

  async #lookUp(path: RelativePath, signal: AbortSignal): Promise<Entry | undefined> {
    const directory = parentOf(path);
    const entry = await this.#plain.lookUp?.(path, signal);
    const index = this.#openIndex();
    for (const root of index?.rootsAbove(directory) ?? []) await this.load(root, signal);
    if (!index?.rootsAbove(directory).length) return entry;
    if (entry !== undefined) return this.#withLine(entry, index.linesOf(directory, [entry])[0]);
    return missingAmong(index, directory, [
      { path, kind: 'file' },
      { path, kind: 'directory' },
    ])[0];
  }

  /** An entry takes the kind that its line has, so that a file which has become something else still gets a task. */
  #withLine(entry: Entry, indexed: IndexedLine | null | undefined): Entry {
    if (!indexed)
      return entry.kind === 'directory' || isReserved(entry.path) ? entry : { ...entry, isNotInManifest: true };
    const { line, reference } = indexed;
    if (line.type === 'symlink' && this.#options.followsLinks) return entry;
    const sizeBytes = line.type === 'file' ? entry.sizeBytes : 0;
    return { ...entry, kind: line.type, sizeBytes, linkKey: linkKeyOf(indexed), manifest: reference };
  }

  async #load(root: RelativePath, signal: AbortSignal): Promise<void> {
    const found = await Promise.all(this.#options.holders.map((holder) => findManifests(holder, root, signal)));
    const manifests = found.flatMap((each) => each.manifests);
    const ignored = found.flatMap(({ warnings }) => warnings);
    if (manifests.length + ignored.length > 0) await this.#options.onFound(manifests, ignored);
    for (const manifest of withoutAbandoned(manifests))
      await withManifestErrors(manifest, async () => requireOtherFolders(manifest, manifests));
    const index = manifests.length === 0 ? this.#openIndex() : (this.#index ??= new LineIndex(this.#options.indexPath));
    if (index === undefined) return;
    const byName = new Map(manifests.map((manifest) => [nameIn(manifest.holder, manifest.path), manifest]));
    const current = index.keepOnly(root, new Map([...byName].map(([name, manifest]) => [name, digestOf(manifest)])));
    for (const [name, manifest] of byName) {
      if (current.includes(name)) continue;
      const { source, top, parts, packs, isWhole } = manifest.header;
      const id = index.addManifest(root, name, source);
      // A manifest that is not whole may lack the members of its latest packs. Those packs are then copied as they are.
      if (packs !== undefined && isWhole) index.addPack(id, childOf(root, pathFrom(packs)));
      await withManifestErrors(manifest, async () => {
        if (top !== undefined) index.addLines(id, root, this.#parse([JSON.stringify(top)], true));
        for (const part of parts) {
          index.addLines(id, root, this.#parse(await readPart(manifest, part, signal), false));
          this.#options.onPart?.();
        }
      });
      index.setDigest(id, digestOf(manifest));
    }
  }

  *#parse(texts: readonly string[], isTop: boolean): Generator<[string, ManifestLine | RemovalLine]> {
    for (const text of texts) {
      const line = parseLine(text);
      if (isTop ? line.path === ROOT && 'type' in line && line.type === 'directory' : isSafePath(line.path))
        yield [text, line];
      else if (!this.#options.allowsAnyName)
        throw new FerryError(
          'manifest',
          `it lists the path ${escapeLine(Buffer.from(line.path, 'latin1'))}, which is not below its folder`,
        );
    }
  }

  /** Most sources have no manifest, and get no index. Another thread may make it at any time. */
  #openIndex(): LineIndex | undefined {
    const { indexPath } = this.#options;
    if (this.#index === undefined && indexPath !== '' && existsSync(indexPath)) this.#index = new LineIndex(indexPath);
    return this.#index;
  }
}

/** Takes what `onFound` hears, and says what an operator must know about it. */
export function warningsAbout(manifests: readonly FoundManifest[], ignored: readonly string[]): string[] {
  const doubts = withoutAbandoned(manifests).flatMap(({ holder, path, header }) => {
    const subject = `the job that wrote the manifest ${nameIn(holder, path)}`;
    if (!header.isWhole) return `${subject} has not ended its run, so that manifest is not whole`;
    return header.hasFailures ? `${subject} has failed to copy some files of its own source` : [];
  });
  return [...new Set([...ignored, ...doubts])];
}

/** Leaves out the manifest of a job that was given up, if a later job has copied the same source to its end. */
export function withoutAbandoned(manifests: readonly FoundManifest[]): FoundManifest[] {
  const headers = manifests.map(({ header }) => header);
  return manifests.filter(
    ({ header: { isWhole, id, source, host, startedMs } }) =>
      isWhole ||
      !headers.some(
        (other) =>
          other.isWhole &&
          other.id !== id &&
          other.source === source &&
          other.host === host &&
          other.startedMs > startedMs,
      ),
  );
}

/** Throws unless each folder to which the manifest's job has written is among the source's, in the same state. */
function requireOtherFolders({ header }: FoundManifest, all: readonly FoundManifest[]): void {
  for (const [index, { path, isUsed }] of header.folders.entries()) {
    const other = all.find((each) => each.header.id === header.id && each.header.folder === index)?.header;
    if (other === undefined && isUsed) {
      const remedy = 'add it with srcOverflowPrefix, or as a further folder of verify';
      throw new FerryError(
        'manifest',
        `its job has also written to ${escapeLine(path)}, and the source lacks that folder or its manifest; ${remedy}`,
      );
    }
    if (other !== undefined && other.isWhole && header.isWhole && other.revision < header.revision && isUsed)
      throw new FerryError('manifest', `the folder that was ${escapeLine(path)} is from an earlier run of its job`);
  }
}

function missingAmong(index: LineIndex, directory: RelativePath, candidates: readonly PathAndKind[]): Entry[] {
  return index.linesOf(directory, candidates).flatMap((indexed, at): Entry[] => {
    const { path } = candidates[at] as PathAndKind;
    if (indexed === undefined || indexed?.reference.root === path) return [];
    if (indexed === null) return [{ path, kind: 'directory', sizeBytes: 0, mtimeUs: 0 }];
    const { line, reference } = indexed;
    const { type: kind, sizeBytes, mtimeUs, member } = line;
    const manifest: ManifestReference =
      member === undefined
        ? reference
        : { ...reference, member: [childOf(reference.root, member[0]), member[1], member[2]] };
    return [{ path, kind, sizeBytes, mtimeUs, linkKey: linkKeyOf(indexed), manifest }];
  });
}

/** A manifest can link only files of its own subtree, and only those that it gives the same size and time. */
function linkKeyOf({ line, reference, source }: IndexedLine): string | undefined {
  if (line.linkKey === undefined) return undefined;
  const fields = [reference.root, source, line.linkKey, line.sizeBytes, line.mtimeUs, line.target];
  return createHash('sha256').update(JSON.stringify(fields)).digest('base64url').slice(0, 22);
}

function digestOf({ header: { source, top, parts, packs, isWhole } }: FoundManifest): string {
  return createHash('sha256')
    .update(JSON.stringify([source, top, parts, packs && isWhole]))
    .digest('hex');
}
