import type { Entry } from '../../../model/entry.ts';
import { childOf, isPlain, parentOf, ROOT, type RelativePath } from '../../../model/relative-path.ts';
import type { FileStat, ListingPage, Source, SourceCapabilities, SourceFile } from '../../contract.ts';
import { changedError, storeError } from '../../net/errors.ts';
import { ServerFolder, versionOf } from './server-folder.ts';

export class ServerSource extends ServerFolder implements Source {
  readonly capabilities: SourceCapabilities = this.server.capabilities;
  readonly readLink: Source['readLink'] = this.server.readLink && this.#readLink;

  async stat(path: RelativePath, signal: AbortSignal): Promise<FileStat | undefined> {
    return path === ROOT || isPlain(path) ? this.server.stat(this.operation('look up', path), signal, true) : undefined;
  }

  async *list(directory: RelativePath, cursor: string | undefined, signal: AbortSignal): AsyncGenerator<ListingPage> {
    const operation = this.operation('list', directory);
    await this.refuseLinkIn(directory, operation, signal);
    for await (const page of this.server.list(operation, cursor, signal)) {
      const entries = page.found.map(({ name, kind, sizeBytes, mtimeUs, id, lacksAttributes }): Entry => {
        if (name.includes('/') || !isPlain(name as RelativePath))
          throw storeError('io', 'the server lists a name that cannot be', operation);
        return {
          path: childOf(directory, name as RelativePath),
          kind,
          sizeBytes,
          mtimeUs,
          version: id,
          lacksAttributes,
        };
      });
      yield { entries, cursor: page.cursor };
    }
  }

  async open({ path }: Entry, signal: AbortSignal): Promise<SourceFile> {
    const operation = this.operation('read', path);
    const [found] = await Promise.all([
      this.server.stat(operation, signal, true),
      this.refuseLinkIn(parentOf(path), operation, signal),
    ]);
    if (found === undefined) throw storeError('not-found', 'no such file', operation);
    if (found.kind !== 'file') throw storeError('conflict', 'it is no longer a plain file', operation);
    await this.server.requireReadable?.(operation, found, signal);
    const { sizeBytes, mtimeUs, access } = found;
    return {
      sizeBytes,
      mtimeUs,
      access,
      version: versionOf(found),
      signature: { sizeBytes, mtimeUs, version: found.id },
      range: (offsetBytes, lengthBytes, rangeSignal) =>
        this.server.read(operation, offsetBytes, lengthBytes, sizeBytes, rangeSignal),
      requireUnchanged: async (confirmSignal) => {
        const [now] = await Promise.all([
          this.server.stat(operation, confirmSignal),
          this.refuseLinkIn(parentOf(path), operation, confirmSignal),
        ]);
        if (now === undefined || versionOf(now) !== versionOf(found)) throw changedError(operation);
      },
      close: async () => {},
    };
  }

  async #readLink(path: RelativePath, signal: AbortSignal): Promise<Buffer> {
    const operation = this.operation('read the link', path);
    await this.refuseLinkIn(parentOf(path), operation, signal);
    return this.server.readLink!(operation, signal);
  }
}
