// Tests what ferry does when its working directory is damaged.

import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isAlive } from '../../src/system/process-identity.ts';
import { Site, until } from '../support/site.ts';

test('the daemons exit when their working directory is deleted', async () => {
  const site = new Site();
  await site.must('start');
  const daemons = await site.daemons('master', 'worker', 'tracker');
  expect(daemons).toHaveLength(3);
  fs.rmSync(site.workdir, { recursive: true, maxRetries: 5 });
  await until('the daemons to exit', () => !daemons.some(isAlive));
});

test('a ledger of 0 bytes is refused, and not taken for a new one', async () => {
  const site = new Site({}, { postgres: null });
  await site.must('submit', site.job());
  fs.truncateSync(join(site.workdir, 'ledger.sqlite'));
  expect(await site.ferry('stat')).toMatchObject({ code: 1, err: expect.stringContaining('it has 0 bytes') });
});
