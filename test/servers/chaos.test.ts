import { expect, inject, test } from 'vitest';
import { findViolations } from '../../scripts/chaos/evidence.ts';
import { startLab } from '../../scripts/chaos/lab.ts';
import { runTrial } from '../../scripts/chaos/trial.ts';
import { serverForFile } from '../support/server-lifetime.ts';

const lab = serverForFile(() => startLab(inject('build')));

/** Each function corrupts the evidence of a trial that passed. Its key is part of the violation that must be found. */
const CORRUPTIONS = {
  'its copy is wrong or missing': ({ counts }) => counts.destination.clear(),
  'is a leftover': ({ counts }) => counts.destination.set('.ferry-1.tmp', { size: 0, hash: '' }),
  'is missing from the counts': ({ counts }) => counts.source.set('forgotten', { versions: [], isDeleted: false }),
  'the report has a file twice': ({ counts }) => counts.reportLines.push(counts.reportLines[0]),
  'was logged as: succeed succeed': ({ counts }) => counts.logLines.push(...counts.logLines),
  'is in the log and not in the report': ({ counts }) => counts.reportLines.splice(0),
  'stat counts': ({ counts }) => Object.assign(counts.stat.bytes, { transferred: 1 }),
  'summary says failed': ({ counts }) => Object.assign(counts.summary, { state: 'failed' }),
  'was left behind': ({ counts }) => counts.leftovers.push('upload'),
  '"new" is wrong or missing': ({ verdict }) => verdict.source.files.set('new', { size: 1, hash: 'new' }),
  '"new/" is wrong or missing': ({ verdict }) => verdict.source.directories.add('new/'),
  'only the destination has "old/"': ({ verdict }) => {
    verdict.stat.verdict = 'identical';
    verdict.destination.directories.add('old/');
  },
  'is extra, and not in the report': ({ verdict }) => {
    verdict.stat.verdict = 'superset';
    verdict.destination.files.set('old', { size: 1, hash: 'old' });
  },
  'sourceMayBeDeleted is true': ({ verdict }) => Object.assign(verdict.stat, { state: 'failed' }),
  'is lost': ({ copies }) => copies.seen.set('lost', 'file'),
};

const PLANS = [
  { kind: 'one-off', stores: ['s3', 'sftp'] },
  { kind: 'recurring', stores: ['local', 'local'] },
  { kind: 'one-off', stores: ['sftp', 'ftp'], workers: 2 },
  { kind: 'recurring', stores: ['local', 's3'] },
  { kind: 'recurring', stores: ['ftp', 'sftp'] },
];

test('seeded faults leave the counts, the copy and the verdict right, and the checkers would see it if not', async () => {
  const results = await Promise.all(PLANS.map((plan, seed) => runTrial(seed, lab.server, plan)));
  for (const { events, violations } of results) expect(violations, events.join('; ')).toEqual([]);

  for (const [violation, corrupt] of Object.entries(CORRUPTIONS)) {
    const evidence = structuredClone({ ...results[0].evidence, ...results[1].evidence });
    corrupt(evidence);
    expect(findViolations(evidence).join()).toContain(violation);
  }
}, 400_000);
