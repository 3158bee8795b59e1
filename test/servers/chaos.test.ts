import { expect, inject, test } from 'vitest';
import { findViolations } from '../../scripts/chaos/checker.ts';
import { startLab } from '../../scripts/chaos/lab.ts';
import { Trial } from '../../scripts/chaos/trial.ts';
import { serverForFile } from '../support/server-lifetime.ts';

const lab = serverForFile(() => startLab(inject('build')));

/** Each function corrupts the snapshot of a trial that passed. Its key is part of the violation that must be found. */
const CORRUPTIONS = {
  'its copy is wrong or missing': ({ destination }, path) => {
    destination.get(path).hash = 'other';
  },
  'is a leftover': ({ destination }) => destination.set('.ferry-1.tmp', { size: 0, hash: '' }),
  'is missing from the counts': ({ source }) => source.set('forgotten', { versions: [], isDeleted: false }),
  'the report has a file twice': ({ reportLines }) => reportLines.push(reportLines[0]),
  'was logged as: succeed succeed': ({ logLines }) =>
    logLines.push(logLines.find((line) => line.includes(',succeed,'))),
  'is in the log and not in the report': ({ reportLines }) => reportLines.splice(0),
  'stat counts': ({ stat }) => {
    stat.bytes.transferred += 1;
  },
  'summary says failed': ({ summary }) => {
    summary.state = 'failed';
  },
  'was left behind': ({ leftovers }) => leftovers.push('upload'),
};

test('seeded faults leave the counts and the copy right, and the checker would see it if they did not', async () => {
  // Seed 111 copies between two local folders.
  const results = await Promise.all([1, 2, 3, 4, 111].map((seed) => new Trial(seed, lab.server).run()));
  for (const { events, violations } of results) expect(violations, events.join('; ')).toEqual([]);

  for (const [violation, corrupt] of Object.entries(CORRUPTIONS)) {
    const snapshot = structuredClone(results[0].snapshot);
    const path = [...snapshot.destination.keys()].find((each) => !snapshot.source.get(each).isDeleted);
    corrupt(snapshot, path);
    expect(findViolations(snapshot).join()).toContain(violation);
  }
});
