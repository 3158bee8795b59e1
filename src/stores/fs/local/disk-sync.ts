import { closeSync, openSync } from 'node:fs';
import { release } from 'node:os';
import { callInPool, requireSuccess } from '../../../system/libc.ts';

/**
 * Makes everything on one local disk durable with a single `syncfs`.
 *
 * Linux reports a failed write to each descriptor that was open when it happened, but to only the first of those
 * opened later. So this keeps one descriptor from before the first write, and after an error it never reports success
 * again.
 */
export class DiskSync {
  readonly #fd: number;
  #last: Promise<void> = Promise.resolve();
  #next: Promise<void> | undefined;
  #isClosed = false;

  constructor(folder: string) {
    this.#fd = openSync(folder, 'r');
  }

  /** Before Linux 5.8, `syncfs` reports no errors. */
  static get reportsErrors(): boolean {
    return release().localeCompare('5.8', 'en', { numeric: true }) >= 0;
  }

  /** Callers that arrive while one sync runs share the next. */
  sync(): Promise<void> {
    this.#next ??= this.#last = this.#last.then(async () => {
      this.#next = undefined;
      requireSuccess(await callInPool('syncfs', this.#fd));
    });
    return this.#next;
  }

  close(): void {
    if (!this.#isClosed) this.#last.finally(() => closeSync(this.#fd)).catch(() => {});
    this.#isClosed = true;
  }
}
