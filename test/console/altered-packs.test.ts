import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bucketWith } from '../support/buckets.ts';
import { memberNamesIn, packFilesIn } from '../support/gnu-tar.ts';
import { Site } from '../support/site.ts';
import { destinationKeys, folderWith } from '../support/test-stores.ts';

test('a pack in a bucket is written again if a byte outside its members has changed', async () => {
  const { store } = await bucketWith();
  const download = async () => folderWith(await store.readFiles()).root;
  const site = new Site({ 'd/file': 'content' });
  await site.firstRun({ ...destinationKeys(store), pack: 'tar', isIncremental: true });
  const folder = await download();
  const [pack] = packFilesIn(folder);
  const content = fs.readFileSync(join(folder, pack));
  // A pack begins with the header of a directory.
  content[0] ^= 1;
  await store.put({ [pack]: content });

  expect(await site.nextRun('finish')).toMatchObject({ verdict: 'identical' });
  expect(memberNamesIn(await download())).toEqual(['d/file']);
});
