import type { Host } from '../../config/hosts.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { missingRoles, ROLES, type Member, type Role } from '../../model/member.ts';
import { formatDuration } from '../../model/units.ts';
import { missingDaemonsWarnings } from '../../output/commands/job-messages.ts';
import type { DaemonStatus } from '../../output/status/json-types.ts';
import type { LedgerContext } from '../context.ts';

const TOLERATED_SKEW_MS = 30_000;

/** Returns the roles for which no daemon is alive. */
export async function readMissingRoles(ledger: Ledger): Promise<Role[]> {
  return missingRoles(await ledger.members.all());
}

export async function warnOfMissingDaemons({ ledger, warn }: LedgerContext): Promise<void> {
  for (const warning of missingDaemonsWarnings(await readMissingRoles(ledger))) warn(warning);
}

/** Returns at least one status for each role, and one for each host of `conf/workers` that has never had a worker. */
export function daemonStatuses(members: readonly Member[], hosts: readonly Host[]): DaemonStatus[] {
  return ROLES.flatMap((role) => {
    const ofRole = members.filter((member) => member.role === role);
    const statuses = membersToShow(ofRole, hosts).map(statusOf).sort(activeFirst);
    if (statuses.length === 0) statuses.push(neverStarted(role, null));
    if (role !== 'worker') return statuses;
    const hostsWithoutWorker = hosts.filter((host) => !host.isLocal && !ofRole.some(({ home }) => home === host.home));
    return [...statuses, ...hostsWithoutWorker.map((host) => neverStarted(role, host.name))];
  });
}

export function clockWarnings(members: readonly Member[]): string[] {
  const skewed = members.filter(({ isAlive, report }) => isAlive && Math.abs(report.skewMs) > TOLERATED_SKEW_MS);
  const skewByHost = new Map(skewed.map(({ host, report }) => [host, report.skewMs]));
  return Array.from(skewByHost, ([host, skewMs]) => {
    const amount = formatDuration(Math.round(Math.abs(skewMs) / 1000));
    const direction = skewMs > 0 ? 'ahead of' : 'behind';
    return `the clock of ${host} is ${amount} ${direction} the ledger's, and so are its windows and its times in the logs`;
  });
}

/** A member that was stopped on purpose is hidden, unless its host is listed or it is the last of its role. */
function membersToShow(ofRole: readonly Member[], hosts: readonly Host[]): readonly Member[] {
  const expected = ofRole.filter(({ state, home }) => state !== 'left' || hosts.some((host) => host.home === home));
  return expected.length > 0 ? expected : ofRole.slice(-1);
}

function statusOf({ role, host, pid, isAlive, state }: Member): DaemonStatus {
  return { role, host, pid, alive: isAlive, standby: isAlive && state === 'standby' };
}

function neverStarted(role: Role, host: string | null): DaemonStatus {
  return { role, host, pid: null, alive: false, standby: false };
}

function activeFirst(a: DaemonStatus, b: DaemonStatus): number {
  return Number(b.alive) - Number(a.alive) || Number(a.standby) - Number(b.standby);
}
