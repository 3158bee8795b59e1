// Drives the dashboard in Chromium, by the names that an operator sees.

import fs from 'node:fs';
import { chromium } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { dashboardOf, TOKEN } from './dashboard.ts';

/** Returns an object for `serverForFile`. The browser can reach nothing but loopback. */
export async function startBrowser() {
  const args = ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', '--no-proxy-server'];
  const browser = await chromium.launch({ executablePath: '/usr/bin/chromium', args, timeout: 0 });
  return { browser, stop: () => browser.close() };
}

export class Tab {
  /** Each request that the page has made, as `METHOD URL`. */
  requests = [];

  /** The test fails if the page throws an error. `options` are those of a Playwright context. */
  static async open({ server: { browser } }, options) {
    const page = await browser.newPage({ ignoreHTTPSErrors: true, ...options });
    page.setDefaultTimeout(60_000);
    const tab = Object.assign(new Tab(), { page });
    const errors = [];
    page.on('pageerror', (error) => errors.push(error.message));
    page.on('request', (request) => tab.requests.push(`${request.method()} ${request.url()}`));
    onTestFinished(async () => {
      await page.close();
      expect(errors).toEqual([]);
    });
    return tab;
  }

  /** Starts the site's daemons, and signs in at this address below the dashboard's. */
  static async signedIn(browser, site, address = '', options = {}) {
    const dashboard = await dashboardOf(site);
    const tab = Object.assign(await Tab.open(browser, options), dashboard);
    await tab.page.goto(dashboard.url + address);
    await tab.signIn();
    return tab;
  }

  async signIn(token = TOKEN) {
    await this.page.getByLabel('httpToken').fill(token);
    await this.press('Sign in');
    if (token === TOKEN) await this.button('Sign out').waitFor();
  }

  button(name) {
    return this.page.getByRole('button', { name, exact: true });
  }

  press(name) {
    return this.button(name).click();
  }

  follow(name) {
    return this.page.getByRole('link', { name, exact: true }).click();
  }

  /** Presses a button that asks first, expects the question, and gives the answer. */
  async confirm(name, question, answer) {
    await this.press(`${name}…`);
    const dialog = this.page.getByRole('dialog');
    expect(await dialog.innerText()).toContain(question);
    await dialog.getByRole('button', { name: answer, exact: true }).click();
  }

  see(text) {
    return this.page.getByText(text).first().waitFor();
  }

  untilGone(text) {
    return this.page.getByText(text).first().waitFor({ state: 'detached' });
  }

  field(label) {
    return this.page.getByLabel(label, { exact: true });
  }

  /** Types or chooses each value in the field of its key, and unfolds the field's section first. */
  async fill(keys) {
    for (const [name, value] of Object.entries(keys)) {
      const field = this.field(name);
      if (!(await field.waitFor({ state: 'attached' }).then(() => field.isVisible())))
        await this.page.locator('details', { has: field }).locator('summary').click();
      if ((await field.evaluate(({ tagName }) => tagName)) === 'SELECT') await field.selectOption(String(value));
      else await field.fill(String(value));
    }
  }

  /** Resolves with the mistake that is shown beside a key's field. */
  mistakeAt(name) {
    return this.page
      .locator('.field', { has: this.field(name) })
      .locator('.alarm')
      .innerText();
  }

  /** Resolves with the text of the file that this button downloads. */
  async download(name) {
    const [download] = await Promise.all([this.page.waitForEvent('download'), this.press(name)]);
    return fs.readFileSync(await download.path(), 'utf8');
  }

  /** Resolves with the figure of one of the tiles at the top. */
  tile(name) {
    return this.page.locator('.tiles .card', { hasText: name }).locator('strong').innerText();
  }
}
