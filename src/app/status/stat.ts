import type { Status } from '../../output/status/status-json.ts';
import { readHostsOrWarn, type LedgerContext } from '../context.ts';
import { latestRunOf } from '../jobs/lookup.ts';
import { poolStatuses } from './pools.ts';
import { readStatus } from './status.ts';

export interface StatOptions {
  /** A job's name or id. Without it, the status covers all jobs. */
  readonly job: string | undefined;
  /** Reading the state of each pool costs a process. */
  readonly includesPools: boolean;
}

/** Returns a function that reads the current status. It can be called again and again, as `stat --watch` does. */
export async function openStatus(context: LedgerContext, options: StatOptions): Promise<() => Promise<Status>> {
  const { home, ledger } = context;
  const system = home.system.settings;
  const hosts = await readHostsOrWarn(context);
  return async () => {
    const onlyRun = options.job === undefined ? undefined : await latestRunOf(ledger, options.job);
    const pools = options.includesPools ? await poolStatuses(ledger, system) : [];
    return readStatus(ledger, { home, system, hosts, pools }, onlyRun);
  };
}
