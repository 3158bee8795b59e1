import { sql, type RawBuilder, type Selectable } from 'kysely';
import { FerryError } from '../model/ferry-error.ts';
import { HEARTBEAT_TIMEOUT_MS, type Member, type MemberReport, type Role } from '../model/member.ts';
import { isAlive, ownIdentity, ownPidScope, processName } from '../system/process-identity.ts';
import { fromJson, toJson } from './codecs/codec.ts';
import { MEMBER_REPORT_CODEC } from './codecs/member-report.ts';
import type { Engine } from './engine.ts';
import type { Database, Schema } from './schema.ts';
import { reserve } from './sequences.ts';

/** How long a member that has gone stays in the list. */
const RETENTION_MS = 24 * 3_600_000;
/** The time of the PostgreSQL server. Heartbeats use it, so that a wrong clock on one machine has no effect. */
export const SERVER_NOW_MS = sql<number>`(extract(epoch from clock_timestamp()) * 1000)`;

type Row = Selectable<Schema['members']> & { now_ms: number };

/**
 * The daemons that use this ledger. A member on this machine is dead as soon as its process is. A member on another
 * machine is dead when its heartbeats have stopped.
 */
export class Members {
  readonly #engine: Engine;

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  /** Returns the members, oldest first, including those that have gone recently. */
  async all(): Promise<Member[]> {
    return (await this.#rows(this.#engine.unfenced)).map((row) => ({
      id: row.id,
      name: processName(row),
      role: row.role,
      state: row.state,
      host: row.host,
      pid: row.pid,
      home: row.home,
      isAlive: isPresent(row) && !this.#hasDied(row) && !this.#hasTimedOut(row),
      report: fromJson(MEMBER_REPORT_CODEC, row.report),
    }));
  }

  /** Adds this process as a standby member, and returns its id. From then on, it can write only while it is active. */
  async join(role: Role, home: string, report: MemberReport): Promise<number> {
    const own = ownIdentity();
    const space = ownPidScope();
    const id = await this.#engine.unfenced.transaction().execute(async (transaction) => {
      const newId = await reserve(transaction, 'member', 1);
      for (const row of await this.#rows(transaction)) {
        const isSuperseded = row.role === role && row.host === own.host && row.home === home;
        const isSelf = row.space === space && row.pid === own.pid;
        if (isPresent(row) && !isSelf && !this.#hasDied(row) && !this.#hasTimedOut(row)) {
          // Each machine needs its own host name. The names of workers depend on that, and so does the check that a
          // folder is the same on two machines.
          if (row.host !== own.host || row.space === space) continue;
          const remedy = `give each its own host name or, if this one has just restarted, wait ${HEARTBEAT_TIMEOUT_MS / 1000} s`;
          throw new FerryError('refused', `another machine or user works on the ledger as ${own.host}; ${remedy}`);
        }
        if (!isSuperseded && row.now_ms - row.seen_ms < RETENTION_MS) continue;
        await endLeasesOf(transaction, row);
        await transaction.deleteFrom('members').where('id', '=', row.id).execute();
      }
      const columns = { role, home, space, report: toJson(MEMBER_REPORT_CODEC, report), seen_ms: this.#nowMs() };
      await transaction
        .insertInto('members')
        .values({ ...own, ...columns, id: newId, state: 'standby' })
        .execute();
      return newId;
    });
    this.#engine.fenceTo(id);
    return id;
  }

  /** Makes a standby member active. Returns false while another master or tracker is active. */
  async activate(id: number, role: Role): Promise<boolean> {
    const isRoleFree = async (database: Database): Promise<boolean> =>
      role === 'worker' ||
      !(await this.#rows(database)).some((row) => row.role === role && row.state === 'active' && row.id !== id);
    if (!(await isRoleFree(this.#engine.unfenced))) return false;
    return this.#engine.unfenced.transaction().execute(async (transaction) => {
      if (!(await isRoleFree(transaction))) return false;
      const update = transaction.updateTable('members').set({ state: 'active' }).where('id', '=', id);
      return (await update.where('state', 'in', ['standby', 'active']).executeTakeFirstOrThrow()).numUpdatedRows > 0n;
    });
  }

  /** Returns the ledger's time, or undefined if the member has expired or left. */
  async heartbeat(id: number, report: MemberReport): Promise<number | undefined> {
    const row = await (this.#engine.nonBlocking ?? this.#engine.unfenced)
      .updateTable('members')
      .set({ seen_ms: this.#nowMs(), report: toJson(MEMBER_REPORT_CODEC, report) })
      .where('id', '=', id)
      .where('state', 'in', ['standby', 'active'])
      .returning('seen_ms')
      .executeTakeFirst();
    return row?.seen_ms;
  }

  /**
   * Marks dead members as lost, ends their leases, and returns their names. With `includesTimedOut`, it does the same
   * for members whose heartbeats have stopped.
   */
  async expire(includesTimedOut: boolean): Promise<string[]> {
    const expiredIn = async (database: Database): Promise<Row[]> =>
      (await this.#rows(database)).filter(
        (row) => isPresent(row) && (this.#hasDied(row) || (includesTimedOut && this.#hasTimedOut(row))),
      );
    if ((await expiredIn(this.#engine.unfenced)).length === 0) return [];
    return this.#engine.unfenced.transaction().execute(async (transaction) => {
      const names: string[] = [];
      for (const row of await expiredIn(transaction)) {
        const update = transaction.updateTable('members').set({ state: 'lost' }).where('id', '=', row.id);
        // A heartbeat takes no lock, so one may have arrived since the row was read. Its sender has then been told that
        // it may continue to write, and must not expire.
        if ((await update.where('seen_ms', '=', row.seen_ms).executeTakeFirstOrThrow()).numUpdatedRows === 0n) continue;
        await endLeasesOf(transaction, row);
        names.push(`${row.role} ${processName(row)}`);
      }
      return names;
    });
  }

  leave(id: number): Promise<void> {
    return this.#engine.unfenced.transaction().execute(async (transaction) => {
      const update = transaction.updateTable('members').set({ state: 'left', seen_ms: this.#nowMs() });
      for (const row of await update.where('id', '=', id).returningAll().execute()) await endLeasesOf(transaction, row);
    });
  }

  #rows(database: Database): Promise<Row[]> {
    return database.selectFrom('members').selectAll().select(this.#nowMs().as('now_ms')).orderBy('id').execute();
  }

  #nowMs(): RawBuilder<number> {
    return this.#engine.nonBlocking === undefined ? sql`${Date.now()}` : SERVER_NOW_MS;
  }

  #hasDied(row: Row): boolean {
    return (this.#engine.nonBlocking === undefined || row.space === ownPidScope()) && !isAlive(row);
  }

  #hasTimedOut(row: Row): boolean {
    return this.#engine.nonBlocking !== undefined && row.now_ms - row.seen_ms > HEARTBEAT_TIMEOUT_MS;
  }
}

function isPresent({ state }: Row): boolean {
  return state === 'standby' || state === 'active';
}

async function endLeasesOf(transaction: Database, row: Selectable<Schema['members']>): Promise<void> {
  await transaction
    .updateTable('tasks')
    .set({ worker: null })
    .where('run_id', 'in', transaction.selectFrom('runs').select('id').where('state', '=', 'running'))
    .where('state', '=', 'dispatched')
    .where('worker', '=', processName(row))
    .execute();
}
