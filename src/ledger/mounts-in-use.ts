import { hostname } from 'node:os';
import { storesForNextRun } from '../model/run.ts';
import type { Runs } from './runs.ts';

/** The mount points of this machine that jobs have found their folders on, each with the name of one such job. */
export async function mountPointsInUse(runs: Runs): Promise<Record<string, string>> {
  const inUse: Record<string, string> = {};
  for (const run of await runs.latest()) {
    const known = storesForNextRun(run);
    for (const { profile } of known === undefined ? [] : [known.source, ...known.destinations]) {
      const { host = hostname(), volumes } = profile;
      if (volumes === undefined || host !== hostname()) continue;
      for (const { mountPoint } of [volumes.top, ...Object.values(volumes.below)])
        inUse[mountPoint] = run.settings.name;
    }
  }
  return inUse;
}
