import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { onTestFinished } from 'vitest';
import { until } from './site.ts';

const FOR_EVER = 'select count(*) from (with recursive n(x) as (select 1 union all select 1 from n) select x from n)';

/**
 * Stops a daemon at an exact write to the ledger, with no hook in the product: a trigger on `event` either never
 * returns, so that the daemon can be killed in mid-transaction, or refuses the write.
 */
export async function tripwire(site, event, { hangs = true } = {}) {
  await site.ledger();
  const database = new Sqlite(join(site.workdir, 'ledger.sqlite'), { timeout: 60_000 });
  onTestFinished(() => database.close());
  database.exec(`create trigger tripwire ${event} begin ${hangs ? FOR_EVER : "select raise(abort, 'tripwire')"}; end`);

  const isLocked = () => {
    database.pragma('busy_timeout = 500');
    try {
      database.exec('begin immediate; commit');
      return false;
    } catch {
      return true;
    } finally {
      database.pragma('busy_timeout = 60000');
    }
  };
  return {
    sprung: () => until('a daemon to hang', isLocked, { everyMs: 100 }),
    remove: () => database.exec('drop trigger tripwire'),
  };
}
