// The last run deletes a pack that it has written again. These tests show that no only copy goes with it.

import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { bucketWith, isRead } from '../support/buckets.ts';
import { memberNamesIn, packFilesIn } from '../support/gnu-tar.ts';
import { Site } from '../support/site.ts';
import { destinationKeys, folderWith } from '../support/test-stores.ts';
import { trashIn } from '../support/trees.ts';

const KEYS = { pack: 'tar', isIncremental: true, onSourceDelete: 'trash' };

test('a stale member reaches the trash even if its pack was out of sight when the source lost it', async () => {
  const site = new Site({ stale: 'the only copy', kept: 'kept' });
  await site.firstRun(KEYS);
  const folder = join(site.destination, dirname(packFilesIn(site.destination)[0]));
  const aside = join(site.root, 'aside');
  fs.renameSync(folder, aside);
  fs.rmSync(join(site.source, 'stale'));
  await site.nextRun();
  fs.mkdirSync(folder, { recursive: true });
  for (const name of fs.readdirSync(aside)) fs.renameSync(join(aside, name), join(folder, name));

  expect(await site.nextRun('finish')).toMatchObject({ verdict: 'identical' });
  expect(memberNamesIn(site.destination)).toEqual(['kept']);
  expect(Object.values(trashIn(site.destination)).join()).toContain('the only copy');
});

test('a stale member that is read wrongly goes to the trash in its pack', async () => {
  const { oss, store } = await bucketWith();
  const site = new Site({ stale: 'the only copy', kept: 'kept' });
  await site.firstRun({ ...KEYS, ...destinationKeys(store) });
  fs.rmSync(join(site.source, 'stale'));
  oss.intercept = async (request, serve) => {
    const reply = await serve();
    if (!isRead(request) || !request.key.endsWith('.tar')) return reply;
    return { ...reply, body: Buffer.from(reply.body.toString('latin1').replace('only', 'ONLY'), 'latin1') };
  };
  await site.nextRun();
  oss.intercept = (_, serve) => serve();

  expect(await site.nextRun('finish')).toMatchObject({ verdict: 'identical' });
  const folder = folderWith(await store.readFiles()).root;
  expect(memberNamesIn(folder)).toEqual(['kept']);
  expect(Object.values(trashIn(folder)).join()).toContain('the only copy');
});
