import { setImmediate as turn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DirectoryQueue } from '../../src/scan/directory-queue.ts';

function pendingIn(ledger) {
  return {
    lastId: () => turn(ledger.length),
    within: ({ afterId, lastId }, count) => turn(ledger.slice(afterId, Math.min(lastId, afterId + count))),
  };
}

test('the bottom of a tree with 87,381 directories is reached within the first 500', async () => {
  const ledger = [{ id: 1, depth: 0 }];
  const queue = new DirectoryQueue(pendingIn(ledger), 1);
  const depths = [];
  while (true) {
    const directories = await queue.take(true);
    if (directories.length === 0) break;
    for (const { depth } of directories) {
      depths.push(depth);
      for (let child = 0; child < 4 && depth < 8; child += 1) ledger.push({ id: ledger.length + 1, depth: depth + 1 });
    }
  }
  expect(depths).toHaveLength(87_381);
  expect(depths.indexOf(8)).toBeLessThan(500);
});

test('threads of any speed list each directory of any tree once, and all of them end', async () => {
  const childCounts = fc.array(fc.nat(4), { maxLength: 60 });
  const paces = fc.array(fc.nat(5), { minLength: 1, maxLength: 4 });
  const property = fc.asyncProperty(childCounts, paces, async (children, turns) => {
    const ledger = [{ id: 1 }];
    const listed = [];
    const queue = new DirectoryQueue(pendingIn(ledger), turns.length);
    const walk = async (pace) => {
      let found = 0;
      while (true) {
        const directories = await queue.take(found === 0);
        if (directories.length === 0 && found === 0) return;
        for (let left = pace; left > 0; left -= 1) await turn();
        if (directories.length === 0) for (; found > 0; found -= 1) ledger.push({ id: ledger.length + 1 });
        for (const { id } of directories) found += children[listed.push(id) - 1] ?? 0;
      }
    };
    await Promise.all(turns.map(walk));
    expect(listed.sort((a, b) => a - b)).toEqual(ledger.map(({ id }) => id));
  });
  await fc.assert(property, { seed: 1 });
});
