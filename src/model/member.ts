// The daemons that work on a ledger, on whichever machines.

export const ROLES = ['master', 'worker', 'tracker'] as const;
export type Role = (typeof ROLES)[number];

/** A daemon that has not been heard from for this long is given up, and its tasks go on elsewhere. */
export const HEARTBEAT_TIMEOUT_MS = 15_000;

/** Only one master and one tracker are `active`. A daemon that has `left` said so, and a `lost` one did not. */
export type MemberState = 'standby' | 'active' | 'left' | 'lost';

/** What a daemon tells the others of itself. */
export interface MemberReport {
  readonly cores: number;
  /** How far its clock is ahead of the ledger's. */
  readonly skewMs: number;
  /** Why a worker cannot copy for a run, by the run's id. */
  readonly outages: Readonly<Record<number, string>>;
}

export interface Member {
  readonly id: number;
  /** No two living members share one. */
  readonly name: string;
  readonly role: Role;
  readonly state: MemberState;
  readonly host: string;
  readonly pid: number;
  readonly home: string;
  readonly isAlive: boolean;
  readonly report: MemberReport;
}

export function workersAmong(members: readonly Member[]): Member[] {
  return members.filter(({ role, isAlive }) => role === 'worker' && isAlive);
}

export function missingRoles(members: readonly Member[]): Role[] {
  return ROLES.filter((role) => !members.some((member) => member.role === role && member.isAlive));
}
