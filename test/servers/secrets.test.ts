// Runs the commands with right and wrong credentials of each kind, and then searches all that ferry printed or wrote
// for those credentials. A second test searches a shared ledger.

import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startPostgres } from '../../scripts/lab/postgres.ts';
import { startAzurite, startMinio, startNginx, startPureFtpd, startSshd } from '../../scripts/lab/servers.ts';
import { JOB_KEYS } from '../../src/config/keys.ts';
import { SYSTEM_KEYS } from '../../src/config/system-keys.ts';
import { httpProxy } from '../support/http-proxy.ts';
import { MockOss } from '../support/mock-oss.ts';
import { serverForFile, stopAfterTest } from '../support/server-lifetime.ts';
import { azuriteStore, s3Store, urlListStore } from '../support/server-stores.ts';
import { settingsOf } from '../support/settings.ts';
import { Site, until } from '../support/site.ts';
import { folderStore, ossStore, sourceKeys } from '../support/test-stores.ts';
import { filesIn } from '../support/trees.ts';

const [minio, azurite, sshd, pureFtpd, nginx] = [startMinio, startAzurite, startSshd, startPureFtpd, startNginx].map(
  serverForFile,
);
const oss = serverForFile(() => new MockOss().start());
const WRONG = 'd3Jvbmc+/w==';
const TOKEN = 'a-token-7';
const PROXY_PASSWORD = 'of-the-proxy';
const URL_PASSWORD = 'in-the-url';

const encodingsOf = (secret) => [secret, encodeURIComponent(secret), btoa(secret).replaceAll('=', '').slice(0, -1)];

async function writeJobFiles(site) {
  const { keys, directory } = sshd.server;
  const SecretKey = fs.readFileSync(join(directory, 'guest.txt'), 'utf8').trim();
  const stores = {
    minio: await s3Store(minio.server),
    oss: ossStore(oss.server),
    azure: await azuriteStore(azurite.server),
    sftp: folderStore({ ...keys, AccessKey: 'guest', PrivateKeyFile: undefined, SecretKey }),
    ftp: folderStore(pureFtpd.server.keys),
  };
  const list = urlListStore(nginx.server);
  for (const store of [list, ...Object.values(stores)]) await store.put({ file: 10 });
  const url = `http://user:${URL_PASSWORD}@${nginx.server.address}/files${list.root}`;
  const lines = ['file', 'missing'].map((name) => `${url}/${name}?signature=${TOKEN}\t${name}`);
  fs.writeFileSync(list.jobKeys.httpListFilePath, lines.join('\n'));
  const proxy = await stopAfterTest(httpProxy(minio.server.port, () => ({ status: 407 })));
  const all = {
    ...Object.fromEntries(Object.entries(stores).map(([name, store]) => [name, sourceKeys(store)])),
    ...Object.fromEntries(
      Object.entries(stores).map(([name, store]) => [`wrong-${name}`, sourceKeys(store, { SecretKey: WRONG })]),
    ),
    'wrong-token': sourceKeys(stores.minio, { SessionToken: TOKEN }),
    'wrong-proxy': sourceKeys(stores.minio, { Proxy: `http://user:${PROXY_PASSWORD}@${proxy.address}` }),
    'wrong-list': { ...sourceKeys(list), ...list.jobKeys },
  };
  return {
    files: Object.entries(all).map(([jobName, more]) => [
      jobName,
      site.job({ jobName, ...more, destPrefix: join(site.destination, jobName), logPush: 'all', reportPush: true }),
    ]),
    secrets: [
      WRONG,
      TOKEN,
      PROXY_PASSWORD,
      URL_PASSWORD,
      ...Object.values(stores).map((store) => store.keys.SecretKey),
    ],
  };
}

test('no secret is in the output of a command, a log, a report or ps', async () => {
  const site = new Site();
  const { files, secrets } = await writeJobFiles(site);
  const outputs = {};
  const runAndCapture = async (...args) => {
    const { code, out, err } = await site.ferry(...args);
    outputs[args.join(' ')] = out + err;
    return code;
  };
  await runAndCapture('start');
  await runAndCapture('submit', ...files.map(([, file]) => file));
  outputs.ps = execFileSync('ps', ['-eww', '-o', 'args'], { encoding: 'utf8' });
  for (const [name, file] of files) {
    expect(await runAndCapture('wait', name), name).toBe(name.startsWith('wrong') ? 1 : 0);
    await Promise.all([
      runAndCapture('check', file),
      runAndCapture('errors', name),
      runAndCapture('history', name, '--json'),
      runAndCapture('report', name),
    ]);
  }
  await Promise.all([runAndCapture('stat'), runAndCapture('stat', '--json')]);
  await runAndCapture('stop');

  for (const folder of [site.workdir, site.destination])
    for (const path of filesIn(folder)) {
      if (/ledger\.sqlite/.test(path)) expect(fs.statSync(join(folder, path)).mode & 0o077, path).toBe(0);
      else outputs[path] = fs.readFileSync(join(folder, path), 'latin1');
    }
  expect(outputs['logs/fileStatusForSls_v1.log']).toContain('missing');
  const needles = [...secrets, `user:${PROXY_PASSWORD}`, `user:${URL_PASSWORD}`].flatMap(encodingsOf);
  expect(Object.entries(outputs).filter(([, text]) => needles.some((needle) => text.includes(needle)))).toEqual([]);
});

/** Gives each key that the table marks as secret a value that holds `marker-` and the key's name. */
function markedValuesOf(table) {
  const marked = Object.entries(table).filter(([, { secrecy }]) => secrecy !== undefined);
  const valueOf = (name, secrecy) =>
    secrecy === 'if-password' ? `http://user:marker-${name}@proxy.invalid` : `marker-${name}`;
  return Object.fromEntries(marked.map(([name, { secrecy }]) => [name, valueOf(name, secrecy)]));
}

test('no key that the table marks as secret has its value in a shared ledger', async () => {
  const [server, postgres] = await startPostgres();
  onTestFinished(() => server.stop());
  const site = new Site({}, { postgres });
  const [{ srcClientSecret, destClientSecret, ...jobValues }, systemValues] = [JOB_KEYS, SYSTEM_KEYS].map(
    markedValuesOf,
  );
  site.ledgerSecret = systemValues.ledgerSecret;
  site.setSystemKeys({ ...systemValues, ledgerUrl: site.database.url });
  const ledger = await site.ledger();

  // The daemons store the fleet's settings, and stop before the job exists, so nothing contacts its stores.
  await site.must('start');
  await until('the settings of the fleet', () => ledger.keyValues.get('fleet'));
  await site.must('stop');

  const buckets = { srcType: 's3', srcBucket: 'from', destType: 's3', destBucket: 'to' };
  const settings = settingsOf({ ...buckets, ...jobValues, isIncremental: true });
  const jobId = await ledger.jobs.submit(settings, 0);
  const [first] = await ledger.runs.latest(jobId);
  await ledger.runs.setProfiles(first.id, { source: { secretKey: 'marker-list' }, destinations: [{}] }, []);
  await ledger.jobControl.update(jobId, ({ job }) => job.settings, 1);
  await ledger.runs.fail(first.id, 'ended by the test');
  await ledger.jobControl.endRun(first.id, 2);
  await ledger.jobControl.trigger(jobId, { plannedMs: 3, isLast: false }, 3);

  const [second] = await ledger.runs.latest(jobId);
  expect(second.previousStores.source.profile.secretKey).toBe('marker-list');
  for (const value of Object.values(jobValues)) expect(JSON.stringify(second.settings)).toContain(value);

  const azure = ['src', 'dest'].flatMap((side) =>
    Object.entries({ Type: 'azure', AccessKey: 'account', Bucket: side, TenantId: 'tenant', ClientId: 'client' }).map(
      ([name, value]) => [side + name, value],
    ),
  );
  const principals = settingsOf({ jobName: 'azure', ...Object.fromEntries(azure), srcClientSecret, destClientSecret });
  const [azureRun] = await ledger.runs.latest(await ledger.jobs.submit(principals, 4));
  for (const value of [srcClientSecret, destClientSecret]) expect(JSON.stringify(azureRun.settings)).toContain(value);

  const tables = site.sql("select tablename from pg_tables where schemaname = 'ferry'").trim().split('\n');
  const dump = tables.map((table) => site.sql(`select to_json(stored) from ${table} stored`)).join('\n');
  expect(dump).toContain('ferry-sealed-1:');
  expect(dump).not.toContain('marker-');
  expect(dump).not.toContain(site.database.url);
});
