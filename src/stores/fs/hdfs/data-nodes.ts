import { formatAddress, type Address } from '../../../model/location.ts';
import { DataConnection } from './data-connection.ts';
import { PacketChecker } from './packet-checker.ts';

/** A DataNode closes a connection that has been idle for 4 s. */
const IDLE_MS = 3000;
/** For this long, an unreachable DataNode is tried last, so that not every file waits for its timeout. */
const UNREACHABLE_MS = 60_000;

interface IdleConnection {
  readonly connection: DataConnection;
  readonly sinceMs: number;
}

/** A pool of connections to a cluster's DataNodes. */
export class DataNodes {
  readonly #checker = new PacketChecker();
  /** The idle connections to each address, oldest first. */
  readonly #idle = new Map<string, IdleConnection[]>();
  readonly #unreachableSinceMs = new Map<string, number>();
  readonly #idleTimer = setInterval(() => this.#closeIdle(IDLE_MS), IDLE_MS / 4).unref();

  /** Keeps the NameNode's order, which puts the nearest first, but moves unreachable DataNodes to the end. */
  sortByPreference(addresses: readonly Address[]): readonly Address[] {
    if (this.#unreachableSinceMs.size === 0) return addresses;
    const isUnreachable = (address: Address): number =>
      Number(performance.now() - (this.#unreachableSinceMs.get(formatAddress(address)) ?? -Infinity) < UNREACHABLE_MS);
    return addresses.toSorted((a, b) => isUnreachable(a) - isUnreachable(b));
  }

  markUnreachable(address: Address): void {
    this.#unreachableSinceMs.set(formatAddress(address), performance.now());
  }

  takeIdle(address: Address): DataConnection | undefined {
    return this.#idle.get(formatAddress(address))?.pop()?.connection;
  }

  connect(address: Address): DataConnection {
    return new DataConnection(address, this.#checker);
  }

  release(address: Address, connection: DataConnection): void {
    const key = formatAddress(address);
    const idle = this.#idle.get(key) ?? [];
    idle.push({ connection, sinceMs: performance.now() });
    this.#idle.set(key, idle);
  }

  close(): void {
    clearInterval(this.#idleTimer);
    this.#closeIdle(0);
  }

  #closeIdle(ageMs: number): void {
    for (const idle of this.#idle.values()) {
      while (idle[0] !== undefined && performance.now() - idle[0].sinceMs >= ageMs) idle.shift()?.connection.close();
    }
  }
}
