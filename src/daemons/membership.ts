import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Ledger } from '../ledger/ledger.ts';
import { FerryError, messageOf } from '../model/ferry-error.ts';
import { HEARTBEAT_TIMEOUT_MS, type MemberReport, type Role } from '../model/member.ts';
import type { Sleeper } from '../process/wakeup.ts';
import type { DaemonLog } from './daemon-log.ts';

const BEAT_MS = 1000;
/** A worker stops writing well before the others may give it up. */
const PERMIT_MS = HEARTBEAT_TIMEOUT_MS - 5000;
/** When the ledger has just come back, everyone seems silent. Only one that has been heard this often may judge. */
const STEADY_BEATS = 4;

/** A daemon's place among those that work on the ledger: it shows that it is alive, and gives up those that are not. */
export class Membership {
  state: 'standby' | 'active' | 'lost' = 'lost';
  readonly #role: Role;
  readonly #home: string;
  readonly #ledger: Ledger;
  readonly #log: DaemonLog;
  readonly #sleeper: Sleeper;
  #id = 0;
  #report: MemberReport = { cores: availableParallelism(), skewMs: 0, outages: {} };
  #heardMs = -Infinity;
  #beatsInARow = 0;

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
    await this.judge();
    if (this.#ledger.isShared) await this.#beat();
    if (this.state === 'standby') this.#log.info(`another ${this.#role} is at work, so this one stands by`);
  }

  /** Only in a shared ledger. It waits for nothing but its own connection. */
  async keepBeating(): Promise<never> {
    for (; ; await sleep(BEAT_MS)) {
      await this.#beat().catch((error: unknown) => {
        this.#beatsInARow = 0;
        this.#log.repeatedError(messageOf(error));
      });
    }
  }

  /** Gives up those that are gone, and takes the place of one of its own role. */
  async judge(): Promise<void> {
    const { members, wakeup } = this.#ledger;
    const isSteady = this.#beatsInARow >= STEADY_BEATS && performance.now() - this.#heardMs < 2 * BEAT_MS;
    const lost = await members.expire(isSteady);
    if (lost.length > 0) wakeup.notify('master', 'worker', 'tracker', 'console');
    if (this.#ledger.isShared) for (const name of lost) this.#log.error(`the ${name} has died or is out of reach`);
    const id = this.#id;
    if (this.state !== 'standby' || !(await members.activate(id, this.#role))) return;
    if (this.state !== 'standby' || id !== this.#id) return;
    this.state = 'active';
    if (this.#beatsInARow > 0) this.#log.info(`this ${this.#role} is now at work`);
    this.#sleeper.wake();
  }

  async report(troubles: MemberReport['outages']): Promise<void> {
    if (isDeepStrictEqual(troubles, this.#report.outages)) return;
    this.#report = { ...this.#report, outages: troubles };
    if (this.#ledger.isShared) await this.#beat();
  }

  /** Resolves with how long this daemon is sure to keep its leases, once that is sure for any time at all. */
  async leaseRemainingMs(): Promise<number> {
    for (const id = this.#id; this.#ledger.isShared; await sleep(BEAT_MS / 10)) {
      if (this.state === 'lost' || this.#id !== id) throw new FerryError('refused', 'the lease was lost');
      const leftMs = this.#heardMs + PERMIT_MS - performance.now();
      if (leftMs > BEAT_MS) return leftMs;
    }
    return Infinity;
  }

  leave(): Promise<void> {
    this.state = 'lost';
    return this.#ledger.members.leave(this.#id);
  }

  async #beat(): Promise<void> {
    const [id, sentMs] = [this.#id, performance.now()];
    const serverMs = await this.#ledger.members.heartbeat(id, this.#report);
    if (id !== this.#id || this.state === 'lost') return;
    if (serverMs === undefined) {
      this.#log.error(`this ${this.#role} was silent for too long, and was given up; it drops its work and joins anew`);
      this.state = 'lost';
      return this.#sleeper.wake();
    }
    this.#beatsInARow = sentMs - this.#heardMs < 3 * BEAT_MS ? this.#beatsInARow + 1 : 1;
    this.#heardMs = sentMs;
    if (performance.now() - sentMs < BEAT_MS) this.#report = { ...this.#report, skewMs: Date.now() - serverMs };
  }
}
