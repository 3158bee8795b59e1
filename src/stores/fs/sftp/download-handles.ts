import type { Operation } from '../../net/errors.ts';
import type { FileStatus } from '../file-system.ts';
import { attributesOfHandle, statusOf } from './attributes.ts';
import { closeHandle, type OpenHandle } from './open-handle.ts';

/** A range's use of one of the file's handles. */
export interface HandleLoan {
  readonly file: OpenHandle;
  giveBack(): void;
}

/**
 * The handles that the ranges of one file share. None is closed before the whole file has been read, because a mailbox
 * removes the file then.
 */
export class DownloadHandles {
  readonly #open: () => Promise<OpenHandle>;
  readonly #operation: Operation;
  /** How many ranges are using each handle. */
  readonly #userCounts = new Map<OpenHandle, number>();
  #first: Promise<void> | undefined;
  #mayOpenSecond: boolean;
  #isClosed = false;

  /** With `mayOpenSecond`, ranges that are read at once get a second handle, which is mostly on another connection. */
  constructor(open: () => Promise<OpenHandle>, operation: Operation, mayOpenSecond: boolean) {
    this.#open = open;
    this.#operation = operation;
    this.#mayOpenSecond = mayOpenSecond;
  }

  async borrow(): Promise<HandleLoan> {
    this.#first ??= this.#addHandle();
    await this.#first;
    const isAllInUse = [...this.#userCounts.values()].every((count) => count > 0);
    if (isAllInUse && this.#mayOpenSecond) {
      this.#mayOpenSecond = false;
      await this.#addHandle().catch(() => {});
    }
    const [file] = [...this.#userCounts].reduce((least, each) => (each[1] < least[1] ? each : least));
    const count = (change: number): void => {
      if (!this.#isClosed) this.#userCounts.set(file, (this.#userCounts.get(file) ?? 0) + change);
    };
    count(1);
    return { file, giveBack: () => count(-1) };
  }

  /** Returns the status that the open file had last, if it was opened and the server gives that. It throws nothing. */
  async close(): Promise<FileStatus | undefined> {
    this.#isClosed = true;
    const files = [...this.#userCounts.keys()];
    this.#userCounts.clear();
    const asking = files[0] && attributesOfHandle(files[0], this.#operation).stat();
    const [stats] = await Promise.all([
      asking?.catch(() => undefined),
      ...files.map((file) => closeHandle(file, this.#operation).catch(() => {})),
    ]);
    const status = stats && statusOf(stats);
    return status?.lacksAttributes ? undefined : status;
  }

  async #addHandle(): Promise<void> {
    const file = await this.#open();
    this.#userCounts.set(file, 0);
    if (this.#isClosed) await this.close();
  }
}
