import { setTimeout as sleep } from 'node:timers/promises';
import { sql } from 'kysely';
import { Sleeper, type Wakeup, type Listener } from '../../process/wakeup.ts';
import type { Database } from '../schema.ts';
import { Session } from './session.ts';

const KEEP_ALIVE_MS = 5000;
const CLOSE_TIMEOUT_MS = 1000;

/** Sends wake-ups between machines with `LISTEN` and `NOTIFY`. */
export class PostgresWakeup implements Wakeup {
  readonly #url: string;
  readonly #database: Database;
  readonly #pending = new Set<Listener>();
  readonly #closing = new AbortController();
  #sending: Promise<unknown> = Promise.resolve();

  constructor(url: string, database: Database) {
    this.#url = url;
    this.#database = database;
  }

  /** Wake-ups that arrive while one query is in flight are sent together in the next. */
  notify(...listeners: Listener[]): void {
    const isScheduled = this.#pending.size > 0;
    for (const listener of listeners) this.#pending.add(listener);
    if (isScheduled) return;
    this.#sending = this.#sending.then(() => {
      const calls = Array.from(this.#pending, (listener) => sql`pg_notify(${`ferry_${listener}`}, '')`);
      this.#pending.clear();
      return sql`select ${sql.join(calls)}`.execute(this.#database).catch(() => {});
    });
  }

  listen(listener: Listener): Sleeper {
    const sleeper = new Sleeper();
    const session = new Session(this.#url, KEEP_ALIVE_MS, async (client) => {
      await client.on('notification', () => sleeper.wake()).query(`listen ferry_${listener}`);
      sleeper.wake();
    });
    this.#closing.signal.addEventListener('abort', () => session.close());
    void this.#keepOpen(session);
    return sleeper;
  }

  async close(): Promise<void> {
    await Promise.race([this.#sending, sleep(CLOSE_TIMEOUT_MS, undefined, { ref: false })]);
    this.#closing.abort();
  }

  async #keepOpen(session: Session): Promise<void> {
    while (!this.#closing.signal.aborted) {
      await session
        .connect()
        .then(() => session.query(''))
        .catch(() => {});
      await sleep(KEEP_ALIVE_MS, undefined, { ref: false });
    }
  }
}
