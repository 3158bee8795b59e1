// Builds the first argument of each `FileSystem` method: the path to act on, and the words for an error message.

import type { FerryError } from '../../model/ferry-error.ts';
import { pathFrom, ROOT, type RelativePath } from '../../model/relative-path.ts';
import { storeError, type Operation } from '../net/errors.ts';

/** Its `path` is the full path. That has no final `/`, unless it is the root of the file system. */
export interface FileOperation extends Operation {
  /** The same path, below the job's folder. */
  readonly relativePath: RelativePath;
}

/** Makes the operations on the paths below one job's folder. */
export class FolderOperations {
  readonly #prefix: string;

  constructor(prefix: string) {
    this.#prefix = pathFrom(prefix);
  }

  /** `verb` completes "cannot …" in a message. Only the job's folder itself may be a symbolic link. */
  on(verb: string, relativePath: RelativePath): FileOperation {
    if (relativePath !== ROOT) return { verb, path: this.#prefix + relativePath, relativePath };
    return { verb, path: this.#prefix.replace(/(?<=.)\/$/, ''), relativePath, followsLink: true };
  }

  /** An operation on a temporary. Its messages name `shownPath`, the file that the operator knows. */
  onTemporary(verb: string, relativePath: RelativePath, shownPath: RelativePath): FileOperation {
    return { verb, path: this.#prefix + relativePath, relativePath, shownPath: this.#prefix + shownPath };
  }
}

export function notPlainFileError(operation: Operation): FerryError {
  return storeError('conflict', 'it is no longer a plain file', operation);
}
