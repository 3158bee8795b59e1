import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CopySite } from '../support/copy-site.ts';
import { addMachine, freeze } from '../support/fleet.ts';
import { MockOss } from '../support/mock-oss.ts';
import { stopAfterTest } from '../support/server-lifetime.ts';
import { Site, until } from '../support/site.ts';
import { folderWith, ossStore } from '../support/test-stores.ts';
import { KIB, manyFiles, MIB, snapshot } from '../support/trees.ts';

const untilLogged = (site, role, text) =>
  until(`${role} to say ${text}`, () => site.log(`${role}.log`).join().includes(text));

test('a machine that was frozen, and whose clock is an hour ahead, comes back and changes nothing', async () => {
  const site = new Site({ large: 40 * MIB, ...manyFiles(300, 4 * KIB) });
  const clock = join(site.root, 'clock.cjs');
  fs.writeFileSync(clock, 'const { now } = Date; Date.now = () => now() + 3_600_000;');
  const first = await addMachine(site, ['master', 'tracker', 'worker'], {
    keys: { 'workerMaxThroughput(KB/s)': 2000 },
    environment: { NODE_OPTIONS: `--require ${clock}` },
  });
  await site.must('submit', site.job({ taskObjectCountLimit: 50, taskObjectSizeLimit: '1m' }));
  await site.untilRun((run) => run.bytes.partial > MIB);
  await site.must('start');
  const { daemons, warnings } = await site.status();
  expect(daemons.map(({ role, standby }) => `${role} ${standby}`)).toEqual([
    'master false',
    'master true',
    'worker false',
    'worker false',
    'tracker false',
    'tracker true',
  ]);
  expect(warnings).toEqual([expect.stringMatching(/clock of .* ahead of the ledger's/)]);

  const thaw = await freeze(first, 'master', 'worker', 'tracker');
  // The frozen worker still has the temporary open, while the next worker continues to write it.
  site.setSystemKeys({ 'workerMaxThroughput(KB/s)': 500_000 });
  await site.must('wait', 'job');
  const before = [snapshot(site.destination), await site.stat()];
  expect(before[0]).toEqual(snapshot(site.source));
  thaw();
  for (const role of ['master', 'tracker']) await untilLogged(first, role, 'stands by');
  await untilLogged(first, 'worker', 'joins anew');
  await first.must('stop');
  expect([snapshot(site.destination), await site.stat()]).toEqual(before);
  expect(new Set([...first.rows(), ...site.rows()].map((row) => row[4])).size).toBe(301);
});

test('a master that freezes in the middle of a write blocks no other daemon, and its step is not recorded twice', async () => {
  const site = new Site(manyFiles(2600, 10, 1300));
  const first = await addMachine(site, ['master']);
  await site.must('start');
  // The trigger delays one statement of the master. That statement ends while the master is frozen, so the frozen
  // master keeps the lock.
  site.sql(`create function slow() returns trigger language plpgsql as $$ begin perform pg_sleep(1); return new; end $$;
    create trigger slow before update of files_total on runs for each row when (new.files_total between 1501 and 2600 and old.files_total <= 1500)
    execute function slow()`);
  await site.must('submit', site.job({ taskObjectCountLimit: 500 }));
  await until(
    'the write',
    () =>
      site.sql("select 1 from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'") !== '',
  );
  const thaw = await freeze(first, 'master');
  await untilLogged(site, 'master', 'is now at work');
  thaw();
  await untilLogged(first, 'master', 'stands by');
  await site.must('wait', 'job');
  await site.expectPerfectCopy();
});

test('the ledger takes no write from a member that is marked as lost, not even a write that waited while it rejoined', async () => {
  const site = new Site();
  const ledger = await site.ledger();
  await ledger.members.activate(await ledger.members.join('master', site.home, {}), 'master');
  await ledger.keyValues.set('sls-sequence', 1);
  site.sql("update members set state = 'lost'");
  const rejoining = ledger.members.join('master', site.home, {});
  const late = ledger.keyValues.set('sls-sequence', 2).catch((error) => error);
  await ledger.members.activate(await rejoining, 'master');
  expect([await late, await ledger.keyValues.get('sls-sequence')]).toMatchObject([{ kind: 'refused' }, 1]);
});

test('an upload that arrives after its worker was declared lost does not replace a newer object', async () => {
  const oss = await stopAfterTest(new MockOss().start());
  const [folder, bucket] = [folderWith({ file: 'old' }), ossStore(oss)];
  const site = new CopySite(folder, bucket);
  let late;
  const isUpload = ({ method, key }) => method === 'PUT' && key.endsWith('/file');
  oss.intercept = (request, serve) => (isUpload(request) && !late ? new Promise(() => (late = serve)) : serve());
  await site.must('start');
  await site.must('submit', site.jobFile);
  await until('the upload', () => late);
  await site.kill('worker');
  folder.put({ file: 'new' });
  await site.expectSuccess();
  expect(late().status).toBe(409);
  await site.expectSame();
  folder.put({ file: 'newer' });
  await site.expectSuccess();
});
