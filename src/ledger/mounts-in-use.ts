import { hostname } from 'node:os';
import { storesForNextRun } from '../model/run.ts';
import type { Runs } from './runs.ts';

/** Returns the mount points of this machine that hold folders of jobs, each with the name of one such job. */
export async function mountPointsInUse(runs: Runs): Promise<Record<string, string>> {
  const inUse: Record<string, string> = {};
  for (const run of await runs.latest()) {
    const stores = storesForNextRun(run);
    for (const { profile } of stores === undefined ? [] : [stores.source, ...stores.destinations]) {
      const { host = hostname(), volumes } = profile;
      if (volumes === undefined || host !== hostname()) continue;
      for (const { mountPoint } of [volumes.top, ...Object.values(volumes.below)])
        inUse[mountPoint] = run.settings.name;
    }
  }
  return inUse;
}
