import { limitsOf, type SystemSettings } from '../../config/system-file.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { Limits } from '../../limits/windows.ts';
import { workersAmong } from '../../model/member.ts';

/** What the workers obey, or with none running, what the next one will. */
export async function limitsInForce(ledger: Ledger, system: SystemSettings): Promise<Limits> {
  const workers = workersAmong(await ledger.members.all()).length;
  const obeyed = workers === 0 ? undefined : await ledger.keyValues.get('limits');
  return { ...(obeyed ?? limitsOf(system)), workers };
}
