import { expect, inject, test } from 'vitest';
import { complaintsAbout } from '../../scripts/chaos/checker.ts';
import { startLab } from '../../scripts/chaos/lab.ts';
import { Trial } from '../../scripts/chaos/trial.ts';
import { running } from '../support/ends.ts';

const lab = running(() => startLab(inject('build')));

/** Each spoils the evidence of a trial that went well. */
const PLANTED = {
  'its copy is wrong or missing': ({ destination }, path) => void (destination.get(path).hash = 'other'),
  'is a leftover': ({ destination }) => destination.set('.ferry-1.tmp', { size: 0, hash: '' }),
  'is missing from the counts': ({ source }) => source.set('forgotten', { versions: [], isDeleted: false }),
  'the report has a file twice': ({ reportLines }) => reportLines.push(reportLines[0]),
  'was logged as: succeed succeed': ({ logLines }) =>
    logLines.push(logLines.find((line) => line.includes(',succeed,'))),
  'is in the log and not in the report': ({ reportLines }) => reportLines.splice(0),
  'stat counts': ({ stat }) => (stat.bytes.transferred += 1),
  'summary says failed': ({ summary }) => (summary.state = 'failed'),
  'was left behind': ({ leftovers }) => leftovers.push('upload'),
};

test('seeded faults leave the counts and the copy right, and the checker would see it if they did not', async () => {
  // The last is between two folders.
  const verdicts = await Promise.all([1, 2, 3, 4, 111].map((seed) => new Trial(seed, lab.server).run()));
  for (const { story, complaints } of verdicts) expect(complaints, story.join('; ')).toEqual([]);

  for (const [complaint, spoil] of Object.entries(PLANTED)) {
    const evidence = structuredClone(verdicts[0].evidence);
    spoil(
      evidence,
      [...evidence.destination.keys()].find((path) => !evidence.source.get(path).isDeleted),
    );
    expect(complaintsAbout(evidence).join()).toContain(complaint);
  }
});
