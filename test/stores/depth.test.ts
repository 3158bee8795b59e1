import { expect, test } from 'vitest';
import { decodeOutcomes } from '../../src/ledger/codecs/batches.ts';
import { openCopyContext, walkRoot } from '../support/engine.ts';
import { folderWith } from '../support/test-stores.ts';

test('a directory at the limit of depth is listed and copied, and one past it fails', async () => {
  const deepest = Array(1000).fill('d').join('/');
  const copies = folderWith({});
  const { source, copy } = await openCopyContext(
    folderWith({ [`${deepest}/file`]: 1, [`${deepest}/d/file`]: 1 }),
    copies,
  );
  // A slow walk commits more steps, so only their sum is compared.
  const walk = async (path) => {
    const steps = [];
    await walkRoot(source, (step) => steps.push(step), new Map(), path);
    return {
      listedIds: steps.flatMap(({ listedIds }) => listedIds),
      entryCount: steps.flatMap(({ tasks }) => tasks.copy).reduce((sum, task) => sum + task.entryCount, 0),
      unlisted: steps.flatMap(({ unlisted }) => unlisted).flatMap(({ outcome }) => decodeOutcomes(outcome.batch)),
    };
  };
  expect(await walk(deepest)).toEqual({ listedIds: [1], entryCount: 2, unlisted: [] });
  expect(await walk(`${deepest}/d`)).toMatchObject({
    listedIds: [],
    entryCount: 0,
    unlisted: [{ status: 'failed', reason: 'it lies more than 1000 directories deep, the limit' }],
  });
  expect(await copy(`${deepest}/file`)).toMatchObject({ status: 'done' });
});
