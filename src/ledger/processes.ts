import { isAlive, type ProcessIdentity } from '../runtime/process-identity.ts';
import type { Role } from '../runtime/programs.ts';
import type { Database } from './schema.ts';

/** `run` starts `transient` daemons, which the last `run` to end stops. A `leaving` one has been told to stop. */
export type Tenure = 'permanent' | 'transient' | 'leaving';

export interface ProcessRecord extends ProcessIdentity {
  readonly role: Role | 'run';
  readonly tenure: Tenure;
}

/** Who works on this ledger. A row counts only while its process lives, so `kill -9` leaves no stale lock. */
export class Processes {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Includes each role's last daemon, even if it is dead. */
  async all(): Promise<ProcessRecord[]> {
    return (await this.#database.selectFrom('processes').selectAll().execute()) as ProcessRecord[];
  }

  async living(): Promise<ProcessRecord[]> {
    return (await this.all()).filter(isAlive);
  }

  /** False if another daemon already has the role. */
  join(record: ProcessRecord): Promise<boolean> {
    return this.#database.transaction().execute(async (transaction) => {
      const peers = (await new Processes(transaction).all()).filter((peer) => peer.role === record.role);
      if (record.role !== 'run' && peers.some(isAlive)) return false;
      for (const peer of peers) if (!isAlive(peer)) await remove(transaction, peer);
      await transaction.insertInto('processes').values(record).execute();
      return true;
    });
  }

  async setTenure(daemons: readonly ProcessRecord[], tenure: Tenure): Promise<void> {
    for (const { pid, birth } of daemons) {
      await this.#database
        .updateTable('processes')
        .set({ tenure })
        .where('pid', '=', pid)
        .where('birth', '=', birth)
        .where('tenure', '!=', 'leaving')
        .execute();
    }
  }

  /** Signs a `run` off, and returns the daemons that it should stop: none while another `run` needs them. */
  leaveRun(console: ProcessIdentity): Promise<ProcessRecord[]> {
    return this.#database.transaction().execute(async (transaction) => {
      await remove(transaction, console);
      const processes = new Processes(transaction);
      const living = await processes.living();
      if (living.some((record) => record.role === 'run')) return [];
      const transient = living.filter((record) => record.tenure === 'transient');
      await processes.setTenure(transient, 'leaving');
      return transient;
    });
  }
}

async function remove(database: Database, { pid, birth }: ProcessIdentity): Promise<void> {
  await database.deleteFrom('processes').where('pid', '=', pid).where('birth', '=', birth).execute();
}
