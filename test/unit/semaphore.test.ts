import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Semaphore } from '../../src/util/semaphore.ts';
import { MIB } from '../support/trees.ts';

/** Queues one piece of work for each amount. Returns which of them run together, as each group ends in turn. */
async function groupsOf(total, amounts) {
  const semaphore = new Semaphore(total);
  const running = [];
  for (const [index, amount] of amounts.entries()) {
    void semaphore.runWith(amount, () => new Promise((finish) => running.push({ index, finish })));
  }
  const groups = [];
  await nextTurn();
  while (running.length > 0) {
    const group = running.splice(0);
    groups.push(group.map(({ index }) => index));
    for (const { finish } of group) finish();
    await nextTurn();
  }
  return groups;
}

test.each([
  ['work that fits runs together', [32, 16, 16, 1], [[0, 1, 2], [3]]],
  ['small work does not overtake large work', [40, 60, 1], [[0], [1, 2]]],
  ['work above the total runs alone', [1, 500, 1], [[0], [1], [2]]],
  ['work of no amount runs', [0, 1], [[0, 1]]],
])('%s', async (_name, amounts, groups) => {
  for (const scale of [1, MIB]) {
    const scaled = amounts.map((amount) => amount * scale);
    expect(await groupsOf(64 * scale, scaled)).toEqual(groups);
  }
});

test('rounding never lets the work exceed the total', async () => {
  expect(await groupsOf(64 * MIB, [32 * MIB, 32 * MIB + 1])).toEqual([[0], [1]]);
});

test('work that fails releases its amount', async () => {
  const semaphore = new Semaphore(10);
  await expect(semaphore.runWith(10, () => Promise.reject(new Error('failed')))).rejects.toThrow('failed');
  expect(await semaphore.runWith(10, async () => 'done')).toBe('done');
});
