import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Ledger } from '../ledger/ledger.ts';
import { FerryError, messageOf } from '../model/ferry-error.ts';
import { HEARTBEAT_TIMEOUT_MS, type MemberReport, type Role } from '../model/member.ts';
import type { Sleeper } from '../process/wakeup.ts';
import type { DaemonLog } from './daemon-log.ts';

const HEARTBEAT_MS = 1000;
/** A worker stops writing this long after its last heartbeat, well before other members may take over its tasks. */
const LEASE_MS = HEARTBEAT_TIMEOUT_MS - 5000;
/**
 * After an outage of the ledger, the heartbeats of all members look late. So a member expires others only after this
 * many of its own heartbeats in a row have succeeded.
 */
const STABLE_HEARTBEATS = 4;

/**
 * Keeps a daemon registered as a member of the ledger. It sends the daemon's heartbeats, and expires the members that
 * have died.
 */
export class Membership {
  state: 'standby' | 'active' | 'lost' = 'lost';
  readonly #role: Role;
  readonly #home: string;
  readonly #ledger: Ledger;
  readonly #log: DaemonLog;
  readonly #sleeper: Sleeper;
  #id = 0;
  #report: MemberReport = { cores: availableParallelism(), skewMs: 0, outages: {} };
  /** When the last heartbeat that the ledger confirmed was sent. */
  #lastHeartbeatMs = -Infinity;
  #consecutiveHeartbeats = 0;

  constructor(role: Role, home: string, ledger: Ledger, log: DaemonLog, sleeper: Sleeper) {
    this.#role = role;
    this.#home = home;
    this.#ledger = ledger;
    this.#log = log;
    this.#sleeper = sleeper;
  }

  async join(): Promise<void> {
    this.#id = await this.#ledger.members.join(this.#role, this.#home, this.#report);
    this.state = 'standby';
    await this.checkMembers();
    if (this.#ledger.isShared) await this.#sendHeartbeat();
    if (this.state === 'standby') this.#log.info(`another ${this.#role} is at work, so this one stands by`);
  }

  /** Only a shared ledger needs heartbeats. They have their own connection, so no other work delays them. */
  async sendHeartbeats(): Promise<never> {
    for (;;) {
      try {
        await this.#sendHeartbeat();
      } catch (error) {
        this.#consecutiveHeartbeats = 0;
        this.#log.repeatedError(messageOf(error));
      }
      await sleep(HEARTBEAT_MS);
    }
  }

  /** Expires the members that have died. A standby becomes active here if its role is free. */
  async checkMembers(): Promise<void> {
    const { members, wakeup } = this.#ledger;
    const isConnectionStable =
      this.#consecutiveHeartbeats >= STABLE_HEARTBEATS && performance.now() - this.#lastHeartbeatMs < 2 * HEARTBEAT_MS;
    const lost = await members.expire(isConnectionStable);
    if (lost.length > 0) wakeup.notify('master', 'worker', 'tracker', 'console');
    if (this.#ledger.isShared) {
      for (const name of lost) this.#log.error(`the ${name} has died or is unreachable`);
    }
    const id = this.#id;
    if (this.state !== 'standby' || !(await members.activate(id, this.#role))) return;
    // The membership may have been lost, or replaced by a new one, during the call above.
    if (this.state !== 'standby' || id !== this.#id) return;
    this.state = 'active';
    if (this.#consecutiveHeartbeats > 0) this.#log.info(`this ${this.#role} is now at work`);
    this.#sleeper.wake();
  }

  /** Tells the other members which runs this worker cannot copy for, and why. */
  async reportOutages(outages: MemberReport['outages']): Promise<void> {
    if (isDeepStrictEqual(outages, this.#report.outages)) return;
    this.#report = { ...this.#report, outages };
    if (this.#ledger.isShared) await this.#sendHeartbeat();
  }

  /**
   * Resolves with how long this daemon is certain to keep its leases. If that time is too short to use, it waits for
   * the next heartbeat. It throws if the leases are lost.
   */
  async leaseRemainingMs(): Promise<number> {
    if (!this.#ledger.isShared) return Infinity;
    const id = this.#id;
    for (;;) {
      if (this.state === 'lost' || this.#id !== id) throw new FerryError('refused', 'the lease was lost');
      const remainingMs = this.#lastHeartbeatMs + LEASE_MS - performance.now();
      if (remainingMs > HEARTBEAT_MS) return remainingMs;
      await sleep(HEARTBEAT_MS / 10);
    }
  }

  leave(): Promise<void> {
    this.state = 'lost';
    return this.#ledger.members.leave(this.#id);
  }

  async #sendHeartbeat(): Promise<void> {
    const id = this.#id;
    const sentMs = performance.now();
    const serverMs = await this.#ledger.members.heartbeat(id, this.#report);
    if (id !== this.#id || this.state === 'lost') return;
    if (serverMs === undefined) {
      this.#log.error(
        `this ${this.#role} sent no heartbeat for too long, and was given up; it drops its work and joins anew`,
      );
      this.state = 'lost';
      this.#sleeper.wake();
      return;
    }
    this.#consecutiveHeartbeats =
      sentMs - this.#lastHeartbeatMs < 3 * HEARTBEAT_MS ? this.#consecutiveHeartbeats + 1 : 1;
    this.#lastHeartbeatMs = sentMs;
    // A slow response says little about the difference between the two clocks.
    if (performance.now() - sentMs < HEARTBEAT_MS) this.#report = { ...this.#report, skewMs: Date.now() - serverMs };
  }
}
