import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { mountFuse } from '../support/mounts.ts';
import { Site, until } from '../support/site.ts';
import { KIB, manyFiles, MIB, snapshot, writeTree } from '../support/trees.ts';

test('a hung mount stalls its own jobs only, is named, lets the daemons stop, and costs nothing', async () => {
  const site = new Site({ ...manyFiles(200, 4 * KIB), large: 20 * MIB });
  const elsewhere = (name) => ({ jobName: name, destPrefix: join(site.root, name) });
  const server = await mountFuse(site.destination);
  site.setSystemKeys({ maxConcurrentTasks: 2 });
  await site.must('start');
  await site.must('submit', site.job({ maxBandwidth: '2m', taskObjectCountLimit: 1000 }));
  await site.untilRun((run) => run.bytes.partial > 0);

  server.kill('SIGSTOP');
  await site.must('submit', site.job({ ...elsewhere('reader'), srcPrefix: site.destination }));
  await site.must('run', site.job(elsewhere('other')));
  expect(snapshot(join(site.root, 'other'))).toEqual(snapshot(site.source));
  for (const [name, side] of Object.entries({ job: 'destination', reader: 'source' })) {
    await site.untilRun((run) => run.copyOutage ?? run.scanOutage, name);
    expect(await site.stat(name)).toMatchObject({
      phase: 'interrupted',
      cause: `the ${side} ${site.destination}/ does not answer; is its mount hung?`,
    });
  }
  await site.must('clean', 'reader');
  expect(await site.ferry('stop')).toMatchObject({ code: 0, err: '' });

  await site.must('start');
  await until(
    'the hang to be named again',
    () => site.log('worker.log').filter((line) => /hung/.test(line)).length > 1,
  );
  await site.must('update', 'job', '--set', 'maxBandwidth=off');
  server.kill('SIGCONT');
  await site.must('wait', 'job');
  await site.expectPerfectCopy();
});

test.each([true, false])(
  'a home on a network mount keeps its ledger on a local disk (ledgerDir: %s)',
  async (isSet) => {
    const site = new Site();
    writeTree(site.source, manyFiles(20, KIB));
    const local = join(site.root, 'local');
    await mountFuse(site.home);
    site.environment = { HOME: local };
    site.setSystemKeys(isSet ? { ledgerDir: local } : {});
    await site.must('start');
    site.ledgerDirectory = isSet ? local : fs.readFileSync(join(site.workdir, 'ledger.location'), 'utf8').trim();
    await site.must('run', site.job());
    await site.expectPerfectCopy();
    await site.must('stop');
    expect(site.ledgerDirectory).toContain(local);
    expect([site.ledgerDirectory, site.workdir].map((each) => fs.existsSync(join(each, 'ledger.sqlite')))).toEqual([
      true,
      false,
    ]);
  },
);
