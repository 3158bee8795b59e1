import { setImmediate as turn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Dispenser } from '../../src/master/dispenser.ts';

test('threads of any pace list each directory of any tree once, and all of them end', async () => {
  const childCounts = fc.array(fc.nat(4), { maxLength: 60 });
  const paces = fc.array(fc.nat(5), { minLength: 1, maxLength: 4 });
  const property = fc.asyncProperty(childCounts, paces, async (children, turns) => {
    const ledger = [{ id: 1 }];
    const listed = [];
    const dispenser = new Dispenser(async (afterId) => {
      const rows = ledger.slice(afterId, afterId + 7);
      await turn();
      return rows;
    }, turns.length);
    const walk = async (pace) => {
      for (let found = 0; ;) {
        const directories = await dispenser.take(found === 0);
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
