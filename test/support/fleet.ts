import fs from 'node:fs';
import { join } from 'node:path';
import { groupOf } from '../../scripts/chaos/operator.ts';
import { Site, until } from './site.ts';

/**
 * Simulates another machine of the fleet: creates a home on the site's ledger, and starts the daemons of these roles in
 * it.
 */
export async function addMachine(site, roles, { keys = {}, environment = {}, launcher } = {}) {
  const other = Object.assign(
    new Site({}, { postgres: site.postgres, database: site.database }),
    { environment },
    launcher && { launcher },
  );
  other.setSystemKeys(keys);
  for (const role of roles) await other.must('start', role);
  return other;
}

/** Resolves with the name of the site's worker once it holds a task of the job. */
export async function untilCopying(site, name = 'job') {
  const { id } = await site.untilRun(() => true, name);
  const [{ host, pid }] = await site.daemons('worker');
  const ledger = await site.ledger();
  await until('the worker to hold a task', async () =>
    (await ledger.tasks.claimed(id)).some(({ worker, bytesDone }) => worker === `${host}:${pid}` && bytesDone > 0),
  );
  return `${host}:${pid}`;
}

/**
 * Stops daemons and their children with SIGSTOP, as if their machine hung. Resolves with a function that lets them
 * continue.
 */
export async function freeze(site, ...roles) {
  const groups = (await site.daemons(...roles)).map(({ pid }) => groupOf(pid));
  const signal = (name) => groups.forEach((group) => process.kill(group, name));
  signal('SIGSTOP');
  return () => signal('SIGCONT');
}

/** Returns the text of all code that was loaded by processes whose NODE_V8_COVERAGE was this folder. */
export function codeLoadedIn(folder) {
  const scripts = fs.readdirSync(folder).flatMap((name) => JSON.parse(fs.readFileSync(join(folder, name))).result);
  const urls = new Set(scripts.map(({ url }) => url).filter((url) => url.startsWith('file:')));
  return Array.from(urls, (url) => url + fs.readFileSync(new URL(url), 'utf8')).join();
}
