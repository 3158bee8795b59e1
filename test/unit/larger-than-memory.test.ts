// Tests the collections that keep their contents in a temporary file.

import { expect, onTestFinished, test } from 'vitest';
import { ExternalSorter } from '../../src/util/external-sorter.ts';
import { SpillMap } from '../../src/util/spill-map.ts';
import { seededBytes } from '../support/trees.ts';

function randomStrings(count, length) {
  const text = seededBytes(count * length).toString('latin1');
  return Array.from({ length: count }, (_, index) => text.slice(index * length, (index + 1) * length));
}

test.each([
  ['nothing', []],
  ['less than a run', randomStrings(251, 8)],
  ['exactly two runs', randomStrings(50_000, 8)],
  ['strings that repeat across blocks and runs', ['', ...randomStrings(80_001, 1), '']],
  ['runs that do not overlap', randomStrings(60_000, 8).sort().reverse()],
])('the sorter sorts %s', (_, strings) => {
  const sorter = new ExternalSorter();
  onTestFinished(() => sorter.close());
  for (const text of strings) sorter.add(text);
  expect([...sorter.sorted()]).toEqual(strings.toSorted());
});

test('a map that has spilled to its file still has every key once, with its latest value', () => {
  const map = new SpillMap();
  onTestFinished(() => map.close());
  const keys = randomStrings(102_500, 8);
  const [inMemory, inFile] = [keys[0], keys.at(-1500)];
  for (const [index, key] of keys.entries()) map.set(key, { index });
  for (const key of [inMemory, inFile]) map.set(key, null);

  expect([...map.keys()].sort()).toEqual(keys.toSorted());
  expect([inMemory, inFile, 'absent'].map((key) => map.has(key))).toEqual([true, true, false]);
  expect([inMemory, inFile, keys.at(-1)].map((key) => map.get(key))).toEqual([null, null, { index: 102_499 }]);
});
