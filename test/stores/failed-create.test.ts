// A store may have created a temporary although the call to create it fails, for example when the reply is lost.

import { expect, test, vi } from 'vitest';
import { FerryError } from '../../src/model/ferry-error.ts';
import { openCopyContext } from '../support/engine.ts';
import { folderStore, folderWith } from '../support/test-stores.ts';
import { pathsIn } from '../support/trees.ts';

test.each([
  ['fails the file', new FerryError('invalid-name', 'the name is too long'), 'failed'],
  ['affects every file', new FerryError('io', 'the connection was closed'), 'thrown'],
  ['interrupts the job', new FerryError('full', 'the disk is full'), 'thrown'],
])('no temporary stays after a failed create whose error %s', async (_, error, ending) => {
  const folder = folderStore();
  const { destination, copy } = await openCopyContext(folderWith({ file: 'abc' }), folder, {}, { isLocalDisk: false });
  const create = destination.create.bind(destination);
  vi.spyOn(destination, 'create').mockImplementation(async (...args) => {
    await (await create(...args)).close();
    throw error;
  });
  const { status } = await copy('file').catch(() => ({ status: 'thrown' }));
  expect([status, pathsIn(folder.root)]).toEqual([ending, []]);
});
