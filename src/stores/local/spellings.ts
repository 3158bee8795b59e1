import { promises } from 'node:fs';
import { codeOf } from '../../model/ferry-error.ts';
import { nameOf, parentOf, type RelativePath } from '../../model/relative-path.ts';
import type { Folder } from './folder.ts';
import { failure, fromSystemError } from './system-errors.ts';

/**
 * Guards a destination that takes `a` and `A` for one name. Without it, two files of the source would both be
 * counted as transferred, and one of them be lost.
 */
export class Spellings {
  readonly #folder: Folder;
  #listed: { directory: RelativePath; names: Set<string> } | undefined;

  constructor(folder: Folder) {
    this.#folder = folder;
  }

  /** For a path that the destination says exists: throws unless it does so with exactly this spelling. */
  async refuseTwin(path: RelativePath): Promise<void> {
    const directory = parentOf(path);
    if (this.#listed?.directory === directory && this.#listed.names.has(nameOf(path))) return;
    const whole = this.#folder.prefix.resolve(directory);
    let names: Set<string>;
    try {
      names = new Set(await promises.readdir(whole, 'latin1'));
    } catch (error) {
      throw fromSystemError(error, 'list', whole);
    }
    this.#listed = { directory, names };
    if (names.has(nameOf(path))) return;
    const detail = 'the destination ignores letter case, and holds this name in another spelling';
    throw failure('conflict', detail, 'write', this.#folder.prefix.resolve(path));
  }

  /** A hard link claims a free name in one step. Where there are none, two threads can still race for it. */
  async rename(from: RelativePath, to: RelativePath): Promise<void> {
    const { prefix, calls } = this.#folder;
    try {
      await promises.link(prefix.resolve(from), prefix.resolve(to));
    } catch (error) {
      if (codeOf(error) === 'ENOENT') throw error;
      if ((await this.#folder.lstat(to)) !== undefined) await this.refuseTwin(to);
      await calls.rename(prefix.resolve(from), prefix.resolve(to));
    }
    // After a crash, both names may be links to one file, and `rename` then leaves both.
    await promises.rm(prefix.resolve(from), { force: true });
  }
}
