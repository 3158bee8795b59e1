// The background work of a daemon on a shared ledger. An active daemon and a standby both do it.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Role } from '../model/member.ts';
import { describeError, type DaemonLog } from './daemon-log.ts';
import type { FleetSettings } from './fleet-settings.ts';
import type { Membership } from './membership.ts';

const POLL_MS = 1000;

/**
 * Starts to send heartbeats, to watch for lost members, and to follow the fleet's settings. It resolves once those
 * settings have been read for the first time.
 */
export async function joinFleet(
  role: Role,
  membership: Membership,
  settings: FleetSettings,
  log: DaemonLog,
): Promise<void> {
  const syncSettings = async (): Promise<void> => {
    if (role === 'master') await settings.publish();
    await settings.fetch();
  };
  const pollForever = async (): Promise<never> => {
    for (;;) {
      await sleep(POLL_MS);
      try {
        await Promise.all([membership.checkMembers(), syncSettings()]);
      } catch (error) {
        log.repeatedError(describeError(error));
      }
    }
  };

  void membership.sendHeartbeats();
  if (membership.state === 'standby') settings.markAsPublished();
  await syncSettings();
  void pollForever();
}
