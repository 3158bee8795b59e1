import { parentOf, ROOT, type RelativePath } from '../../../model/relative-path.ts';
import { storeError } from '../../net/errors.ts';
import type { FileStatus } from '../file-system.ts';
import { FolderOperations, type FileOperation } from '../operation.ts';

export interface LinkRequests {
  /** Returns the path with all symbolic links resolved, or an empty string if the server will not say. */
  realPath(operation: FileOperation, signal: AbortSignal): Promise<string>;
  stat(operation: FileOperation, signal: AbortSignal): Promise<FileStatus | undefined>;
}

/** An SFTP server silently follows the symbolic links in a path. This finds those below the job's folder. */
export class LinkGuard {
  readonly #operations: FolderOperations;
  readonly #requests: LinkRequests;
  #realPrefix: string | undefined;

  constructor(prefix: string, requests: LinkRequests) {
    this.#operations = new FolderOperations(prefix);
    this.#requests = requests;
  }

  /** Throws `conflict` if a directory above the operation's path is a link. */
  refuseLinkAbove(operation: FileOperation, signal: AbortSignal): Promise<void> {
    return this.#refuseLinkIn(parentOf(operation.relativePath), operation, signal);
  }

  /** Throws `conflict` if the operation's directory, or one above it, is a link. */
  refuseLinkAtOrAbove(operation: FileOperation, signal: AbortSignal): Promise<void> {
    return this.#refuseLinkIn(operation.relativePath, operation, signal);
  }

  async #refuseLinkIn(directory: RelativePath, operation: FileOperation, signal: AbortSignal): Promise<void> {
    if (directory === ROOT) return;
    const shownPath = operation.shownPath ?? operation.path;
    const on = (path: RelativePath): FileOperation => ({ ...this.#operations.on(operation.verb, path), shownPath });
    this.#realPrefix ??= (await this.#requests.realPath(on(ROOT), signal)).replace(/\/?$/, '/');
    if ((await this.#requests.realPath(on(directory), signal)) === this.#realPrefix + directory) return;
    // Another path is no proof of a link: some servers only spell paths in a way of their own.
    for (let path = directory; path !== ROOT; path = parentOf(path)) {
      if ((await this.#requests.stat(on(path), signal))?.kind === 'symlink')
        throw storeError('conflict', 'a directory on its path is now a symbolic link', operation);
    }
  }
}
