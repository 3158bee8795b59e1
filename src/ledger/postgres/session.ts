import pg from 'pg';
import { codeOf, messageOf } from '../../model/ferry-error.ts';
import { LedgerOutage } from '../engine.ts';

export const SCHEMA = 'ferry';
const CONNECT_TIMEOUT_MS = 5000;

/** Every number in the ledger fits a double, so 64-bit and decimal values are read as numbers. */
const TYPES = new pg.TypeOverrides();
for (const type of [pg.types.builtins.INT8, pg.types.builtins.NUMERIC]) TYPES.setTypeParser(type, Number);

export function clientConfig(url: string, queryTimeoutMs: number): pg.ClientConfig {
  return {
    connectionString: url,
    application_name: 'ferry',
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    query_timeout: queryTimeoutMs,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
  };
}

/** The server and the database, without the user and the password. */
function serverOf(url: string): string {
  const { host, pathname } = new URL(url);
  return host + pathname;
}

/** A connection to PostgreSQL that is made again whenever it is needed and has been lost. */
export class Session {
  readonly #url: string;
  readonly #queryTimeoutMs: number;
  readonly #prepare: (client: pg.Client) => Promise<unknown>;
  #client: pg.Client | undefined;

  constructor(url: string, queryTimeoutMs: number, prepare: (client: pg.Client) => Promise<unknown>) {
    this.#url = url;
    this.#queryTimeoutMs = queryTimeoutMs;
    this.#prepare = prepare;
  }

  /** Connects unless there is a connection. Calls must not overlap. */
  async connect(): Promise<void> {
    if (this.#client !== undefined) return;
    const client = new pg.Client({ ...clientConfig(this.#url, this.#queryTimeoutMs), types: TYPES });
    client.on('error', () => {
      if (this.#client === client) this.drop();
    });
    this.#client = client;
    try {
      await client.connect();
      // These settings make the server drop a client whose machine has gone. By default that takes hours.
      await client.query(`set search_path = ${SCHEMA}; set tcp_keepalives_idle = 10; set tcp_user_timeout = 60000`);
      await this.#prepare(client);
    } catch (error) {
      throw this.#dropForOutage(error);
    }
  }

  /** This method never reconnects, since the rest of a transaction must not run on a new connection. */
  async query(text: string, parameters: readonly unknown[] = []): Promise<pg.QueryResult> {
    if (this.#client === undefined) throw this.#dropForOutage('the connection was lost');
    try {
      return await this.#client.query(text, [...parameters]);
    } catch (error) {
      // Class 08 is a connection error, class 57 a server that is shutting down, and 25006 one that has become a
      // standby.
      const isRefusal = error instanceof pg.DatabaseError && !/^(08|57|25006)/.test(error.code ?? '');
      throw isRefusal ? error : this.#dropForOutage(error);
    }
  }

  /** Destroys the connection. Queries in flight fail, and the server rolls the transaction back. */
  drop(): void {
    this.#client?.connection.stream.destroy();
    this.#client = undefined;
  }

  /** Tells the server that the session ends, but does not wait, since the server may be unreachable. */
  close(): void {
    void this.#client?.end();
    this.drop();
  }

  #dropForOutage(error: unknown): LedgerOutage {
    this.drop();
    const cause = messageOf(error) || codeOf(error);
    return new LedgerOutage(`the ledger at ${serverOf(this.#url)} does not answer: ${cause}`, { cause: error });
  }
}
