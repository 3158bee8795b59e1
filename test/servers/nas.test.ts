// Runs the tests under test/nas inside a guest that has real NFS and SMB.

import { expect, test } from 'vitest';
import { runInNasGuest } from '../../scripts/lab/nas.ts';

// The guest is slow, and shares the cores with three other suites.
const TIMEOUT_MS = 2_700_000;

test('the suites for NFSv3, NFSv4.2 and SMB pass', { timeout: TIMEOUT_MS }, async ({ signal }) => {
  // The guest cannot write to the checkout, so avoid vitest's default config loader and its cache, which both write
  // there.
  const vitest = ['node_modules/.bin/vitest', 'run', '--project=nas', '--configLoader=runner', '--no-cache'];
  const { code, output } = await runInNasGuest([...vitest, '--maxWorkers=1'], signal);
  expect(code, output).toBe(0);
});
