import { poolStatuses } from '../app/status/pools.ts';
import { readStatus, type Surroundings } from '../app/status/status.ts';
import { readHosts } from '../config/hosts.ts';
import type { Daemon } from '../daemons/daemon.ts';
import type { StatusJson } from '../output/status/shapes.ts';
import { statusJson } from '../output/status/status-json.ts';

const KEPT_MS = 15_000;

type Outside = Omit<Surroundings, 'system'>;

/** Answers as `stat --json` does. Each look at a pool costs a process, so its answer is kept a while. */
export class StatusReader {
  readonly #daemon: Daemon;
  #kept: { atMs: number; outside: Promise<Outside> } | undefined;

  constructor(daemon: Daemon) {
    this.#daemon = daemon;
  }

  async read(): Promise<StatusJson> {
    const { ledger, system } = this.#daemon;
    if (this.#kept === undefined || performance.now() - this.#kept.atMs > KEPT_MS)
      this.#kept = { atMs: performance.now(), outside: this.#lookOutside() };
    return statusJson(await readStatus(ledger, { ...(await this.#kept.outside), system: system.settings }));
  }

  async #lookOutside(): Promise<Outside> {
    const { home, ledger, system } = this.#daemon;
    return { home, pools: await poolStatuses(ledger, system.settings), hosts: await readHosts(home).catch(() => []) };
  }
}
