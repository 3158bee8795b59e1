import { watch, writeFileSync, type FSWatcher } from 'node:fs';
import { join } from 'node:path';
import type { Role } from '../model/member.ts';

export type Listener = Role | 'console';

const WAKEUP_CONTENT = '\n';

/**
 * Tells another process that the ledger has changed, so that it need not wait for its next poll. A wake-up is only a
 * hint. Every listener also polls, so a lost wake-up only costs time.
 */
export interface Wakeup {
  notify(...listeners: Listener[]): void;
  listen(listener: Listener): Sleeper;
}

/** Sends wake-ups within one machine, by writing to a file that the listener watches. */
export class FileWakeup implements Wakeup {
  readonly #directory: string;

  constructor(directory: string) {
    this.#directory = directory;
  }

  notify(...listeners: Listener[]): void {
    for (const listener of listeners) {
      try {
        writeFileSync(this.#path(listener), WAKEUP_CONTENT, { flag: 'r+' });
      } catch {
        // The file does not exist until a process listens.
      }
    }
  }

  listen(listener: Listener): Sleeper {
    const sleeper = new Sleeper();
    try {
      writeFileSync(this.#path(listener), WAKEUP_CONTENT, { mode: 0o600 });
      const watcher: FSWatcher = watch(this.#path(listener), { persistent: false }, () => sleeper.wake());
      watcher.on('error', () => watcher.close());
    } catch {
      // The disk is full, or the machine has no inotify watches left. The listener then relies on polling.
    }
    return sleeper;
  }

  #path(listener: Listener): string {
    return join(this.#directory, `.${listener}.bell`);
  }
}

/** A sleep that `wake` ends early. If `wake` is called between two sleeps, the next sleep ends at once. */
export class Sleeper {
  #hasPendingWakeup = false;
  #endSleep: (() => void) | undefined;

  wake(): void {
    this.#hasPendingWakeup = true;
    this.#endSleep?.();
  }

  async sleep(timeoutMs: number): Promise<void> {
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, this.#hasPendingWakeup ? 0 : timeoutMs);
      this.#endSleep = () => {
        clearTimeout(timer);
        resolve();
      };
    });
    this.#endSleep = undefined;
    this.#hasPendingWakeup = false;
  }
}
