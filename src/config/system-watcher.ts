import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../model/ferry-error.ts';
import { readSettingsText } from './read-text.ts';
import { parseSystemFile, type SystemSettings } from './system-file.ts';

const POLL_MS = 1000;
const SETTLE_MS = 200;

export interface WatchLog {
  info(message: string): void;
  error(message: string): void;
}

/** Follows edits to `sys.properties`. It polls, since change events miss editors that rename, and network mounts. */
export class SystemWatcher {
  readonly #path: string;
  readonly #log: WatchLog;
  #settings: SystemSettings;
  #content: string | undefined;
  #readFailure: string | undefined;

  constructor(path: string, initial: SystemSettings, log: WatchLog) {
    this.#path = path;
    this.#settings = initial;
    this.#log = log;
  }

  get settings(): SystemSettings {
    return this.#settings;
  }

  async follow(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        await this.#poll();
        this.#readFailure = undefined;
      } catch (error) {
        if (this.#readFailure !== messageOf(error)) this.#log.error(`${messageOf(error)}; the last good values stay`);
        this.#readFailure = messageOf(error);
      }
      await sleep(POLL_MS, undefined, { ref: false });
    }
  }

  async #poll(): Promise<void> {
    const content = (await readSettingsText(this.#path)) ?? '';
    if (content === this.#content) return;
    // A file caught while it is being saved is empty or cut short, which would lift its limits.
    await sleep(SETTLE_MS, undefined, { ref: false });
    if (content !== ((await readSettingsText(this.#path)) ?? '')) return;

    const { settings, errors } = parseSystemFile(this.#path, content, this.#settings);
    for (const error of errors) this.#log.error(`${error} (the last good value stays)`);
    if (this.#content !== undefined) this.#log.info(`read an edit to ${this.#path}`);
    this.#content = content;
    this.#settings = settings;
  }
}
