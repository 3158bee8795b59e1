import { promises, type BigIntStats } from 'node:fs';
import { codeOf } from '../../../model/ferry-error.ts';
import { parentOf, ROOT, type Prefix, type RelativePath } from '../../../model/relative-path.ts';
import { isNotFound } from './system-errors.ts';
import { realFolderOf } from './volumes.ts';

/** Follows the symbolic links of a source, for `symlinks=follow`. */
export class LinkFollower {
  readonly #prefix: Prefix;
  readonly #destinationFolders: readonly string[];

  /** `destinationFolders` are the folders that the job writes. No link may make it read them. */
  constructor(prefix: Prefix, destinationFolders: readonly string[]) {
    this.#prefix = prefix;
    this.#destinationFolders = destinationFolders.map(realFolderOf);
  }

  /**
   * Returns undefined for a link that is broken, that leads to a directory above it, or that leads to a destination.
   */
  async targetOf(path: RelativePath): Promise<BigIntStats | undefined> {
    const fullPath = this.#prefix.resolve(path);
    let target: BigIntStats;
    try {
      target = await promises.stat(fullPath, { bigint: true });
    } catch (error) {
      if (isNotFound(error) || codeOf(error) === 'ELOOP') return undefined;
      throw error;
    }
    if (!target.isDirectory()) return target;

    const realPath = `${await promises.realpath(fullPath, 'latin1')}/`.replace(/^\/\//, '/');
    if (this.#destinationFolders.some((folder) => folder.startsWith(realPath) || realPath.startsWith(folder)))
      return undefined;
    let ancestor = path;
    while (ancestor !== ROOT) {
      ancestor = parentOf(ancestor);
      const { dev, ino } = await promises.stat(this.#prefix.resolve(ancestor), { bigint: true });
      if (dev === target.dev && ino === target.ino) return undefined;
    }
    return target;
  }
}
