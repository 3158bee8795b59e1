import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bucketWith } from '../support/buckets.ts';
import { memberNamesIn, packFilesIn, unpackedCopyOf } from '../support/gnu-tar.ts';
import { Site } from '../support/site.ts';
import { destinationKeys, folderWith } from '../support/test-stores.ts';
import { trashIn } from '../support/trees.ts';

const LONG = 'long'.repeat(30);

// A pack begins with the header of a directory. A long name stands before that, in a pax record, which has no checksum.
test.each([
  ['header', 'd', () => 0],
  ['long name', `d${LONG}`, (content) => content.indexOf('path=') + 20],
])("a pack in a bucket is written again if a directory's %s is damaged, and it stays closed", async (_, name, at) => {
  const { store } = await bucketWith();
  const download = async () => folderWith(await store.readFiles()).root;
  const site = new Site({ [`${name}/file`]: 'content', 'e/file': 'content' });
  await site.firstRun({ ...destinationKeys(store), pack: 'tar', isIncremental: true });
  const folder = await download();
  const [pack] = packFilesIn(folder);
  const content = fs.readFileSync(join(folder, pack));
  content[at(content)] ^= 1;
  await store.put({ [pack]: content });

  expect(await site.nextRun('finish')).toMatchObject({ verdict: 'identical' });
  const mended = await download();
  expect(memberNamesIn(mended)).toEqual([`${name}/file`, 'e/file']);
  const unpacked = unpackedCopyOf([mended]);
  expect([name, 'e'].map((each) => fs.statSync(join(unpacked, each)).mode & 0o777).sort()).toEqual([0o700, 0o755]);
});

test('a damaged pack in a bucket is found even if the source has none of its members any more', async () => {
  const { store } = await bucketWith();
  const download = async () => folderWith(await store.readFiles()).root;
  const site = new Site({ sound: 'sound text', damaged: 'the only copy' });
  await site.firstRun({ ...destinationKeys(store), pack: 'tar', isIncremental: true, onSourceDelete: 'keep' });
  const folder = await download();
  const [pack] = packFilesIn(folder);
  const content = fs.readFileSync(join(folder, pack));
  content.write('ONLY', content.indexOf('only copy'));
  await store.put({ [pack]: content });
  for (const name of ['sound', 'damaged']) fs.rmSync(join(site.source, name));
  fs.writeFileSync(join(site.source, 'new'), 'new');

  expect(await site.nextRun('finish')).toMatchObject({
    verdict: 'superset',
    warnings: [expect.stringMatching(/damaged/)],
  });
  const mended = await download();
  expect(memberNamesIn(mended)).toEqual(['new', 'sound']);
  expect(Object.values(trashIn(mended)).join()).toContain('the ONLY copy');
});
