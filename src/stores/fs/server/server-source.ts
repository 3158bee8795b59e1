import type { Entry } from '../../../model/entry.ts';
import { childOf, isPlain, parentOf, ROOT, type RelativePath } from '../../../model/relative-path.ts';
import type { Held, Page, Source, SourceAbilities, SourceFile } from '../../contract.ts';
import { changed, storeError } from '../../net/errors.ts';
import { ServerFolder, versionOf } from './server-folder.ts';

export class ServerSource extends ServerFolder implements Source {
  readonly abilities: SourceAbilities = this.server.abilities;
  readonly readLink: Source['readLink'] = this.server.readLink && this.#readLink;

  async stat(path: RelativePath, signal: AbortSignal): Promise<Held | undefined> {
    return path === ROOT || isPlain(path) ? this.server.stat(this.doing('look up', path), signal, true) : undefined;
  }

  async *list(directory: RelativePath, cursor: string | undefined, signal: AbortSignal): AsyncGenerator<Page> {
    const doing = this.doing('list', directory);
    await this.refuseLinkIn(directory, doing, signal);
    for await (const page of this.server.list(doing, cursor, signal)) {
      const entries = page.found.map(({ name, kind, sizeBytes, mtimeUs, id, isUndescribed }): Entry => {
        if (name.includes('/') || !isPlain(name as RelativePath))
          throw storeError('io', 'the server lists a name that cannot be', doing);
        return { path: childOf(directory, name as RelativePath), kind, sizeBytes, mtimeUs, version: id, isUndescribed };
      });
      yield { entries, cursor: page.cursor };
    }
  }

  async open({ path }: Entry, signal: AbortSignal): Promise<SourceFile> {
    const doing = this.doing('read', path);
    const [found] = await Promise.all([
      this.server.stat(doing, signal, true),
      this.refuseLinkIn(parentOf(path), doing, signal),
    ]);
    if (found === undefined) throw storeError('not-found', 'no such file', doing);
    if (found.kind !== 'file') throw storeError('conflict', 'it is no longer a plain file', doing);
    await this.server.requireReadable?.(doing, found, signal);
    const { sizeBytes, mtimeUs, access } = found;
    return {
      sizeBytes,
      mtimeUs,
      access,
      version: versionOf(found),
      signature: { sizeBytes, mtimeUs, version: found.id },
      range: (offsetBytes, lengthBytes, rangeSignal) =>
        this.server.read(doing, offsetBytes, lengthBytes, sizeBytes, rangeSignal),
      confirm: async (confirmSignal) => {
        const [now] = await Promise.all([
          this.server.stat(doing, confirmSignal),
          this.refuseLinkIn(parentOf(path), doing, confirmSignal),
        ]);
        if (now === undefined || versionOf(now) !== versionOf(found)) throw changed(doing);
      },
      close: async () => {},
    };
  }

  async #readLink(path: RelativePath, signal: AbortSignal): Promise<Buffer> {
    const doing = this.doing('read the link', path);
    await this.refuseLinkIn(parentOf(path), doing, signal);
    return this.server.readLink!(doing, signal);
  }
}
