import { formatAddress, type Address } from '../../../model/location.ts';
import { DataConnection } from './data-connection.ts';
import { PacketChecker } from './packet-checker.ts';

/** A DataNode hangs up on a connection that has been idle for 4 s. */
const IDLE_MS = 3000;
/** How long a DataNode that could not be reached is tried last, so that not every file waits for its timeout. */
const SUSPECT_MS = 60_000;

interface Idle {
  readonly connection: DataConnection;
  readonly sinceMs: number;
}

/** Connections to a cluster's DataNodes, kept for the next read. */
export class DataNodes {
  readonly #checker = new PacketChecker();
  /** For each address, oldest first. */
  readonly #idle = new Map<string, Idle[]>();
  readonly #suspectSinceMs = new Map<string, number>();
  readonly #reaper = setInterval(() => this.#closeIdle(IDLE_MS), IDLE_MS / 4).unref();

  /** The NameNode's order, which puts the nearest first, but with the suspects last. */
  inOrder(addresses: readonly Address[]): readonly Address[] {
    if (this.#suspectSinceMs.size === 0) return addresses;
    const isSuspect = (address: Address): number =>
      Number(performance.now() - (this.#suspectSinceMs.get(formatAddress(address)) ?? -Infinity) < SUSPECT_MS);
    return addresses.toSorted((a, b) => isSuspect(a) - isSuspect(b));
  }

  suspect(address: Address): void {
    this.#suspectSinceMs.set(formatAddress(address), performance.now());
  }

  reuse(address: Address): DataConnection | undefined {
    return this.#idle.get(formatAddress(address))?.pop()?.connection;
  }

  connect(address: Address): DataConnection {
    return new DataConnection(address, this.#checker);
  }

  keep(address: Address, connection: DataConnection): void {
    const key = formatAddress(address);
    const idle = this.#idle.get(key) ?? [];
    idle.push({ connection, sinceMs: performance.now() });
    this.#idle.set(key, idle);
  }

  close(): void {
    clearInterval(this.#reaper);
    this.#closeIdle(0);
  }

  #closeIdle(ageMs: number): void {
    for (const idle of this.#idle.values()) {
      while (idle[0] !== undefined && performance.now() - idle[0].sinceMs >= ageMs) idle.shift()?.connection.close();
    }
  }
}
