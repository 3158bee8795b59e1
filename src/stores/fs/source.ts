import type { Entry } from '../../model/entry.ts';
import { childOf, isSafePath, parentOf, ROOT, type RelativePath } from '../../model/relative-path.ts';
import type { ListingPage, Source, SourceCapabilities, SourceFile } from '../contract/source.ts';
import type { FileStat } from '../contract/store.ts';
import { storeError } from '../net/errors.ts';
import { withoutOwnFolder } from '../own-folder.ts';
import { withUniqueNames } from '../unique-names.ts';
import type { DirectoryEntry, ReadableFileSystem } from './file-system.ts';
import { FolderOperations, type FileOperation } from './operation.ts';

/** A job's folder on any file system, as a source. */
export class FileSystemSource implements Source {
  readonly capabilities: SourceCapabilities;
  readonly readWhole: Source['readWhole'];
  readonly readLink: Source['readLink'];
  readonly lookUp: Source['lookUp'];
  readonly #fileSystem: ReadableFileSystem;
  readonly #operations: FolderOperations;

  constructor(fileSystem: ReadableFileSystem, prefix: string) {
    this.#fileSystem = fileSystem;
    this.#operations = new FolderOperations(prefix);
    this.capabilities = fileSystem.capabilities;
    const readWhole = fileSystem.readWhole?.bind(fileSystem);
    this.readWhole = readWhole && (({ path }, into) => readWhole(path, into));
    const readLink = fileSystem.readLink?.bind(fileSystem);
    this.readLink = readLink && ((path, signal) => readLink(this.#operations.on('read the link', path), signal));
    const lookUp = fileSystem.lookUp?.bind(fileSystem);
    if (lookUp !== undefined) {
      this.lookUp = async (path, signal) => {
        const found = await lookUp(this.#operations.on('look up', path), signal);
        const entries = found === undefined ? [] : [entryOf(found, this.#operations.on('list', parentOf(path)))];
        return (await withoutOwnFolder(this, entries, signal))[0];
      };
    }
  }

  check(signal: AbortSignal): Promise<void> {
    return this.#fileSystem.check(this.#operations.on('reach', ROOT), signal);
  }

  async stat(path: RelativePath, signal: AbortSignal): Promise<FileStat | undefined> {
    if (path !== ROOT && !isSafePath(path)) return undefined;
    return this.#fileSystem.stat(this.#operations.on('look up', path), signal, { isExact: true });
  }

  list(directory: RelativePath, cursor: string | undefined, signal: AbortSignal): AsyncGenerator<ListingPage> {
    const operation = this.#operations.on('list', directory);
    const pages = this.#pages(operation, cursor, signal);
    return this.#fileSystem.capabilities.mayGarbleNames ? withUniqueNames(pages, operation) : pages;
  }

  open({ path, sizeBytes }: Entry, signal: AbortSignal): Promise<SourceFile> {
    return this.#fileSystem.open(this.#operations.on('read', path), signal, sizeBytes);
  }

  close(): void {
    this.#fileSystem.close();
  }

  async *#pages(
    operation: FileOperation,
    cursor: string | undefined,
    signal: AbortSignal,
  ): AsyncGenerator<ListingPage> {
    for await (const page of this.#fileSystem.list(operation, cursor, signal)) {
      const all = page.entries.map((listed) => entryOf(listed, operation));
      const entries = await withoutOwnFolder(this, all, signal);
      yield { entries, cursor: page.cursor, hasOwnFolder: entries.length < all.length };
    }
  }
}

/** Throws for a name such as `..` or `a/b`, with which a server could lead the copy out of its directory. */
function entryOf(listed: DirectoryEntry, listing: FileOperation): Entry {
  const { kind, sizeBytes, mtimeUs, versionNumber: version, fileId, linkKey, allocatedBytes } = listed;
  const { metadata, lacksAttributes, isOpaque, isOpen } = listed;
  const name = listed.name as RelativePath;
  if (name.includes('/') || !isSafePath(name))
    throw storeError('io', 'the server lists a name that cannot be', listing);
  const path = childOf(listing.relativePath, name);
  return {
    path,
    kind,
    sizeBytes,
    mtimeUs,
    version,
    fileId,
    linkKey,
    allocatedBytes,
    metadata,
    lacksAttributes,
    isOpaque,
    isOpen,
  };
}
