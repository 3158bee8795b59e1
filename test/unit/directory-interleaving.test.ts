import { expect, test } from 'vitest';
import { interleaveDirectories } from '../../src/execute/directory-interleaving.ts';

test('neighbours in the order lie in different directories while there are any, and none is lost', () => {
  const entries = ['a/1', 'a/2', 'a/3', 'settled/1', 'b/1', 'b/2', 'top'].map((path) => ({ path }));
  const order = interleaveDirectories(entries, [0, 1, 2, 4, 5, 6]).map((index) => entries[index].path);
  expect(order).toEqual(['a/1', 'b/1', 'top', 'a/2', 'b/2', 'a/3']);
});
