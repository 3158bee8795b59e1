import { setTimeout as sleep } from 'node:timers/promises';
import type { ServerLocation } from '../../../model/location.ts';
import { unlessAborted } from '../../../util/concurrency.ts';
import { Backoff } from '../../middleware/retry.ts';
import { IDLE_MS, isAnySlotTaken, SLOT_POLL_MS, takeSlot } from '../../net/connection-slots.ts';
import { TransientError } from '../../net/errors.ts';

/** Where no cap is set, slots only show that ferry has connections. */
const UNCAPPED_SLOTS = 64;
const TURN_POLL_MS = 300;
const MAX_TURN_WAIT_MS = 600_000;

export interface Connection {
  readonly isClosed: boolean;
  close(): void;
}

export interface Lease<Kind> {
  readonly connection: Kind;
  /** May be repeated. */
  release(): void;
}

export interface Policy {
  /** For each thread. */
  readonly connections: number;
  readonly leasesEach: number;
  readonly idleMs: number;
}

interface Member<Kind> {
  readonly opened: Promise<Kind>;
  connection?: Kind;
  leases: number;
  idle?: NodeJS.Timeout;
  freeSlot?: () => void;
}

/** One thread's connections to a server. It makes do with fewer when the server or the job's cap allows no more. */
export class Connections<Kind extends Connection> {
  readonly #connect: () => Promise<Kind>;
  readonly #policy: Policy;
  readonly #slots: [name: string, count: number];
  readonly #members = new Set<Member<Kind>>();
  readonly #waiting: (() => void)[] = [];
  readonly #backoff = new Backoff();
  #limit: number;
  #isScarce: boolean;

  /** `connect` throws a `busy` error if the server has too many. Reading and writing count apart, so neither starves the other. */
  constructor(
    { domain, connectionOptions: route }: ServerLocation,
    side: string,
    policy: Policy,
    connect: () => Promise<Kind>,
  ) {
    this.#connect = connect;
    this.#policy = policy;
    this.#slots = [`${side} ${domain}`, route.maxConnections ?? UNCAPPED_SLOTS];
    this.#limit = Math.min(policy.connections, route.maxConnections ?? Infinity);
    this.#isScarce = route.maxConnections !== undefined;
  }

  /** For brief work that may be repeated on a new connection. It shares an open one sooner than wait for a login. */
  use<Result>(work: (connection: Kind) => Promise<Result>, signal: AbortSignal): Promise<Result> {
    return this.hold(async (lease) => work(lease.connection).finally(lease.release), signal, true);
  }

  /** Unless it throws, the lease is the caller's to release. */
  hold<Result>(begin: (lease: Lease<Kind>) => Promise<Result>, signal: AbortSignal, isBrief = false): Promise<Result> {
    return this.#backoff.run(async () => {
      const lease = await this.#lease(isBrief, signal);
      try {
        return await begin(lease);
      } catch (error) {
        lease.release();
        throw error;
      }
    }, signal);
  }

  close(): void {
    for (const member of this.#members) this.#drop(member);
  }

  async #lease(isBrief: boolean, signal: AbortSignal): Promise<Lease<Kind>> {
    for (;;) {
      const member = this.#choose(isBrief);
      if (member === undefined) {
        await unlessAborted(new Promise<void>((resolve) => this.#waiting.push(resolve)), signal);
        continue;
      }
      member.leases += 1;
      clearTimeout(member.idle);
      let isReleased = false;
      const release = (): void => {
        if (!isReleased) this.#release(member);
        isReleased = true;
      };
      try {
        return { connection: await unlessAborted(member.opened, signal), release };
      } catch (error) {
        release();
        if (!(error instanceof Surplus)) throw error;
      }
    }
  }

  #choose(isBrief: boolean): Member<Kind> | undefined {
    for (const member of this.#members) if (member.connection?.isClosed) this.#drop(member);
    const withRoom = [...this.#members]
      .filter(({ leases }) => leases < this.#policy.leasesEach)
      .sort((a, b) => a.leases - b.leases);
    const [idlest] = withRoom;
    const shared = isBrief ? withRoom.find(({ connection }) => connection !== undefined) : undefined;
    if (shared === undefined && idlest?.leases !== 0 && this.#members.size < this.#limit) {
      const member: Member<Kind> = { leases: 0, opened: Promise.resolve().then(() => this.#open(member)) };
      this.#members.add(member);
      return member;
    }
    return shared ?? idlest;
  }

  async #open(member: Member<Kind>): Promise<Kind> {
    try {
      for (const sinceMs = performance.now(); ;) {
        member.freeSlot = await takeSlot(...this.#slots);
        const refusal =
          member.freeSlot &&
          (await this.#connect().then((connection) => void (member.connection = connection), onlyIfBusy));
        if (member.connection !== undefined) break;
        member.freeSlot?.();
        member.freeSlot = undefined;
        this.#isScarce = true;
        if (this.#members.size > 1) {
          this.#limit = this.#members.size - 1;
          throw new Surplus();
        }
        // While another thread of ferry has a connection, this one's turn will come.
        if (refusal && (performance.now() - sinceMs > MAX_TURN_WAIT_MS || !(await isAnySlotTaken(...this.#slots))))
          throw refusal;
        await sleep(refusal ? TURN_POLL_MS * (1 + Math.random()) : SLOT_POLL_MS);
      }
    } catch (error) {
      this.#drop(member);
      throw error;
    }
    if (!this.#members.has(member)) this.#drop(member);
    return member.connection;
  }

  #release(member: Member<Kind>): void {
    member.leases -= 1;
    if (member.connection?.isClosed) this.#drop(member);
    else if (member.leases === 0)
      member.idle = setTimeout(() => this.#drop(member), this.#isScarce ? IDLE_MS : this.#policy.idleMs).unref();
    this.#wake();
  }

  #drop(member: Member<Kind>): void {
    clearTimeout(member.idle);
    this.#members.delete(member);
    member.connection?.close();
    member.freeSlot?.();
    member.freeSlot = undefined;
    this.#wake();
  }

  #wake(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}

/** A connection that is not to be had, while the thread has others. */
class Surplus extends Error {}

function onlyIfBusy(error: unknown): TransientError {
  if (error instanceof TransientError && error.nature === 'busy') return error;
  throw error;
}
