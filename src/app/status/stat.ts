import type { Status } from '../../output/status/status-json.ts';
import { readHostsOrWarn, type LedgerContext } from '../context.ts';
import { jobsFor, latestRunOf } from '../jobs/lookup.ts';
import { poolStatuses } from './pools.ts';
import { readStatus } from './status.ts';

export interface StatOptions {
  /** Names, ids or wildcards. Without any, the status covers all jobs. */
  readonly jobs: readonly string[];
  /** Reading the state of each pool costs a process. */
  readonly includesPools: boolean;
}

/** Returns a function that reads the current status. It can be called again and again, as `stat --watch` does. */
export async function openStatus(context: LedgerContext, options: StatOptions): Promise<() => Promise<Status>> {
  const { home, ledger } = context;
  const system = home.system.settings;
  const hosts = await readHostsOrWarn(context);
  return async () => {
    const jobs = options.jobs.length === 0 ? undefined : await jobsFor(context, 'show', options.jobs);
    const onlyRuns = jobs && (await Promise.all(jobs.map((job) => latestRunOf(ledger, job))));
    const pools = options.includesPools ? await poolStatuses(ledger, system) : [];
    return readStatus(ledger, { home, system, hosts, pools }, onlyRuns);
  };
}
