import { setTimeout as sleep } from 'node:timers/promises';
import type { CompiledQuery, DatabaseConnection, Driver, QueryResult } from 'kysely';
import type { LimitFunction } from 'p-limit';
import { codeOf, FerryError } from '../../model/ferry-error.ts';
import { LedgerOutage } from '../engine.ts';
import { SCHEMA, type Session } from './session.ts';

/** The id of the advisory lock that every write takes. It is "ferry" in ASCII. */
const WRITE_LOCK = 0x6665727279;
const LOCK_NOT_AVAILABLE = '55P03';
const FROZEN_SECONDS = 5;

const BEGIN = `begin isolation level read committed; set local lock_timeout = '${FROZEN_SECONDS}s';
  select pg_advisory_xact_lock(${WRITE_LOCK})`;

/** A client that freezes or is disconnected during a write would block all others, so its session is ended. */
const TERMINATE_FROZEN_HOLDER = `select pg_terminate_backend(pid) from pg_locks join pg_stat_activity using (pid)
  where locktype = 'advisory' and granted and datname = current_database()
    and (classid::bigint << 32 | objid::bigint) = ${WRITE_LOCK}
    and wait_event_type = 'Client' and state_change < clock_timestamp() - interval '${FROZEN_SECONDS - 1} seconds'`;

export interface WriteRules {
  /** Whether each write first takes the ledger's single lock, as it does in SQLite, even outside a transaction. */
  readonly isLocking: boolean;
  /** Returns the id of the member that must be active for a write to be accepted. */
  fence?(): number | undefined;
  onOutage?(): void;
}

/** Runs Kysely's queries on one session, in the order in which they were made. */
export class SessionDriver implements Driver {
  readonly #session: Session;
  readonly #oneAtATime: LimitFunction;
  readonly #rules: WriteRules;

  constructor(session: Session, oneAtATime: LimitFunction, rules: WriteRules) {
    this.#session = session;
    this.#oneAtATime = oneAtATime;
    this.#rules = rules;
  }

  async init(): Promise<void> {}

  acquireConnection(): Promise<SessionConnection> {
    // The id is read before waiting, so that a queued write cannot count as the write of a member that joins later.
    const memberId = this.#rules.fence?.();
    return new Promise((resolve, reject) => {
      const hold = (): Promise<void> =>
        new Promise((release) => resolve(new SessionConnection(this.#session, this.#rules, memberId, release)));
      this.#oneAtATime(() => this.#session.connect().then(hold)).catch(reject);
    });
  }

  beginTransaction(connection: SessionConnection): Promise<void> {
    return connection.begin();
  }

  commitTransaction(connection: SessionConnection): Promise<void> {
    return connection.commit();
  }

  rollbackTransaction(connection: SessionConnection): Promise<void> {
    return connection.rollBack();
  }

  async releaseConnection(connection: SessionConnection): Promise<void> {
    connection.release();
  }

  async destroy(): Promise<void> {}
}

class SessionConnection implements DatabaseConnection {
  readonly release: () => void;
  readonly #session: Session;
  readonly #rules: WriteRules;
  readonly #memberId: number | undefined;
  #isInTransaction = false;

  constructor(session: Session, rules: WriteRules, memberId: number | undefined, release: () => void) {
    this.#session = session;
    this.#rules = rules;
    this.#memberId = memberId;
    this.release = release;
  }

  async executeQuery<Row>(query: CompiledQuery): Promise<QueryResult<Row>> {
    const needsOwnTransaction =
      this.#rules.isLocking && !this.#isInTransaction && query.query.kind !== 'SelectQueryNode';
    try {
      if (needsOwnTransaction) await this.begin();
      const { rows, rowCount } = await this.#session.query(query.sql, query.parameters);
      if (needsOwnTransaction) await this.commit();
      return { rows: rows as Row[], numAffectedRows: BigInt(rowCount ?? 0) };
    } catch (error) {
      if (needsOwnTransaction) await this.rollBack();
      if (error instanceof LedgerOutage) this.#rules.onOutage?.();
      throw error;
    }
  }

  streamQuery(): never {
    throw new Error('the ledger streams no query');
  }

  async begin(): Promise<void> {
    this.#isInTransaction = true;
    try {
      while (!(await this.#lock())) {
        await this.#session.query(TERMINATE_FROZEN_HOLDER);
        await sleep(10);
      }
      if (this.#memberId === undefined) return;
      const activeMemberQuery = `select 1 from ${SCHEMA}.members where id = $1 and state = 'active'`;
      if ((await this.#session.query(activeMemberQuery, [this.#memberId])).rowCount === 0)
        throw new FerryError('refused', 'this daemon was silent for too long, and is no longer an active member');
    } catch (error) {
      await this.rollBack();
      throw error;
    }
  }

  async commit(): Promise<void> {
    // After a failed statement, the server answers a commit by rolling back.
    const { command } = await this.#session.query('commit');
    this.#isInTransaction = false;
    if (command !== 'COMMIT') throw new Error('the ledger rolled a change back');
  }

  async rollBack(): Promise<void> {
    if (this.#isInTransaction) await this.#session.query('rollback').catch(() => this.#session.drop());
    this.#isInTransaction = false;
  }

  async #lock(): Promise<boolean> {
    try {
      await this.#session.query(BEGIN);
      return true;
    } catch (error) {
      if (codeOf(error) !== LOCK_NOT_AVAILABLE) throw error;
      await this.#session.query('rollback');
      return false;
    }
  }
}
