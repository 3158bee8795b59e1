// Tests the dashboard in Chromium.

import fs from 'node:fs';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { dashboardOf, TOKEN } from '../support/dashboard.ts';
import { httpProxy } from '../support/http-proxy.ts';
import { stopAfterTest } from '../support/server-lifetime.ts';
import { Site, until } from '../support/site.ts';
import { KIB, manyFiles, MIB, snapshot } from '../support/trees.ts';

const MARKUP = '<img src=x onerror=alert(1)>';

async function openPage() {
  const args = ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', '--no-proxy-server'];
  const browser = await chromium.launch({ executablePath: '/usr/bin/chromium', args, timeout: 0 });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  return page;
}

test('an operator signs in, makes a job, controls the selected jobs, reads a failure and downloads a report', async () => {
  const site = new Site({ ...manyFiles(20, KIB), [MARKUP]: 1 });
  fs.chmodSync(join(site.source, MARKUP), 0);
  const { url, configure } = await dashboardOf(site);
  configure({ jobNetFlowLimiter: 'worker-level-netflow-policy,000000:235959:0' });
  const page = await openPage();
  const unexpected = [];
  page.on('request', (request) => request.url().includes(url) || unexpected.push(request.url()));
  page.on('pageerror', (error) => unexpected.push(error.message));
  const press = (name, within = page) => within.getByRole('button', { name, exact: true }).click();
  const see = (text, within = page) => within.getByText(text).first().waitFor();
  const untilAll = (predicate) => until(String(predicate), async () => (await site.status()).jobs.every(predicate));

  await page.goto(url);
  for (const [token, shown] of [
    ['wrong', 'That is not the token'],
    [TOKEN, 'No jobs yet'],
  ]) {
    await page.getByLabel('httpToken').fill(token);
    await press('Sign in');
    await see(shown);
  }
  await page.locator('.chart .limit text', { hasText: 'held' }).first().waitFor();

  await press('New job');
  await page.getByLabel('jobName').fill('job');
  await page.getByLabel('srcPrefix').fill(site.source);
  await press('Check');
  await see('destPrefix: is missing');
  await page.getByLabel('destPrefix').fill(site.destination);
  await press('Check');
  await see('Would copy: 21 files');
  await press('Create, and hold');
  await page.getByLabel('Select job').check();
  await press('Start');
  await site.untilRun((run) => run.scanFinished);

  await site.must(
    'submit',
    site.job({ jobName: 'other', srcPrefix: join(site.source, 'd0'), destPrefix: join(site.root, 'other') }),
  );
  await page.getByLabel('Select other').check();
  await press('Pause');
  await untilAll((job) => job.phase === 'paused');
  await page.getByLabel('Priority').selectOption('LOW');
  await untilAll((job) => job.priority === 'LOW');
  for (const bandwidth of ['fast', '5m']) {
    await page.getByLabel('Bandwidth').fill(bandwidth);
    await press('Set limits');
    if (bandwidth === 'fast') await see('"fast" is not a size');
  }
  configure();
  await untilAll((job) => job.limitBytesPerSecond === 5 * MIB);
  await press('Resume');
  await see('1 of 21 files failed');

  await press('job');
  const dialog = page.getByRole('dialog');
  await see(`${site.source}/${MARKUP}`, dialog);
  expect(await dialog.locator('img').count()).toBe(0);
  fs.chmodSync(join(site.source, MARKUP), 0o644);
  await press('Retry', dialog);
  await see('21 by size and time', dialog);
  await press('Report', dialog);
  const [download] = await Promise.all([page.waitForEvent('download'), press('total_list, 21 rows')]);
  expect(fs.readFileSync(await download.path(), 'utf8').split('\n')).toHaveLength(23);
  expect(snapshot(site.destination)).toEqual(snapshot(site.source));
  expect(unexpected).toEqual([]);

  await site.must('stop');
  await see('The tracker does not answer');
});

test('another website cannot read, control or frame the dashboard', async () => {
  const site = new Site();
  const { url } = await dashboardOf(site, {});
  await site.must('submit', site.job(), '--hold');
  const other = await stopAfterTest(
    httpProxy(0, () => ({ headers: { 'content-type': 'text/html' }, body: `<iframe src="${url}"></iframe>` })),
  );
  const page = await openPage();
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
  await page.getByRole('button', { name: 'job', exact: true }).waitFor();
  expect(await page.getByRole('button', { name: /New job|Pause/ }).count()).toBe(0);
});
