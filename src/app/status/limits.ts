import { limitsOf, type SystemSettings } from '../../config/system-file.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { Limits } from '../../limits/windows.ts';
import { workersAmong } from '../../model/member.ts';

/** Returns the limits that the running workers obey. If none is running, returns those that the next worker will read. */
export async function limitsInForce(ledger: Ledger, system: SystemSettings): Promise<Limits> {
  const workers = workersAmong(await ledger.members.all()).length;
  const published = workers === 0 ? undefined : await ledger.keyValues.get('limits');
  return { ...(published ?? limitsOf(system)), workers };
}
