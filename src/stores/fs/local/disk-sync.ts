import { closeSync, openSync } from 'node:fs';
import { release } from 'node:os';
import { callAsync, requireSuccess } from '../../../system/libc.ts';

/**
 * Makes everything on one local disk durable with a single `syncfs`.
 *
 * Linux reports a failed write to each descriptor that was open when the write failed, but only to the first of those
 * that are opened later. So this class opens its descriptor before the first write. After an error it never reports
 * success again.
 */
export class DiskSync {
  readonly #fd: number;
  /** The latest sync. Each one is chained to the one before, and so inherits its error. */
  #last: Promise<void> = Promise.resolve();
  /** The sync that waits for the running one, if there is any. */
  #next: Promise<void> | undefined;
  #isClosed = false;

  constructor(folder: string) {
    this.#fd = openSync(folder, 'r');
  }

  /** Before Linux 5.8, `syncfs` reports no errors. */
  static get reportsErrors(): boolean {
    return release().localeCompare('5.8', 'en', { numeric: true }) >= 0;
  }

  /** All callers that arrive while one sync is running share the next one. */
  sync(): Promise<void> {
    if (this.#next !== undefined) return this.#next;
    this.#last = this.#last.then(async () => {
      this.#next = undefined;
      requireSuccess(await callAsync('syncfs', this.#fd));
    });
    this.#next = this.#last;
    return this.#next;
  }

  close(): void {
    if (!this.#isClosed) this.#last.finally(() => closeSync(this.#fd)).catch(() => {});
    this.#isClosed = true;
  }
}
