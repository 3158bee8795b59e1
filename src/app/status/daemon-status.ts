import type { Host } from '../../config/hosts.ts';
import { ROLES, type Member } from '../../model/member.ts';
import { formatDuration } from '../../model/units.ts';
import type { DaemonStatus } from '../../output/status/shapes.ts';

const TOLERATED_SKEW_MS = 30_000;

/** By role: all but those that were stopped on purpose, or else the last of those; and listed hosts that have no worker. */
export function daemonsOf(members: readonly Member[], hosts: readonly Host[]): DaemonStatus[] {
  return ROLES.flatMap((role) => {
    const ofRole = members.filter((member) => member.role === role);
    const isListed = ({ home }: Member): boolean => hosts.some((host) => host.home === home);
    const expected = ofRole.filter((member) => member.state !== 'left' || isListed(member));
    const shown = (expected.length > 0 ? expected : ofRole.slice(-1))
      .map(({ host, pid, isAlive, state }) => ({
        role,
        host,
        pid,
        alive: isAlive,
        standby: isAlive && state === 'standby',
      }))
      .sort((a, b) => Number(b.alive) - Number(a.alive) || Number(a.standby) - Number(b.standby));
    const absent = hosts.filter(
      ({ isLocal, home }) => role === 'worker' && !isLocal && !ofRole.some((each) => each.home === home),
    );
    const blank = { role, host: null, pid: null, alive: false, standby: false };
    return [...(shown.length > 0 ? shown : [blank]), ...absent.map(({ name }) => ({ ...blank, host: name }))];
  });
}

export function clockWarnings(members: readonly Member[]): string[] {
  const skewed = members.filter(({ isAlive, report }) => isAlive && Math.abs(report.skewMs) > TOLERATED_SKEW_MS);
  return [...new Map(skewed.map(({ host, report }) => [host, report.skewMs]))].map(
    ([host, skewMs]) =>
      `the clock of ${host} is ${formatDuration(Math.round(Math.abs(skewMs) / 1000))} ${skewMs > 0 ? 'ahead of' : 'behind'} ` +
      "the ledger's, and so are its windows and its times in the logs",
  );
}
