// Tests that a "not found" error from a destination never makes a source file count as vanished.

import { expect, test } from 'vitest';
import { FerryError } from '../../src/model/ferry-error.ts';
import { injectFaults } from '../../src/stores/middleware/fault-injection.ts';
import { interceptDestination } from '../../src/stores/middleware/intercept.ts';
import { openCopyContext } from '../support/engine.ts';
import { runTask } from '../support/task.ts';
import { digestsOf, folderWith } from '../support/test-stores.ts';
import { KIB } from '../support/trees.ts';

const FILES = { 'd/small': 10, 'd/large': 600 * KIB };
const ENTRIES = Object.entries(FILES).map(([path, sizeBytes]) => ({ path, kind: 'file', sizeBytes, mtimeUs: 0 }));

export function neverLosesFiles(title, makeStore, { keys = () => ({}), profileChanges } = {}) {
  /**
   * Copies the files, and resolves with the names of the destination's methods that were called. A call fails if
   * `shouldFail(method, callNumber)` is true. Calls are numbered from 0.
   */
  async function copyWith(shouldFail, isPermanent) {
    const [source, store] = [folderWith(FILES), await makeStore()];
    const context = await openCopyContext(source, store, { isSkipExistFile: true, ...keys() }, profileChanges);
    const calls = [];
    const faults = injectFaults((method, callNumber) => {
      calls.push(method);
      return shouldFail(method, callNumber) ? new FerryError('not-found', 'no such file') : undefined;
    });
    const destination = interceptDestination(context.destination, faults);
    const { outcomes } = await runTask({ ...context, destination }, ENTRIES);
    const [originals, copies] = [await digestsOf(source), await digestsOf(store)];
    for (const [index, { path }] of ENTRIES.entries()) {
      // An entry has no outcome if the job is interrupted.
      const outcome = outcomes[index];
      if (isPermanent && (outcome === undefined || outcome.status === 'failed')) continue;
      expect([outcome?.status, outcome?.reason, copies[path]], calls.join()).toEqual(['done', '', originals[path]]);
    }
    return calls;
  }

  test(`${title}: "not found" in each call in turn costs a try, and a permanent one never makes a file count as vanished`, async () => {
    const calls = await copyWith(() => false);
    expect(calls).toEqual(
      expect.arrayContaining(['stat', expect.stringMatching(/^(create|beginUpload)$/), 'write', 'finish']),
    );
    for (const failingCall of calls.keys()) await copyWith((_, number) => number === failingCall);
    for (const failingCall of new Set(calls)) await copyWith((name) => name === failingCall, true);
  });
}
