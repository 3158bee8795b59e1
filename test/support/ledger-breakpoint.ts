import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { onTestFinished } from 'vitest';
import { until } from './site.ts';

const FOR_EVER = 'select count(*) from (with recursive n(x) as (select 1 union all select 1 from n) select x from n)';

/**
 * Stops a daemon at an exact write to the ledger, without any hook in the product. It creates a database trigger on
 * `event`. With `hangs`, the trigger never returns, so that a test can kill the daemon in the middle of a transaction.
 * Otherwise the trigger refuses the write.
 */
export async function ledgerBreakpoint(site, event, { hangs = true } = {}) {
  await site.ledger();
  const { isHung, remove } = (site.database ? inPostgres : inSqlite)(site, event, hangs);
  return { untilHit: () => until('a daemon to hang', isHung, { everyMs: 100 }), remove };
}

function inSqlite(site, event, hangs) {
  const database = new Sqlite(join(site.workdir, 'ledger.sqlite'), { timeout: 60_000 });
  onTestFinished(() => database.close());
  database.exec(
    `create trigger ledger_breakpoint ${event} begin ${hangs ? FOR_EVER : "select raise(abort, 'ledger_breakpoint')"}; end`,
  );

  const isHung = () => {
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
  return { isHung, remove: () => database.exec('drop trigger ledger_breakpoint') };
}

function inPostgres(site, event, hangs) {
  const [moment, condition = 'true'] = event.split(' when ');
  site.sql(`create function ledger_breakpoint() returns trigger language plpgsql as $$ begin
      if ${condition} then ${hangs ? 'perform pg_sleep(3600)' : "raise 'ledger_breakpoint'"}; end if; return new;
    end $$;
    create trigger ledger_breakpoint ${moment} for each row execute function ledger_breakpoint()`);
  const hung = "from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";
  const disarm =
    'create or replace function ledger_breakpoint() returns trigger language plpgsql as $$ begin return new; end $$';
  return {
    isHung: () => site.sql(`select pid ${hung}`) !== '',
    remove: () => [disarm, `select pg_terminate_backend(pid) ${hung}`].forEach((statement) => site.sql(statement)),
  };
}
