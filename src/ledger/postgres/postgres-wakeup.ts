import { setTimeout as sleep } from 'node:timers/promises';
import { sql } from 'kysely';
import { Sleeper, type Wakeup, type Listener } from '../../process/wakeup.ts';
import type { Database } from '../schema.ts';
import { Session } from './session.ts';

const CHECK_MS = 5000;
const LAST_RING_MS = 1000;

/** The bell across machines, on `LISTEN` and `NOTIFY`. */
export class PostgresWakeup implements Wakeup {
  readonly #url: string;
  readonly #side: Database;
  readonly #due = new Set<Listener>();
  readonly #closing = new AbortController();
  #ringing: Promise<unknown> = Promise.resolve();

  constructor(url: string, side: Database) {
    this.#url = url;
    this.#side = side;
  }

  /** Rings that come while one is on its way share the next. */
  notify(...listeners: Listener[]): void {
    const isScheduled = this.#due.size > 0;
    for (const listener of listeners) this.#due.add(listener);
    if (isScheduled) return;
    this.#ringing = this.#ringing.then(() => {
      const calls = Array.from(this.#due, (listener) => sql`pg_notify(${`ferry_${listener}`}, '')`);
      this.#due.clear();
      return sql`select ${sql.join(calls)}`.execute(this.#side).catch(() => {});
    });
  }

  listen(listener: Listener): Sleeper {
    const sleeper = new Sleeper();
    const session = new Session(this.#url, CHECK_MS, async (client) => {
      await client.on('notification', () => sleeper.wake()).query(`listen ferry_${listener}`);
      sleeper.wake();
    });
    this.#closing.signal.addEventListener('abort', () => session.close());
    void this.#keepOpen(session);
    return sleeper;
  }

  async close(): Promise<void> {
    await Promise.race([this.#ringing, sleep(LAST_RING_MS, undefined, { ref: false })]);
    this.#closing.abort();
  }

  async #keepOpen(session: Session): Promise<void> {
    while (!this.#closing.signal.aborted) {
      await session
        .connect()
        .then(() => session.query(''))
        .catch(() => {});
      await sleep(CHECK_MS, undefined, { ref: false });
    }
  }
}
