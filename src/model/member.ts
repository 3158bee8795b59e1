// A member is a daemon as the ledger knows it, on any machine.

export const ROLES = ['master', 'worker', 'tracker'] as const;
export type Role = (typeof ROLES)[number];

/** A member that sends no heartbeat for this long is lost, and other workers take over its tasks. */
export const HEARTBEAT_TIMEOUT_MS = 15_000;

/** Only one master and one tracker are `active`. A member that has `left` stopped in order; a `lost` one did not. */
export type MemberState = 'standby' | 'active' | 'left' | 'lost';

/** What a member reports about itself to the other members. */
export interface MemberReport {
  readonly cores: number;
  /** How far the member's clock is ahead of the ledger's clock. */
  readonly skewMs: number;
  /** Why a worker cannot copy for a run, by the run's id. */
  readonly outages: Readonly<Record<number, string>>;
}

export interface Member {
  readonly id: number;
  /** The name is unique among the members that are alive. */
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
