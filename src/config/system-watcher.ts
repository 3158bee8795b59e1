import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../model/ferry-error.ts';
import { readSettingsText } from './read-text.ts';
import { parseSystemFile, type SystemSettings } from './system-file.ts';

const POLL_MS = 1000;
const REREAD_DELAY_MS = 200;

export interface WatchLog {
  info(message: string): void;
  error(message: string): void;
}

/**
 * Reloads `sys.properties` when it is edited. It polls, because change events miss network mounts and editors that save
 * by renaming.
 */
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
    // A file that is being saved may be empty or incomplete, which would remove its limits. So two reads must agree.
    await sleep(REREAD_DELAY_MS, undefined, { ref: false });
    if (content !== ((await readSettingsText(this.#path)) ?? '')) return;

    const { settings, errors } = parseSystemFile(this.#path, content, this.#settings);
    for (const error of errors) this.#log.error(`${error} (the last good value stays)`);
    if (this.#content !== undefined) this.#log.info(`read an edit to ${this.#path}`);
    this.#content = content;
    this.#settings = settings;
  }
}
