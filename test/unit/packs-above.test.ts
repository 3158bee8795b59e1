import { mkdirSync } from 'node:fs';
import fs from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { localFolderHoldsPacks } from '../../src/stores/packs/packs-above.ts';
import { scratchDirectory } from '../support/trees.ts';

test.each(['lstat', 'readdir'])('a failed %s means that there are no packs only if access is denied', async (call) => {
  const root = scratchDirectory();
  for (const name of ['.ferry', 'ferry-packs-0123456789ab']) mkdirSync(join(root, name));
  const holdsPacks = () => localFolderHoldsPacks(root.slice(1));
  expect(await holdsPacks()).toBe(true);

  const spy = vi.spyOn(fs, call);
  onTestFinished(() => spy.mockRestore());
  spy.mockRejectedValueOnce(Object.assign(new Error('denied'), { code: 'EACCES' }));
  expect(await holdsPacks()).toBe(false);
  spy.mockRejectedValueOnce(Object.assign(new Error('i/o error'), { code: 'EIO' }));
  await expect(holdsPacks()).rejects.toMatchObject({ kind: 'unavailable' });
});
