import { asStoreWide } from '../../../model/ferry-error.ts';
import { parentOf, pathFrom, ROOT, type RelativePath } from '../../../model/relative-path.ts';
import { storeError, type Operation } from '../../net/errors.ts';
import { wholePath, type FileServer, type Found } from './file-server.ts';

/** A job's folder on a server: what reading it and writing it have in common. */
export class ServerFolder {
  protected readonly server: FileServer;
  protected readonly prefix: string;
  #realTop: string | undefined;

  constructor(server: FileServer, prefix: string) {
    this.server = server;
    this.prefix = pathFrom(prefix);
  }

  async check(signal: AbortSignal): Promise<void> {
    const operation = this.rootDoing('reach');
    const root = await this.server
      .stat(operation, signal)
      .catch((error: unknown) => Promise.reject(asStoreWide(error)));
    if (root?.kind !== 'directory') throw storeError('unavailable', 'the server has no such folder', operation);
  }

  close(): void {
    this.server.close();
  }

  protected operation(operation: string, path: RelativePath): Operation {
    return path === ROOT ? this.rootDoing(operation) : { verb: operation, path: wholePath(this.prefix, path) };
  }

  /** Throws if the way to a directory leads through a link. A server follows those without a word. */
  protected async refuseLinkIn(directory: RelativePath, operation: Operation, signal: AbortSignal): Promise<void> {
    if (this.server.realPath === undefined || directory === ROOT) return;
    const realPathOf = async (path: RelativePath): Promise<string | undefined> =>
      this.server.realPath?.(
        { ...this.operation(operation.verb, path), shownPath: operation.shownPath ?? operation.path },
        signal,
      );
    this.#realTop ??= (await realPathOf(ROOT))?.replace(/\/?$/, '/');
    if ((await realPathOf(directory)) === `${this.#realTop}${directory}`) return;
    // Some servers only spell the path in a way of their own.
    for (let path = directory; path !== ROOT; path = parentOf(path)) {
      if ((await this.server.stat(this.operation(operation.verb, path), signal))?.kind === 'symlink')
        throw storeError('conflict', 'a directory on its path is now a symbolic link', operation);
    }
  }

  /** The job's own folder may be a link. */
  private rootDoing(operation: string): Operation {
    return { verb: operation, path: wholePath(this.prefix, ROOT), followsLink: true };
  }
}

export function versionOf({ id, sizeBytes, mtimeUs }: Found): string {
  return `${id ?? ''}:${sizeBytes}:${mtimeUs}`;
}
