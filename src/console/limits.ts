import { limitsOf } from '../config/system-file.ts';
import type { Limits } from '../throttle/windows.ts';
import { missingRoles } from './daemons.ts';
import type { Installation } from './installation.ts';

/** What the worker obeys, or with none running, what the next one will. */
export async function limitsInForce({ home, ledger }: Installation): Promise<Limits> {
  const obeyed = (await missingRoles(ledger)).includes('worker') ? undefined : await ledger.notes.get('limits');
  return obeyed ?? limitsOf(home.system.settings);
}
