// Tests a fleet of three hosts in Linux namespaces. Each host has its own sshd, and reaches PostgreSQL over their
// network.

import fs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Network } from '../../scripts/lab/network.ts';
import { crashPostgres, startPostgres } from '../../scripts/lab/postgres.ts';
import { Site, until } from '../support/site.ts';
import { KIB, manyFiles, MIB } from '../support/trees.ts';

test('one host is killed, one is cut off and the database crashes, and the copy is perfect', async () => {
  const network = await Network.start(['alpha', 'bravo', 'charlie']);
  const [server, access] = await startPostgres({ within: network.hub });
  onTestFinished(async () => {
    await crashPostgres(server).then(() => server.stop());
    await network.stop();
  });
  const [alpha, bravo, charlie] = network.hosts;
  const large = Object.fromEntries(Array.from({ length: 6 }, (_, index) => [`large${index}`, 48 * MIB]));
  const site = new Site({ ...large, ...manyFiles(1500, 4 * KIB) }, { postgres: access });
  site.launcher = alpha.enter;
  const ledger = await site.ledger();
  const SLOW = { 'workerMaxThroughput(KB/s)': 1500 };
  fs.writeFileSync(
    join(site.home, 'conf', 'workers'),
    `\ufeff${alpha.address}\r\n ${bravo.address} # two\r\n${charlie.address}`,
  );
  const workersOf = async () =>
    (await site.status()).daemons
      .filter(({ role }) => role === 'worker')
      .map(({ host, alive }) => `${host} ${alive}`)
      .sort();

  site.setSystemKeys({ workerUserName: 'root', workerPassword: 'wrong' });
  expect(await site.ferry('deploy')).toMatchObject({ code: 1, err: expect.stringContaining('Permission denied') });
  site.setSystemKeys({
    workerUserName: 'root',
    workerPassword: network.password,
    httpToken: 'for-the-master-alone',
    ...SLOW,
  });
  expect((await site.ferry('start', 'master')).code).toBe(0);
  expect(await workersOf()).toEqual([`${bravo.address} false`, `${charlie.address} false`, 'null false']);
  expect(await site.must('deploy')).toContain(`${charlie.address}: deploy success!`);
  const sent = fs.readFileSync(join(site.workdir, 'hosts', charlie.address, 'conf/sys.properties'), 'utf8');
  expect([sent.includes('workerMaxThroughput'), sent.includes('httpToken')]).toEqual([true, false]);
  site.setSystemKeys({ privateKeyFile: network.keyFile, ...SLOW });
  await site.must('start');
  expect(await workersOf()).toEqual(['alpha true', 'bravo true', 'charlie true']);

  await site.must('submit', site.job({ taskObjectCountLimit: 100, taskObjectSizeLimit: '1m', auditMode: 'detailed' }));
  const waiting = site.ferry('wait', 'job');
  const { id } = await site.untilRun(() => true);
  const largeOn = async (host) =>
    (await ledger.tasks.claimed(id)).find(({ worker, bytesDone }) => worker.startsWith(host) && bytesDone > MIB);
  const untilLargeOn = (host) => until(`${host} to be inside a large file`, () => largeOn(host));
  const [, taskOfKilledHost, taskOfCutOffHost] = await Promise.all(['alpha', 'bravo', 'charlie'].map(untilLargeOn));
  await bravo.kill();
  await network.cut(charlie);
  await until(
    'both workers to lose their leases',
    async () => !(await largeOn('bravo')) && !(await largeOn('charlie')),
  );
  expect(await workersOf()).toEqual(['alpha true', 'bravo false', 'charlie false']);
  for (const task of [taskOfKilledHost, taskOfCutOffHost])
    expect(Number(site.sql(`select offset_bytes from checkpoints where task_id = ${task.id}`))).toBeGreaterThan(MIB);

  await crashPostgres(server);
  await until('wait to notice', () => waiting.outputSoFar().includes('waits for the ledger'));
  await server.restart();
  await network.mend(charlie);
  await untilLargeOn('charlie');
  site.setSystemKeys({ privateKeyFile: network.keyFile });
  expect(await waiting).toMatchObject({ code: 0 });
  await site.expectPerfectCopy();
  expect(new Set(site.rows().map((row) => row[11]))).toEqual(new Set(['1']));

  const { code, out, err } = await site.ferry('stop');
  expect([code, err]).toEqual([1, expect.stringContaining(`Error: ${bravo.address}: ssh`)]);
  expect(out).toContain(`${charlie.address}: worker stopped`);
  expect((await site.status()).daemons.filter(({ alive }) => alive)).toEqual([]);
});
