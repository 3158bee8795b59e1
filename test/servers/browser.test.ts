// Follows and steers jobs on the dashboard in Chromium.

import fs from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startPostgres } from '../../scripts/lab/postgres.ts';
import { startBrowser, Tab } from '../support/browser.ts';
import { dashboardOf } from '../support/dashboard.ts';
import { addMachine, freeze } from '../support/fleet.ts';
import { httpProxy } from '../support/http-proxy.ts';
import { httpsServer } from '../support/https-server.ts';
import { serverForFile, stopAfterTest } from '../support/server-lifetime.ts';
import { Site, until } from '../support/site.ts';
import { filesIn, KIB, manyFiles, MIB, snapshot, writeTree } from '../support/trees.ts';

const MARKUP = '<img src=x onerror=alert(1)>';
const browser = serverForFile(startBrowser);

const untilAll = (site, predicate) => until(String(predicate), async () => (await site.status()).jobs.every(predicate));

test('an operator signs in, steers the selected jobs, mends a failure, and gets the current report', async () => {
  const site = new Site({ ...manyFiles(20, KIB), [MARKUP]: 1 });
  fs.chmodSync(join(site.source, MARKUP), 0);
  const { url, configure } = await dashboardOf(site);
  configure({ jobNetFlowLimiter: 'worker-level-netflow-policy,000000:235959:0' });
  const tab = await Tab.open(browser);
  const { page } = tab;
  await page.goto(url);
  await tab.signIn('wrong');
  await tab.see('That is not the token');
  await tab.signIn();
  await tab.see('No jobs yet');
  await page.locator('.chart .limit text', { hasText: 'held' }).first().waitFor();

  const other = { jobName: 'other', srcPrefix: join(site.source, 'd0'), destPrefix: join(site.root, 'other') };
  await site.must('submit', site.job(), site.job(other), '--hold');
  await tab.field('Select job').check();
  await tab.field('Select other').check();
  await tab.press('Start');
  await tab.press('Pause');
  await untilAll(site, (job) => job.phase === 'paused');
  await page.getByLabel('Priority').selectOption('LOW');
  await tab.fill({ Bandwidth: 'fast' });
  await tab.press('Apply');
  await tab.see('"fast" is not a size');
  await tab.fill({ Bandwidth: '5m' });
  await tab.untilGone('"fast" is not a size');
  await tab.press('Apply');
  configure();
  await untilAll(site, (job) => job.limitBytesPerSecond === 5 * MIB && job.priority === 'LOW');

  await tab.fill({ 'Files a second': '7' });
  await tab.field('Select other').uncheck();
  expect(await tab.field('Files a second').inputValue()).toBe('off');
  await tab.field('Select other').check();
  await tab.press('Resume');
  await tab.see('1 of 21 files failed');
  expect(await tab.tile('Jobs that need you')).toBe('1');

  await tab.follow('job');
  await page.reload();
  await tab.see(`${site.source}/${MARKUP}`);
  expect(await page.locator('main img').count()).toBe(0);
  await tab.see('Keep the source');
  await tab.press('Report');
  expect(JSON.parse(await tab.download('summary.json')).state).toBe('failed');
  fs.chmodSync(join(site.source, MARKUP), 0o644);
  await tab.press('Retry');
  await tab.see('Run 1: succeed');
  expect(JSON.parse(await tab.download('summary.json')).state).toBe('succeed');
  expect((await tab.download('total_list, 21 rows')).split('\n')).toHaveLength(23);
  expect(await tab.download('Sign-off page')).toContain(site.destination);
  expect(snapshot(site.destination)).toEqual(snapshot(site.source));

  await tab.follow('Files');
  await tab.fill({ Path: '<img*' });
  await tab.press('Find');
  await tab.see(`${site.destination}/${MARKUP}`);
  await page.goBack();
  await page.goBack();
  await tab.see('Jobs that need you');
  expect(tab.requests.filter((line) => !line.includes(url))).toEqual([]);
  await tab.press('Sign out');
  await tab.button('Sign in').waitFor();
});

test('held deletions are accepted, the trash is used, and the cut-over gives its verdict', async () => {
  const site = new Site({ kept: 1, ...manyFiles(110, 1) });
  const tab = await Tab.signedIn(browser, site, '#/jobs/job');
  await site.must('run', site.job({ isIncremental: true, incrementalModeInterval: 3600, onSourceDelete: 'trash' }));
  const deleted = filesIn(site.source).filter((path) => path !== 'kept');
  for (const path of deleted) fs.rmSync(join(site.source, path));
  await tab.press('Run now');
  await tab.see('This job needs a decision');
  expect((await tab.download('Download the list')).trim().split('\n').sort()).toEqual(deleted.sort());
  await tab.confirm('Move 110 files to the trash', 'can be put back', 'Go back');
  expect(fs.existsSync(join(site.destination, deleted[0]))).toBe(true);
  await tab.confirm('Move 110 files to the trash', 'can be put back', 'Move 110 files to the trash');
  await site.untilRun((run) => run.state === 'succeed');
  expect(fs.existsSync(join(site.destination, deleted[0]))).toBe(false);

  writeTree(site.source, { late: 1 });
  await tab.confirm('Finish', 'Stop all writers', 'Finish');
  await tab.see('The source may be deleted');
  site.expectMirror();

  await tab.follow('Trash');
  await tab.confirm('Empty the trash', 'Delete 110 files (110 B) for good?', 'Go back');
  await tab.confirm('Put all back', 'Put 110 files', 'Put back');
  await tab.see('The trash is empty');
  expect(fs.existsSync(join(site.destination, deleted[0]))).toBe(true);
  await tab.follow('Status');
  await tab.confirm('Remove', 'Remove the job job?', 'Remove the job job');
  await tab.see('There is no job job');
  expect((await site.status()).jobs).toEqual([]);
});

test('held deletions can be refused', async () => {
  const site = new Site(manyFiles(110, 1));
  const tab = await Tab.signedIn(browser, site, '#/jobs/job');
  await site.must('run', site.job({ isIncremental: true, incrementalModeInterval: 3600, onSourceDelete: 'trash' }));
  for (const path of filesIn(site.source).slice(1)) fs.rmSync(join(site.source, path));
  await tab.press('Run now');
  await tab.confirm('Keep 109 files', 'onSourceDelete=keep', 'Keep 109 files');
  await site.untilRun((run) => run.state === 'succeed');
  await tab.untilGone('This job needs a decision');
  expect(filesIn(site.destination)).toHaveLength(110);
});

test('on a phone, one job is found among many, and an action on all is one request that asks first', async () => {
  const site = new Site({ file: 1 });
  const tab = await Tab.signedIn(browser, site, '', { viewport: { width: 375, height: 700 } });
  const names = Array.from({ length: 12 }, (_, index) => `job-${index}-${'long'.repeat(index)}`);
  const jobs = names.map((jobName) => site.job({ jobName, destPrefix: join(site.root, jobName) }));
  await site.must('submit', ...jobs, '--hold');
  await tab.field(`Select ${names.at(-1)}`).waitFor();
  await tab.field('Select all').check();
  expect(await tab.page.evaluate('document.documentElement.scrollWidth')).toBe(375);

  await tab.fill({ Search: 'JOB-7' });
  await tab.see('1 job selected');
  await tab.press('Start');
  await site.must('wait', names[7]);
  await tab.fill({ Search: '' });
  await tab.button('Run again…').waitFor();
  await tab.confirm('Run again', 'may replace copies that have been edited', 'Go back');
  await tab.confirm('Cancel', 'Cancel 11 jobs?', 'Cancel 11 jobs');
  await untilAll(site, (job) => job.cancelled || job.name === names[7]);
  expect((await site.stat(names[7])).run).toBe(1);
  expect(tab.requests.filter((line) => line.startsWith('POST'))).toHaveLength(2);
  await tab.untilGone('Start');
  expect(await tab.tile('Jobs that need you')).toBe('0');
});

test('a recurring job whose run has failed needs the operator until the failure is mended', async () => {
  const site = new Site({ good: 1, locked: 1 });
  fs.chmodSync(join(site.source, 'locked'), 0);
  const tab = await Tab.signedIn(browser, site);
  await site.ferry('run', site.job({ isIncremental: true, incrementalModeInterval: 3600 }));
  await tab.see('1 of 2 files failed');
  expect(await tab.tile('Jobs that need you')).toBe('1');
  fs.chmodSync(join(site.source, 'locked'), 0o644);
  await tab.field('Select job').check();
  await tab.press('Retry');
  await until('the tile to change', async () => (await tab.tile('Jobs that need you')) === '0');
  await site.must('wait', 'job');
  site.expectMirror();
});

test('behind a TLS proxy under a sub-path, the page shows a fleet, and says which daemon is dead or frozen', async () => {
  const [server, postgres] = await startPostgres({ settings: ['fsync=off'] });
  await stopAfterTest(server);
  const site = new Site(manyFiles(10, KIB), { postgres });
  const dashboard = await dashboardOf(site);
  const other = await addMachine(site, ['worker']);
  const proxy = await httpsServer((incoming, response) => {
    const [, path] = /^\/tools\/ferry(\/.*)/.exec(incoming.url) ?? [];
    if (path === undefined) return void response.writeHead(404).end();
    const { method, headers } = incoming;
    const forwarded = request({ host: '127.0.0.1', port: dashboard.port, method, path, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    incoming.pipe(forwarded.on('error', () => response.destroy()));
  });
  const url = `https://127.0.0.1:${proxy.port}/tools/ferry/`;
  const tab = await Tab.open(browser);
  await tab.page.goto(url);
  await tab.signIn();
  for (const { pid } of [...(await site.daemons('worker')), ...(await other.daemons('worker'))])
    await tab.see(`pid ${pid}`);

  await site.kill('master');
  await tab.see(/No master is running.* Run .* start/);
  await tab.follow('New job');
  await tab.fill({ jobName: 'job', srcType: 'local', srcPrefix: site.source, destPrefix: site.destination });
  await tab.press('Submit');
  await tab.follow('Show the job');
  await tab.see('stalled');
  await site.must('start');
  await tab.untilGone('No master is running');
  await site.must('wait', 'job');
  await tab.press('Report');
  expect(await tab.download('Sign-off page')).toContain('10 files');
  site.expectMirror();
  expect(tab.requests.filter((line) => !line.includes(url) && !line.includes('blob:'))).toEqual([]);

  const thaw = await freeze(site, 'tracker');
  await tab.see(/The tracker does not answer. These figures are from/).finally(thaw);
  await tab.untilGone('The tracker does not answer');
});

test('another website cannot read, control or frame the dashboard', async () => {
  const site = new Site();
  const { url } = await dashboardOf(site, {});
  await site.must('submit', site.job(), '--hold');
  const other = await stopAfterTest(
    httpProxy(0, () => ({ headers: { 'content-type': 'text/html' }, body: `<iframe src="${url}"></iframe>` })),
  );
  const tab = await Tab.open(browser);
  const { page } = tab;
  await page.goto(`http://${other.address}/`);
  expect(page.frames().map((frame) => frame.url())).not.toContain(url);
  const attempts = (base) =>
    Promise.all([
      fetch(`${base}api/status`).then(
        () => 'read',
        () => 'refused',
      ),
      fetch(`${base}api/jobs/job/resume`, { method: 'POST', mode: 'no-cors' }).catch(() => {}),
    ]);
  expect((await page.evaluate(attempts, url))[0]).toBe('refused');
  expect(await site.stat()).toMatchObject({ held: true });

  await page.goto(url);
  await tab.follow('job');
  await tab.see('File names and reports need');
  expect(await page.getByRole('button').count()).toBe(0);
});
