// Fills in the dashboard's forms in Chromium.

import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startAzurite, startMinio, startNginx, startPureFtpd, startSshd } from '../../scripts/lab/servers.ts';
import { startBrowser, Tab } from '../support/browser.ts';
import { TestCluster } from '../support/hdfs.ts';
import { MockOss } from '../support/mock-oss.ts';
import { serverForFile, stopAfterTest } from '../support/server-lifetime.ts';
import { azuriteStore, hdfsStore, s3Store, urlListStore, webHdfsStore } from '../support/server-stores.ts';
import { Site } from '../support/site.ts';
import { destinationKeys, digestsOf, folderStore, ossStore, sourceKeys } from '../support/test-stores.ts';
import { filesIn } from '../support/trees.ts';

const cluster = new TestCluster();
const [browser, minio, azurite, sshd, pureFtpd, nginx] = [
  startBrowser,
  startMinio,
  startAzurite,
  startSshd,
  startPureFtpd,
  startNginx,
].map(serverForFile);
const oss = serverForFile(() => new MockOss().start());

test('files travel through each kind of store, by jobs that the form has made', async () => {
  const site = new Site();
  const tab = await Tab.signedIn(browser, site);
  const stores = [
    urlListStore(nginx.server),
    await s3Store(minio.server),
    ossStore(oss.server),
    await azuriteStore(azurite.server),
    folderStore(sshd.server.keys),
    folderStore(pureFtpd.server.keys),
    await hdfsStore(cluster),
    await webHdfsStore(cluster),
    folderStore(),
  ];
  stores[0].put({ one: 10, 'd/two': 20 });
  for (const [index, destination] of stores.slice(1).entries()) {
    const source = stores[index];
    const jobName = `step-${index}`;
    const keys = { jobName, ...sourceKeys(source), ...source.jobKeys, ...destinationKeys(destination) };
    await tab.follow('New job');
    await tab.fill(Object.fromEntries(Object.entries(keys).filter(([name, value]) => value && !/HostKey/.test(name))));
    await tab.press('Submit');
    for (const name of ['srcHostKey', 'destHostKey'].filter((each) => each in keys)) {
      expect(await tab.mistakeAt(name)).toContain(`${name}=SHA256:`);
      await tab.press('Trust this key');
      await tab.press('Submit');
    }
    await tab.page.waitForURL(`**/jobs/${jobName}`);
    await site.must('wait', jobName);
  }
  expect(await digestsOf(stores.at(-1))).toEqual(await digestsOf(stores[0]));
});

test('all mistakes are shown beside their fields, what was typed stays, and a # is data', async () => {
  const site = new Site({ 'Lot #4/file': 1, 'Lot #4/large': 100 });
  const tab = await Tab.signedIn(browser, site, '#/new');
  await site.must('submit', site.job({ destPrefix: join(site.root, 'other') }), '--hold');
  const bucket = await s3Store(minio.server);
  const folder = join(site.source, 'Lot #4');
  await tab.fill({
    jobName: 'job',
    srcType: 'local',
    srcPrefix: `${folder}0`,
    ...destinationKeys(bucket, { SecretKey: 'pass #1' }),
  });
  await tab.press('Submit');
  expect(await tab.mistakeAt('jobName')).toContain('already');
  expect(await tab.mistakeAt('srcPrefix')).toContain(`${folder}0`);
  expect(await tab.mistakeAt('destSecretKey')).toMatch(/signature/i);

  await tab.page.keyboard.press('Escape');
  await tab.page.reload();
  expect(await tab.field('srcPrefix').inputValue()).toBe(`${folder}0`);
  expect(await tab.page.evaluate('JSON.stringify(sessionStorage)')).not.toContain('pass #1');
  await tab.fill({ jobName: 'lot', srcPrefix: folder, destSecretKey: bucket.keys.SecretKey, maxSize: '10' });
  await tab.press('Check');
  await tab.see('added\tfile');
  await tab.fill({ maxSize: '1k' });
  await tab.untilGone('added\tfile');
  await tab.press('Submit');
  await tab.page.waitForURL('**/jobs/lot');
  await site.must('wait', 'lot');
  expect(Object.keys(await bucket.readFiles())).toEqual(['file', 'large']);
});

test('a pasted job file is not overridden, and its job can be surveyed, edited and copied', async () => {
  const site = new Site({ file: 1, 'scratch.tmp': 1, '.snapshot/old': 1 });
  const tab = await Tab.signedIn(browser, site, '#/new');
  await tab.fill({ 'Job file': fs.readFileSync(site.job({ priority: 'HIGH' }), 'utf8'), priority: 'LOW' });
  await tab.press('Create, and hold');
  expect(await tab.mistakeAt('priority')).toContain('another value, at line 5');
  await tab.fill({ priority: '' });
  await tab.press('Create, and hold');
  await tab.follow('Settings');
  expect(await site.stat()).toMatchObject({ priority: 'HIGH', held: true });

  await tab.fill({ excludeRegex: 'tmp$\nsnapshot/' });
  await tab.press('Save');
  await tab.see('excludeRegex=tmp$');
  await tab.follow('Copy as new');
  await tab.fill({ destPrefix: join(site.root, 'second') });
  await tab.press('Submit');
  await tab.page.waitForURL('**/jobs/job-copy');
  await site.must('wait', 'job-copy');
  expect(filesIn(join(site.root, 'second'))).toEqual(['file']);

  await tab.page.goto(`${tab.url}#/survey`);
  await tab.fill({ srcType: 'local', srcPrefix: site.source });
  await tab.press('Start the survey');
  await tab.see('.snapshot');
  expect(await tab.download('Save as a page')).toContain('.snapshot');
});

test('a check against a silent server can be stopped, which ends its connection', async () => {
  const silent = await stopAfterTest(createServer().listen(0, '127.0.0.1'));
  await once(silent, 'listening');
  const site = new Site();
  const tab = await Tab.signedIn(browser, site, '#/new');
  const store = folderStore({ ...pureFtpd.server.keys, Domain: `127.0.0.1:${silent.address().port}` });
  await tab.fill({ jobName: 'job', ...sourceKeys(store), destPrefix: site.destination });
  const [[socket]] = await Promise.all([once(silent, 'connection'), tab.press('Check')]);
  await Promise.all([once(socket.resume(), 'close'), tab.press('Stop')]);
  expect(await tab.button('Check').isEnabled()).toBe(true);
});
