import { expect, inject, test } from 'vitest';
import { findViolations } from '../../scripts/chaos/evidence.ts';
import { packOf } from '../../scripts/chaos/file-tree.ts';
import { startLab } from '../../scripts/chaos/lab.ts';
import { runTrial } from '../../scripts/chaos/trial.ts';
import { serverForFile } from '../support/server-lifetime.ts';

const lab = serverForFile(() => startLab(inject('build')));

const OTHER = { size: 1, hash: 'other' };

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
  '"new" is wrong or missing': ({ verdict }) => verdict.source.looseFiles.set('new', { size: 1, hash: 'new' }),
  '"new/" is wrong or missing': ({ verdict }) => verdict.source.directories.add('new/'),
  'only the destination has "old/"': ({ verdict }) => {
    verdict.stat.verdict = 'identical';
    verdict.destination.directories.add('old/');
  },
  'is extra, and not in the report': ({ verdict }) => {
    verdict.stat.verdict = 'superset';
    verdict.destination.looseFiles.set('old', { size: 1, hash: 'old' });
  },
  'sourceMayBeDeleted is true': ({ verdict }) => Object.assign(verdict.stat, { state: 'failed' }),
  'is lost': ({ copies }) => copies.seen.set('lost', 'file'),
};

/** The same for a trial with packs. Each function also gets a pack that holds a file, and the path of that member. */
const PACK_CORRUPTIONS = [
  ['is wrong or missing', (_, pack, path) => pack.members.delete(path)],
  ['is wrong or missing', (_, pack, path) => pack.members.set(path, OTHER)],
  ['"dead"', (_, pack) => pack.members.set('dead', OTHER)],
  ['occurs twice', ({ verdict }, pack) => verdict.destination.packs.set('again.tar', pack)],
  [
    'and in a loose file',
    ({ verdict }, pack, path) => verdict.destination.looseFiles.set(path, pack.members.get(path)),
  ],
  ['has the directory "dead/"', (_, pack) => pack.directories.push('dead/')],
  ['tar cannot read', (_, pack) => Object.assign(pack, packOf(Buffer.alloc(1024, 'damaged')))],
  ['is lost', ({ copies: { destination } }) => [destination.packs, destination.trash].forEach((map) => map.clear())],
];

const PLANS = [
  { kind: 'one-off', stores: ['s3', 'sftp'], packBelow: 'off' },
  { kind: 'recurring', stores: ['local', 'local'], packBelow: 'off', filesPerTask: 2000 },
  { kind: 'one-off', stores: ['sftp', 'ftp'], packBelow: '50k', workers: 2 },
  { kind: 'recurring', stores: ['local', 's3'], packBelow: 'off' },
  { kind: 'recurring', stores: ['ftp', 'sftp'], packBelow: '50k' },
];

test('seeded faults leave the counts, the copy and the verdict right, and the checkers would see it if not', async () => {
  const results = await Promise.all(PLANS.map((plan, seed) => runTrial(seed, lab.server, plan)));
  for (const { events, violations } of results) expect(violations, events.join('; ')).toEqual([]);
  expect(results[1].stagingDirectories).not.toEqual(new Set());

  for (const [violation, corrupt] of Object.entries(CORRUPTIONS)) {
    const evidence = structuredClone({ ...results[0].evidence, ...results[1].evidence });
    corrupt(evidence);
    expect(findViolations(evidence).join()).toContain(violation);
  }
  for (const [violation, corrupt] of PACK_CORRUPTIONS) {
    const evidence = structuredClone(results[4].evidence);
    const { source, destination } = evidence.verdict;
    const members = [...destination.packs.values()].flatMap((pack) =>
      [...pack.members.keys()].map((path) => [pack, path]),
    );
    corrupt(evidence, ...members.find(([, path]) => source.looseFiles.has(path)));
    expect(findViolations(evidence).join()).toContain(violation);
  }
}, 400_000);
