import { expect, test } from 'vitest';
import { Selector } from '../../src/config/selection/selector.ts';
import { settingsOf } from '../support/settings.ts';
import { utf8 } from '../support/trees.ts';

const NOW_MS = Date.parse('2026-05-10T00:00Z');
const entryOf = (path, mtimeMs = 0) => ({
  path: utf8(path.replace(/\/$/, '')),
  kind: path.endsWith('/') ? 'directory' : 'file',
  mtimeUs: mtimeMs * 1000,
});
const selectorOf = (keys) => new Selector(settingsOf({ timeZone: 'UTC', ...keys }), () => NOW_MS);

test.each([
  [{ includeRegex: '.*\\.jpg$' }, ['a.jpg', 'd/new\nline.jpg'], ['ajpg', 'a.jpg.bak', 'd/']],
  [{ srcPrefix: 'data/to/oss/', includeRegex: '^data/to/oss/file.*' }, ['file1', 'files/x'], ['d/file1']],
  [{ srcPrefix: '/data/to/oss/', includeRegex: '^data/to/oss/file.*' }, ['file1'], ['profile']],
  [{ includeRegex: '^/from/a' }, ['a'], ['b']],
  [{ includeRegex: '.*/picture/.*' }, ['picture/a', 'x/y/picture/z/a', 'picture/'], ['pictures/a', 'picture']],
  [{ includeRegex: 'file.*', excludeRegex: '.*\\.txt$' }, ['file.csv'], ['file.txt', 'other.csv']],
  [{ includeRegex: ['\\.a$', '\\.b$'], excludeRegex: ['x', 'y'] }, ['1.a', '1.b'], ['1.c', 'x.a', 'y.b']],
  [{ includeRegex: '/.\\.csv$' }, ['中.csv', '😀.csv'], ['中文.csv']],
  [{ excludeRegex: '(a+)+$' }, [`${'a'.repeat(200)}!`, 'empty/'], ['a']],
  [{ fileFilter: '*.csv, log-?.[0-9]，a+(1)' }, ['d/x.csv', 'log-a.7', 'a+(1)'], ['xcsv', 'x.csv/y', 'log-ab.7', 'd/']],
  [{ fileFilter: 'a{1,2}\\.csv', filterType: 'regex' }, ['d/aa.csv'], ['aaa.csv', 'baa.csv']],
  [{ pathFilter: '2024*,keep' }, ['20240101/a', 'x/keep/y/z', 'keep/'], ['keep', 'x/kept/a', 'a2024/a']],
  [{ pathFilter: '/a/b*' }, ['a/b1/x', 'a/b/c/x'], ['a/x', 'x/a/b/y']],
  [{ pathFilter: '/from/a' }, ['a/x'], ['b/x']],
  [{ pathFilter: 'dt=\\d+', filterType: 'regex' }, ['t/dt=1/h/a'], ['t/dt=x/a', 'a']],
  [
    { pathFilter: 'keep', fileFilter: '*.csv', excludeRegex: 'old' },
    ['keep/a.csv'],
    ['keep/a.txt', 'a.csv', 'keep/old.csv'],
  ],
])('%j takes %j, and leaves %j', (keys, taken, left) => {
  const selector = selectorOf(keys);
  expect([...taken, ...left].filter((path) => selector.excludingRule(entryOf(path)) === undefined)).toEqual(taken);
});

test.each([
  ['/a/b*,/c', ['a/', 'a/b1/', 'a/b1/x/', 'c/']],
  ['/c,b1', ['a/', 'a/b1/', 'a/b1/x/', 'a/z/', 'c/', 'z/']],
])('pathFilter=%s walks only where a match can be', (pathFilter, walked) => {
  const selector = selectorOf({ pathFilter });
  expect(['a/', 'a/b1/', 'a/b1/x/', 'a/z/', 'c/', 'z/'].filter((path) => selector.shouldList(entryOf(path)))).toEqual(
    walked,
  );
});

test.each([
  [{ modifiedFrom: '2026-05-02' }, '05-02T00:00:00', '05-01T23:59:59.999'],
  [{ modifiedTo: '2026-05-02' }, '05-02T23:59:59.999', '05-03T00:00:00'],
  [{ modifiedTo: '2026-05-02 10:00:00' }, '05-02T10:00:00.5', '05-02T10:00:01'],
  [{ modifiedBefore: '2026-05-02' }, '05-01T23:59:59.999', '05-02T00:00:00'],
  [{ modifiedFrom: '2026-05-02', timeZone: 'UTC+8' }, '05-01T16:00:00', '05-01T15:59:59'],
  [{ importSince: NOW_MS / 1000 }, '05-10T00:00:01', '05-10T00:00:00'],
  [{ minAge: 60 }, '05-09T23:59:00', '05-09T23:59:01'],
  [{ minAge: 60 }, '12-31T00:00:00', '05-10T00:00:30'],
])('%j takes a file of %s, and leaves one of %s', (keys, taken, left) => {
  const ruleAt = (time) => selectorOf(keys).excludingRule(entryOf('file', Date.parse(`2026-${time}Z`)));
  expect([ruleAt(taken), ruleAt(left)]).toEqual([undefined, Object.keys(keys)[0]]);
});

test.each([
  ['lost\\+found', false],
  ['/lost\\+found/', false],
  ['.*/lost\\+found/.*$', false],
  ['lost\\+found(/|$)', false],
  ['lost\\+found/$', true],
  ['lost\\+found/[^/]*$', true],
  ['lost\\+found/\\B', true],
  ['lost\\+found/.', true],
  ['lost\\+found/\\.*$', true],
])('with excludeRegex=%s, whether lost+found is walked is %s', (excludeRegex, isWalked) => {
  expect(selectorOf({ excludeRegex }).shouldList(entryOf('lost+found/'))).toBe(isWalked);
});
