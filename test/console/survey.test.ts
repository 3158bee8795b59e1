import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Site } from '../support/site.ts';
import { KIB, MIB, snapshot } from '../support/trees.ts';

const surveyOf = async (site, ...args) => JSON.parse(await site.must('survey', '--json', ...args));
const decisionsIn = ({ decisions }) =>
  decisions.map(({ kind, files, examples }) => `${kind} ${files} ${examples}`).sort();

test('a survey adds up a folder, names what needs a decision, and writes only its page', async () => {
  const site = new Site({
    'big/<i>.BIN': 2 * MIB,
    'big/old.bin': KIB,
    '.snapshot/daily/a': 10,
    '.snapshot/daily/b': 10,
    'u/.Trash/x': 1,
    't/_temporary/0/part': 1,
    'closed/hidden': 1,
    unreadable: 1,
    'open.log': 0,
    'bad\xff': 1,
  });
  for (const path of ['closed', 'unreadable']) fs.chmodSync(join(site.source, path), 0);
  fs.utimesSync(join(site.source, 'big/old.bin'), 1e9, 1e9);
  execFileSync('mkfifo', [join(site.source, 'pipe')]);
  const fd = fs.openSync(join(site.source, 'open.log'), 'a');
  onTestFinished(() => fs.closeSync(fd));
  // A process may look only at the open files of those that have no more rights than itself.
  site.launcher = [...site.launcher, 'sh', '-c', 'exec 7>>"$0"; "$@"', join(site.source, 'open.log')];
  const before = snapshot(site.root);

  const survey = await surveyOf(site, site.source, '--html', 'survey.html');
  expect(survey).toMatchObject({ files: 9, bytes: 2 * MIB + KIB + 24, packs: { wouldHelp: false } });
  expect(survey.byFolder[0]).toEqual({ name: 'big/', files: 2, bytes: 2 * MIB + KIB });
  expect(survey.byType[0]).toEqual({ name: '.bin', files: 2, bytes: 2 * MIB + KIB });
  expect(survey.byAge.at(-1)).toEqual({ name: '3 years or more', files: 1, bytes: KIB });
  expect(survey.byOwner).toEqual([{ name: userInfo().username, files: 9, bytes: survey.bytes }]);
  expect(decisionsIn(survey)).toEqual([
    'names 1 bad%FF',
    'names 1 big/<i>.BIN',
    'open 1 open.log',
    'snapshots 2 .snapshot/',
    'special 1 pipe',
    'staging 1 t/_temporary/',
    'trash 1 u/.Trash/',
    'unlisted 1 closed/ (permission denied (EACCES))',
    'unreadable 1 unreadable',
  ]);
  const { 'survey.html': _, ...after } = snapshot(site.root);
  expect(after).toEqual(before);
  const page = fs.readFileSync(join(site.root, 'survey.html'), 'utf8');
  expect(page).toMatch(/big\/&lt;i[^]*<svg/);
  expect(page).not.toMatch(/<i>|<script|src=|href=/);
});

test("a job file's survey obeys its filters, names only what its destination refuses, and gives a pattern that works", async () => {
  const site = new Site({
    '.snapshot/now/a:b': 1,
    '.snapshot/now/a?': 1,
    '.snapshot/now/x.tmp': 1,
    '.snapshot/now/d/.zfs/s': 1,
  });
  const hdfs = { destType: 'hdfs', destDomain: 'hdfs://127.0.0.1:9', destPrefix: '/data/' };
  const job = site.job({ srcPrefix: join(site.source, '.snapshot/now'), excludeRegex: '\\.tmp$', ...hdfs });
  const survey = await surveyOf(site, job);
  expect([survey.files, survey.filtered.files, decisionsIn(survey)]).toEqual([
    3,
    1,
    ['names 1 a:b', 'snapshots 1 d/.zfs/'],
  ]);
  const [advised] = /excludeRegex=.*/.exec(survey.decisions.find(({ kind }) => kind === 'snapshots').advice);
  expect(decisionsIn(await surveyOf(site, job, '--set', advised))).toEqual(['names 1 a:b']);
});

test('the largest top folder is found among more than fit into the table, and many small files call for packs', async () => {
  const site = new Site({ 'zz/large': MIB });
  const empty = join(site.root, 'empty');
  fs.writeFileSync(empty, '');
  for (let folder = 0; folder < 100; folder += 1) {
    fs.mkdirSync(join(site.source, `d${folder}`));
    for (let file = 0; file < 100; file += 1) fs.linkSync(empty, join(site.source, `d${folder}/${file}`));
  }
  const { byFolder, packs } = await surveyOf(site, site.source);
  expect([byFolder[0].name, byFolder.at(-1), packs]).toEqual([
    'zz/',
    { name: '(86 others)', files: 8600, bytes: 0 },
    { smallFiles: 10_000, wouldHelp: true },
  ]);
});
