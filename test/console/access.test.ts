// Tests that a copy is never accessible to more people than its source.

import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sharedHome } from '../support/shared-home.ts';
import { Site } from '../support/site.ts';
import { filesIn, KIB, manyFiles, modesIn, writeTree } from '../support/trees.ts';

const home = sharedHome();

const OWN = `${process.getuid()}:${process.getgid()}`;
const modeOf = (path) => fs.statSync(path).mode & 0o7777;

function siteWithModes(modes) {
  const site = home.site(Object.fromEntries(Object.keys(modes).map((path) => [path, 1])));
  for (const [path, mode] of Object.entries(modes)) fs.chmodSync(join(site.source, path), mode);
  return site;
}

test('by default modes are kept, also that of a top folder that the job has to itself', async () => {
  const site = siteWithModes({ 'home/key': 0o600, 'home/': 0o700, program: 0o4751, 'drop/': 0o1777 });
  fs.chmodSync(site.source, 0o750);
  await site.firstRun({ isIncremental: true });
  expect([modesIn(site.destination), modeOf(site.destination)]).toEqual([modesIn(site.source), 0o750]);
  fs.chmodSync(site.source, 0o700);
  expect((await site.nextRun()).notKept).toEqual({});
  expect(modeOf(site.destination)).toBe(0o700);
});

test('preserve=none gives the usual modes', async () => {
  const site = siteWithModes({ 'home/key': 0o600, 'home/': 0o700 });
  await site.must('run', site.job({ preserve: 'none' }));
  const usual = (mode) => `${(mode & ~process.umask()).toString(8)} ${OWN}`;
  expect(modesIn(site.destination)).toEqual({ 'home/': usual(0o777), 'home/key': usual(0o666) });
});

test('in mid-run nothing is more open than its source: no temporary, no new directory and no old one', async () => {
  const site = new Site({ 'old/large': 900 * KIB, 'new/large': 900 * KIB });
  for (const path of ['old', 'new', 'old/large', 'new/large']) fs.chmodSync(join(site.source, path), 0o700);
  writeTree(site.destination, { 'old/': '' });
  site.limitBandwidth(100 * KIB);
  const running = site.ferry('run', site.job({ taskObjectCountLimit: 1 }));
  await site.untilRun(() => filesIn(site.destination).some((path) => path.startsWith('old/')));
  expect(Object.entries(modesIn(site.destination)).filter(([, text]) => !/^[67]00 /.test(text))).toEqual([]);
  site.setSystemKeys({});
  expect(await running).toMatchObject({ code: 0 });
});

test('a file whose ACL is not kept gets a mode that gives nobody more access, and the loss is counted', async () => {
  const site = siteWithModes({ granted: 0o600, barred: 0o644, plain: 0o640 });
  execFileSync('setfacl', ['-m', 'u:1234:rw', join(site.source, 'granted')]);
  execFileSync('setfacl', ['-m', 'u:1234:-', join(site.source, 'barred')]);
  fs.mkdirSync(site.destination);
  execFileSync('setfacl', ['-d', '-m', 'u:4321:rwx', site.destination]);
  expect(await site.must('run', site.job({ preserve: 'mode' }))).toContain('Not kept: the ACL of 2 paths\n');
  expect(modesIn(site.destination)).toEqual({ granted: `600 ${OWN}`, barred: `600 ${OWN}`, plain: `640 ${OWN}` });
  expect(execFileSync('getfacl', ['-Rpn', site.destination], { encoding: 'utf8' })).not.toContain('4321');
  expect([(await site.stat()).notKept, (await site.summary()).notKept]).toEqual([{ acl: 2 }, { acl: 2 }]);
});

test('a copy that isSkipExistFile keeps is narrowed in place', async () => {
  const site = siteWithModes({ key: 0o600 });
  execFileSync('setfacl', ['-m', 'u:1234:r', join(site.source, 'key')]);
  await site.must('run', site.job({ preserve: 'none' }));
  await site.must('run', site.job({ isSkipExistFile: true, preserve: 'mode' }));
  expect([(await site.stat()).skips, modeOf(join(site.destination, 'key'))]).toEqual([{ unchanged: 1 }, 0o600]);
});

test("a top folder that is not the job's alone stays as it is, and check says that it is more open", async () => {
  const site = home.site({ file: 1 });
  fs.chmodSync(site.source, 0o700);
  writeTree(site.destination, { other: 1 });
  fs.chmodSync(site.destination, 0o755);
  expect((await site.ferry('check', site.job())).err).toMatch(/is more open .* \(0755 against 0700\)/);
  await site.must('run', site.job());
  expect(modeOf(site.destination)).toBe(0o755);
});

test('a later run writes into a read-only directory, and leaves it read-only', async () => {
  const site = siteWithModes({ 'closed/file': 0o444, 'closed/': 0o555 });
  await site.firstRun({ isIncremental: true, auditMode: 'detailed' });
  const path = join(site.source, 'closed/file');
  fs.chmodSync(path, 0o644);
  fs.writeFileSync(path, 'edited');
  await site.nextRun();
  expect(fs.readFileSync(join(site.destination, 'closed/file'), 'utf8')).toBe('edited');
  expect(modesIn(site.destination)).toEqual(modesIn(site.source));
  for (const root of [site.source, site.destination]) fs.chmodSync(join(root, 'closed'), 0o755);
});

test('a source directory that becomes a link after the scan is not followed', async () => {
  const site = new Site(manyFiles(3, 1));
  writeTree(join(site.root, 'private'), { f0: 'secret' });
  site.limitBandwidth(0);
  const running = site.ferry('run', site.job());
  await site.untilRun((run) => run.scanFinished);
  fs.rmSync(join(site.source, 'd0'), { recursive: true });
  fs.symlinkSync('../private', join(site.source, 'd0'));
  site.setSystemKeys({});
  expect(await running).toMatchObject({ code: 1, err: expect.stringContaining('is now a symbolic link') });
  expect(filesIn(site.destination)).toEqual([]);
});

test("under overwriteMode=never, the job's own copy follows a source that is made private", async () => {
  const site = siteWithModes({ key: 0o644 });
  await site.firstRun({ isIncremental: true, overwriteMode: 'never' });
  fs.chmodSync(join(site.source, 'key'), 0o600);
  expect([(await site.nextRun()).skips, modeOf(join(site.destination, 'key'))]).toEqual([{ unchanged: 1 }, 0o600]);
});
