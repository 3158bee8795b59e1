import fs from 'node:fs';
import { join } from 'node:path';
import { execute } from '../lab/programs.ts';
import { DATA_FOLDER } from './file-tree.ts';

/** A file system in memory, with a `DATA_FOLDER` in it. A trial can fill it, hide it and replace it. */
export class Volume {
  readonly mountPoint: string;
  readonly #sizeMebibytes: number;
  #mountCount = 0;
  #dataFd = -1;
  #isHidden = false;
  #watcher: fs.FSWatcher | undefined;

  private constructor(mountPoint: string, sizeMebibytes: number) {
    this.mountPoint = mountPoint;
    this.#sizeMebibytes = sizeMebibytes;
  }

  static async create(mountPoint: string, sizeMebibytes: number): Promise<Volume> {
    const volume = new Volume(mountPoint, sizeMebibytes);
    fs.mkdirSync(mountPoint);
    await volume.#mountEmpty();
    volume.#dataFd = fs.openSync(join(mountPoint, DATA_FOLDER), 'r');
    return volume;
  }

  /** A path to the data folder, which works also while the volume is hidden. */
  get directPath(): string {
    return `/proc/${process.pid}/fd/${this.#dataFd}/`;
  }

  /** Reports each name that comes or goes directly in the data folder, until the volume is replaced. */
  watchNames(listener: (name: string) => void): void {
    this.#watcher = fs.watch(this.directPath, (_, name) => listener(name ?? ''));
  }

  /** Uses up all free space, and returns a function that frees it again. */
  fill(): () => void {
    const fd = fs.openSync(`${this.directPath}../filler`, 'w');
    fs.rmSync(`${this.directPath}../filler`);
    try {
      const block = Buffer.alloc(1024 ** 2);
      for (;;) fs.writeSync(fd, block);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOSPC') throw error;
    }
    return () => fs.closeSync(fd);
  }

  /** Mounts a volume with an empty data folder over this one. Resolves with a function that takes it away again. */
  async hide(): Promise<(() => Promise<void>) | undefined> {
    if (this.#isHidden) return undefined;
    this.#isHidden = true;
    await this.#mountEmpty();
    return async () => {
      await this.#unmount();
      this.#isHidden = false;
    };
  }

  /** Mounts a new volume with a copy of the data in place of this one. The files have other inode numbers there. */
  async replace(): Promise<void> {
    await this.#mountEmpty();
    await execute('cp', ['-a', `${this.directPath}.`, join(this.mountPoint, DATA_FOLDER)]);
    fs.closeSync(this.#dataFd);
    this.#dataFd = fs.openSync(join(this.mountPoint, DATA_FOLDER), 'r');
  }

  async remove(): Promise<void> {
    this.#watcher?.close();
    fs.closeSync(this.#dataFd);
    while (this.#mountCount > 0) await this.#unmount();
  }

  async #mountEmpty(): Promise<void> {
    await execute('mount', ['-t', 'tmpfs', '-o', `size=${this.#sizeMebibytes}m`, 'tmpfs', this.mountPoint]);
    this.#mountCount += 1;
    fs.mkdirSync(join(this.mountPoint, DATA_FOLDER), { recursive: true });
  }

  async #unmount(): Promise<void> {
    await execute('umount', ['--lazy', this.mountPoint]);
    this.#mountCount -= 1;
  }
}
