// A pool of connections to a file server, for protocols that keep a connection open and log in on it.

import { setTimeout as sleep } from 'node:timers/promises';
import type { ServerLocation } from '../../../model/location.ts';
import { unlessAborted } from '../../../util/concurrency.ts';
import { Backoff } from '../../middleware/retry.ts';
import { IDLE_MS, isAnySlotTaken, SLOT_POLL_MS, takeSlot } from '../../net/connection-slots.ts';
import { TransientError } from '../../net/errors.ts';

/** Without `MaxConnections`, slots limit nothing. They only show a thread that other threads have connections. */
const SLOTS_WITHOUT_LIMIT = 64;
const BUSY_RETRY_MS = 300;
const MAX_BUSY_WAIT_MS = 600_000;
/** A server that has refused one more connection may only have been busy then, so it is asked again after this time. */
const LOWERED_LIMIT_MS = 30_000;

export interface Connection {
  readonly isClosed: boolean;
  close(): void;
}

/** The right to use a connection of the pool, until it is released. */
export interface Lease<Kind> {
  readonly connection: Kind;
  /** It may be called more than once. */
  release(): void;
}

export interface PoolLimits {
  /** The limit holds for each thread. */
  readonly maxConnections: number;
  readonly maxLeasesPerConnection: number;
  /** Brief work is exempt from that limit, so the holder of the last lease can do some without waiting for itself. */
  readonly exemptsBriefWork?: boolean;
  /** An unused connection is closed after this time. */
  readonly idleMs: number;
}

interface PoolEntry<Kind> {
  readonly opened: Promise<Kind>;
  connection?: Kind;
  leaseCount: number;
  idleTimer?: NodeJS.Timeout;
  releaseSlot?: () => void;
}

/** Thrown when no further connection can be opened. The caller then shares one of those that the thread has. */
class NoMoreConnections extends Error {}

/**
 * One thread's connections to a server. It uses fewer when the server or the job allows no more. Work that meets a
 * transient error runs again, on a new connection if the old one has closed.
 */
export class ConnectionPool<Kind extends Connection> {
  readonly #connect: () => Promise<Kind>;
  readonly #limits: PoolLimits;
  readonly #slotName: string;
  readonly #slotCount: number;
  readonly #entries = new Set<PoolEntry<Kind>>();
  readonly #waiters: (() => void)[] = [];
  readonly #backoff = new Backoff();
  readonly #maxConnections: number;
  #loweredLimit = { count: Infinity, untilMs: 0 };
  /** Other threads may be waiting for a connection, so an idle one is closed soon. */
  #isContended: boolean;

  /**
   * `connect` throws a `busy` error if the server has too many connections. Each side has slots of its own, so that
   * reading and writing cannot starve each other.
   */
  constructor(location: ServerLocation, side: string, limits: PoolLimits, connect: () => Promise<Kind>) {
    const { maxConnections } = location.connectionOptions;
    this.#connect = connect;
    this.#limits = limits;
    this.#slotName = `${side} ${location.domain}`;
    this.#slotCount = maxConnections ?? SLOTS_WITHOUT_LIMIT;
    this.#maxConnections = Math.min(limits.maxConnections, maxConnections ?? Infinity);
    this.#isContended = maxConnections !== undefined;
  }

  /** Runs brief work that is safe to repeat. It prefers sharing an open connection to waiting for a new one. */
  use<Result>(work: (connection: Kind) => Promise<Result>, signal: AbortSignal): Promise<Result> {
    return this.#withLease('brief', signal, async (lease) => work(lease.connection).finally(lease.release));
  }

  /** Starts long work. Unless `begin` throws, the caller must release the lease. */
  hold<Result>(begin: (lease: Lease<Kind>) => Promise<Result>, signal: AbortSignal): Promise<Result> {
    return this.#withLease('long', signal, begin);
  }

  close(): void {
    for (const entry of this.#entries) this.#remove(entry);
  }

  #withLease<Result>(
    duration: 'brief' | 'long',
    signal: AbortSignal,
    begin: (lease: Lease<Kind>) => Promise<Result>,
  ): Promise<Result> {
    return this.#backoff.run(async () => {
      const lease = await this.#acquire(duration, signal);
      try {
        return await begin(lease);
      } catch (error) {
        lease.release();
        throw error;
      }
    }, signal);
  }

  async #acquire(duration: 'brief' | 'long', signal: AbortSignal): Promise<Lease<Kind>> {
    while (true) {
      const entry = this.#choose(duration);
      if (entry === undefined) {
        await unlessAborted(new Promise<void>((resolve) => this.#waiters.push(resolve)), signal);
        continue;
      }
      entry.leaseCount += 1;
      clearTimeout(entry.idleTimer);
      let isReleased = false;
      const release = (): void => {
        if (!isReleased) this.#release(entry);
        isReleased = true;
      };
      try {
        return { connection: await unlessAborted(entry.opened, signal), release };
      } catch (error) {
        release();
        if (!(error instanceof NoMoreConnections)) throw error;
      }
    }
  }

  /** Returns undefined if the caller must wait for a lease to be released. */
  #choose(duration: 'brief' | 'long'): PoolEntry<Kind> | undefined {
    for (const entry of this.#entries) if (entry.connection?.isClosed) this.#remove(entry);
    const { maxLeasesPerConnection, exemptsBriefWork } = this.#limits;
    const maxLeases = duration === 'brief' && exemptsBriefWork ? Infinity : maxLeasesPerConnection;
    const available = [...this.#entries]
      .filter(({ leaseCount }) => leaseCount < maxLeases)
      .sort((a, b) => a.leaseCount - b.leaseCount);
    const shared = duration === 'brief' ? available.find(({ connection }) => connection !== undefined) : undefined;
    if (shared !== undefined) return shared;
    const [leastUsed] = available;
    const { count, untilMs } = this.#loweredLimit;
    const maxConnections = performance.now() < untilMs ? count : this.#maxConnections;
    if (leastUsed?.leaseCount === 0 || this.#entries.size >= maxConnections) return leastUsed;
    const entry: PoolEntry<Kind> = { leaseCount: 0, opened: Promise.resolve().then(() => this.#open(entry)) };
    this.#entries.add(entry);
    return entry;
  }

  async #open(entry: PoolEntry<Kind>): Promise<Kind> {
    try {
      const connection = await this.#connectWhenAllowed(entry);
      // The pool may have been closed meanwhile.
      if (!this.#entries.has(entry)) this.#remove(entry);
      return connection;
    } catch (error) {
      this.#remove(entry);
      throw error;
    }
  }

  /** Waits for a free slot and for the server to accept the connection, but only if the thread has no other. */
  async #connectWhenAllowed(entry: PoolEntry<Kind>): Promise<Kind> {
    const startMs = performance.now();
    while (true) {
      let busyError: TransientError | undefined;
      entry.releaseSlot = await takeSlot(this.#slotName, this.#slotCount);
      if (entry.releaseSlot !== undefined) {
        try {
          entry.connection = await this.#connect();
          return entry.connection;
        } catch (error) {
          if (!(error instanceof TransientError && error.nature === 'busy')) throw error;
          busyError = error;
        }
      }
      releaseSlotOf(entry);
      this.#isContended = true;
      if (this.#entries.size > 1) {
        this.#loweredLimit = { count: this.#entries.size - 1, untilMs: performance.now() + LOWERED_LIMIT_MS };
        throw new NoMoreConnections();
      }
      if (busyError !== undefined && !(await this.#isWorthWaiting(startMs))) throw busyError;
      await sleep(busyError === undefined ? SLOT_POLL_MS : BUSY_RETRY_MS * (1 + Math.random()));
    }
  }

  /** While another thread of ferry has a connection to a busy server, this thread's turn will come. */
  async #isWorthWaiting(startMs: number): Promise<boolean> {
    return performance.now() - startMs <= MAX_BUSY_WAIT_MS && isAnySlotTaken(this.#slotName, this.#slotCount);
  }

  #release(entry: PoolEntry<Kind>): void {
    entry.leaseCount -= 1;
    if (entry.connection?.isClosed) {
      this.#remove(entry);
    } else if (entry.leaseCount === 0) {
      const idleMs = this.#isContended ? IDLE_MS : this.#limits.idleMs;
      entry.idleTimer = setTimeout(() => this.#remove(entry), idleMs).unref();
    }
    this.#notifyWaiters();
  }

  #remove(entry: PoolEntry<Kind>): void {
    clearTimeout(entry.idleTimer);
    this.#entries.delete(entry);
    entry.connection?.close();
    releaseSlotOf(entry);
    this.#notifyWaiters();
  }

  #notifyWaiters(): void {
    for (const resolve of this.#waiters.splice(0)) resolve();
  }
}

function releaseSlotOf(entry: PoolEntry<unknown>): void {
  entry.releaseSlot?.();
  entry.releaseSlot = undefined;
}
