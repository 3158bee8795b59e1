import { promises, type BigIntStats } from 'node:fs';
import { codeOf } from '../../../model/ferry-error.ts';
import { parentOf, ROOT, type Prefix, type RelativePath } from '../../../model/relative-path.ts';
import { isNotFound } from './system-errors.ts';
import { realFolderOf } from './volumes.ts';

/** Follows a source's symbolic links, where that leads somewhere and comes to an end. */
export class LinkFollower {
  readonly #prefix: Prefix;
  readonly #avoided: readonly string[];

  /** `avoided` are the folders that the job writes, which it must not come to read. */
  constructor(prefix: Prefix, avoided: readonly string[]) {
    this.#prefix = prefix;
    this.#avoided = avoided.map(realFolderOf);
  }

  /** Undefined for a link that is broken, that leads to a directory above it, or that leads to the destination. */
  async targetOf(path: RelativePath): Promise<BigIntStats | undefined> {
    const whole = this.#prefix.resolve(path);
    let target: BigIntStats;
    try {
      target = await promises.stat(whole, { bigint: true });
    } catch (error) {
      if (isNotFound(error) || codeOf(error) === 'ELOOP') return undefined;
      throw error;
    }
    if (!target.isDirectory()) return target;

    const real = `${await promises.realpath(whole, 'latin1')}/`.replace(/^\/\//, '/');
    if (this.#avoided.some((folder) => folder.startsWith(real) || real.startsWith(folder))) return undefined;
    for (let above = path; above !== ROOT;) {
      above = parentOf(above);
      const { dev, ino } = await promises.stat(this.#prefix.resolve(above), { bigint: true });
      if (dev === target.dev && ino === target.ino) return undefined;
    }
    return target;
  }
}
