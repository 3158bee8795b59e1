import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ListWriter } from '../../src/output/reports/list-writer.ts';
import { scratchDirectory } from '../support/trees.ts';

test('a long list goes on in further parts, each with a header', async () => {
  const folder = scratchDirectory();
  const writer = new ListWriter(folder, 'total_list', 'stem', 2);
  for (const names of ['abc', 'de']) await writer.add([...names].map((name) => [name]));
  const parts = await writer.close();
  expect(parts.map(({ file, rows }) => [file.at(-1), rows])).toEqual([
    ['0', 2],
    ['1', 2],
    ['2', 1],
  ]);
  const texts = parts.map(({ file }) => fs.readFileSync(join(folder, file), 'utf8').replace(/^SrcObjectName.*/, ''));
  expect(texts).toEqual(['\na\nb\n', '\nc\nd\n', '\ne\n']);
});
