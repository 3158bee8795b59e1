import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import winston from 'winston';
import { FerryError, messageOf } from '../model/ferry-error.ts';
import { logLine } from '../model/log-line.ts';
import { MIB } from '../model/units.ts';

const REPEAT_AFTER_MS = 60_000;
const CLOSE_TIMEOUT_MS = 1000;

/** A daemon's own log, such as `master.log`. */
export class DaemonLog {
  readonly #file: winston.transport;
  readonly #logger: winston.Logger;
  #lastRepeatedError = { message: '', loggedMs: 0 };

  constructor(filename: string) {
    this.#file = new winston.transports.File({ filename, maxsize: 16 * MIB, maxFiles: 5, tailable: true });
    this.#logger = winston.createLogger({
      format: winston.format.printf(({ level, message }) => logLine(Date.now(), level, String(message))),
      transports: [this.#file],
    });
    // A log that cannot be written must not stop the copy.
    this.#logger.on('error', () => {});
  }

  info(message: string): void {
    this.#logger.info(message);
  }

  error(message: string): void {
    this.#logger.error(message);
  }

  /** Logs an error that may occur every second. The same message is written at most once a minute. */
  repeatedError(message: string): void {
    if (
      message === this.#lastRepeatedError.message &&
      performance.now() - this.#lastRepeatedError.loggedMs < REPEAT_AFTER_MS
    )
      return;
    this.#lastRepeatedError = { message, loggedMs: performance.now() };
    this.error(message);
  }

  async close(): Promise<void> {
    this.#logger.end();
    await Promise.race([once(this.#file, 'finish'), sleep(CLOSE_TIMEOUT_MS)]).catch(() => {});
  }
}

/** Returns the text to log for an error. It includes the stack only if the error is a bug in ferry. */
export function describeError(error: unknown): string {
  const isExpected = error instanceof FerryError || !(error instanceof Error) || 'code' in error;
  return isExpected ? messageOf(error) : (error.stack ?? error.message);
}
