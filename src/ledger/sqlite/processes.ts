import { join } from 'node:path';
import type Sqlite from 'better-sqlite3';
import type { Role } from '../../model/member.ts';
import { isAlive, type ProcessIdentity } from '../../system/process-identity.ts';
import { openSqliteFile } from './sqlite-engine.ts';

/**
 * The command `run` starts `transient` daemons, and the last `run` to end stops them. A `leaving` daemon has been told
 * to stop. The column `tenure` stores this value.
 */
export type Lifetime = 'permanent' | 'transient' | 'leaving';

export interface ProcessRecord extends ProcessIdentity {
  readonly role: Role | 'run';
  readonly lifetime: Lifetime;
}

/**
 * The processes of one home. They have a file of their own, so that `stop` finds them even while a shared ledger is
 * unreachable. A row counts only while its process lives, so `kill -9` leaves no stale lock.
 */
export class Processes {
  readonly #database: Sqlite.Database;

  private constructor(database: Sqlite.Database) {
    this.#database = database;
  }

  static open(directory: string): Processes {
    const database = openSqliteFile(processesPath(directory));
    database.exec(`pragma synchronous = normal;
      create table if not exists processes (host text, pid integer, birth text, role text, tenure text)`);
    return new Processes(database);
  }

  /** Includes the processes that have died, and that the supervisor may be about to start again. */
  all(): ProcessRecord[] {
    return this.#database
      .prepare<[], ProcessRecord>('select host, pid, birth, role, tenure as lifetime from processes')
      .all();
  }

  living(): ProcessRecord[] {
    return this.all().filter(isAlive);
  }

  /** Adds a process. Returns false if another living daemon already has the role. */
  join(record: ProcessRecord): boolean {
    return this.#inTransaction(() => {
      const peers = this.all().filter((peer) => peer.role === record.role);
      if (record.role !== 'run' && peers.some(isAlive)) return false;
      for (const peer of peers) if (!isAlive(peer)) this.#remove(peer);
      this.#database.prepare('insert into processes values (@host, @pid, @birth, @role, @lifetime)').run(record);
      return true;
    });
  }

  /** Adds a daemon in place of one that crashed. Returns false if that one has since been stopped or replaced. */
  replaceCrashed(identity: ProcessIdentity, role: Role): boolean {
    return this.#inTransaction(() => {
      const crashed = this.all().find((peer) => peer.role === role && peer.lifetime !== 'leaving');
      return crashed !== undefined && this.join({ ...crashed, ...identity });
    });
  }

  setLifetime(daemons: readonly ProcessRecord[], lifetime: Lifetime): void {
    const update = "update processes set tenure = ? where pid = ? and birth = ? and tenure != 'leaving'";
    for (const { pid, birth } of daemons) this.#database.prepare(update).run(lifetime, pid, birth);
  }

  /**
   * Removes a `run` command, and returns the daemons that it must stop. There are none while another `run` needs them.
   */
  leaveRun(identity: ProcessIdentity): ProcessRecord[] {
    return this.#inTransaction(() => {
      this.#remove(identity);
      if (this.living().some((record) => record.role === 'run')) return [];
      const transient = this.all().filter((record) => record.lifetime === 'transient');
      this.setLifetime(transient, 'leaving');
      return transient;
    });
  }

  close(): void {
    this.#database.close();
  }

  #remove({ pid, birth }: ProcessIdentity): void {
    this.#database.prepare('delete from processes where pid = ? and birth = ?').run(pid, birth);
  }

  #inTransaction<Result>(change: () => Result): Result {
    return this.#database.transaction(change).immediate();
  }
}

export function processesPath(directory: string): string {
  return join(directory, 'processes.sqlite');
}
