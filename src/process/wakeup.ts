import { watch, writeFileSync, type FSWatcher } from 'node:fs';
import { join } from 'node:path';
import type { Role } from '../model/member.ts';

export type Listener = Role | 'console';

const RING = '\n';

/**
 * Tells another process that the ledger has news for it, so that nothing waits on a poll. It is only a hint: every
 * listener also looks by itself now and then, so a ring that is lost costs time and nothing else.
 */
export interface Wakeup {
  notify(...listeners: Listener[]): void;
  listen(listener: Listener): Sleeper;
}

/** The bell on one machine: a write to a file that is watched. */
export class FileWakeup implements Wakeup {
  readonly #directory: string;

  constructor(directory: string) {
    this.#directory = directory;
  }

  notify(...listeners: Listener[]): void {
    for (const listener of listeners) {
      try {
        writeFileSync(this.#path(listener), RING, { flag: 'r+' });
      } catch {
        // Nobody has listened yet.
      }
    }
  }

  listen(listener: Listener): Sleeper {
    const sleeper = new Sleeper();
    try {
      writeFileSync(this.#path(listener), RING, { mode: 0o600 });
      const watcher: FSWatcher = watch(this.#path(listener), { persistent: false }, () => sleeper.wake());
      watcher.on('error', () => watcher.close());
    } catch {
      // The disk is full, or the machine has run out of watches.
    }
    return sleeper;
  }

  #path(listener: Listener): string {
    return join(this.#directory, `.${listener}.bell`);
  }
}

/** A sleep that can be cut short. A wake that comes while nobody sleeps cuts the next sleep short. */
export class Sleeper {
  #isDue = false;
  #endSleep: (() => void) | undefined;

  wake(): void {
    this.#isDue = true;
    this.#endSleep?.();
  }

  async sleep(atMostMs: number): Promise<void> {
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, this.#isDue ? 0 : atMostMs);
      this.#endSleep = () => {
        clearTimeout(timer);
        resolve();
      };
    });
    this.#endSleep = undefined;
    this.#isDue = false;
  }
}
