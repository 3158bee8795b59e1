import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bucketWith } from '../support/buckets.ts';
import { memberNamesIn, packFilesIn, unpackedCopyOf } from '../support/gnu-tar.ts';
import { Site } from '../support/site.ts';
import { destinationKeys, folderWith } from '../support/test-stores.ts';

test("a pack in a bucket is written again if a directory's header is damaged, and that directory stays closed", async () => {
  const { store } = await bucketWith();
  const download = async () => folderWith(await store.readFiles()).root;
  const site = new Site({ 'd/file': 'content', 'e/file': 'content' });
  await site.firstRun({ ...destinationKeys(store), pack: 'tar', isIncremental: true });
  const folder = await download();
  const [pack] = packFilesIn(folder);
  const content = fs.readFileSync(join(folder, pack));
  // A pack begins with the header of a directory.
  content[0] ^= 1;
  await store.put({ [pack]: content });

  expect(await site.nextRun('finish')).toMatchObject({ verdict: 'identical' });
  const mended = await download();
  expect(memberNamesIn(mended)).toEqual(['d/file', 'e/file']);
  const unpacked = unpackedCopyOf([mended]);
  expect(['d', 'e'].map((name) => fs.statSync(join(unpacked, name)).mode & 0o777).sort()).toEqual([0o700, 0o755]);
});
