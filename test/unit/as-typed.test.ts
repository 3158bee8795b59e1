// Tests that each file that an operator writes means the same however it was typed and saved. Also tests that a parser
// answers any text with a value or an error message, and never crashes.

import fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { flowLimiter } from '../../src/config/flow-limiter.ts';
import { Home } from '../../src/config/home.ts';
import { readHosts } from '../../src/config/hosts.ts';
import { parseJobFile } from '../../src/config/job-file.ts';
import { JOB_KEYS } from '../../src/config/keys.ts';
import { readSettingsText } from '../../src/config/read-text.ts';
import { expandMacros } from '../../src/config/schedule/macros.ts';
import { momentOf } from '../../src/config/schedule/moments.ts';
import { directoryMatcher, nameMatcher } from '../../src/config/selection/patterns.ts';
import { parseSystemFile } from '../../src/config/system-file.ts';
import { SYSTEM_KEYS } from '../../src/config/system-keys.ts';
import { FerryError } from '../../src/model/ferry-error.ts';
import { linesOf } from '../../src/stores/http-list/list-file.ts';
import { forAll, forAllAsync } from '../support/seeded.ts';
import { scratchDirectory, utf8, writeTree } from '../support/trees.ts';

const GBK_COMMENT = '# \xd6\xd0\xce\xc4';
const oneOf = fc.constantFrom;
const textFrom = (...pieces) => fc.string({ unit: oneOf(...pieces), maxLength: 12 });
const fullWidth = (text) => text.replace(/[!-~]/g, (letter) => String.fromCharCode(letter.charCodeAt(0) + 0xfee0));
const blank = oneOf('', ' ', '\t', '\u00a0', '\u3000');
const quotes = oneOf(['', ''], ['"', '"'], ["'", "'"], ['“', '”']);

/** Generates the bytes of a file with these lines, as different editors would save it. */
function savedFile(lines) {
  const between = oneOf([], [''], [GBK_COMMENT], [utf8('＃ 注释')]);
  const each = fc.tuple(...lines.map((line) => fc.tuple(between, line)));
  return fc.tuple(fc.boolean(), each, oneOf('\n', '\r\n', '\r'), fc.boolean()).map(([hasBom, all, end, isEnded]) => {
    const text = all.flatMap(([before, line]) => [...before, utf8(line)]).join(end);
    return Buffer.from((hasBom ? utf8('\ufeff') : '') + text + (isEnded ? end : ''), 'latin1');
  });
}

/**
 * Generates a settings file. `words` are choices, numbers and similar values, in which letter case and full-width forms
 * make no difference.
 */
function settingsFile(texts, words) {
  const line = (key, value) =>
    fc
      .tuple(blank, oneOf(key, key.toUpperCase()), blank, oneOf('=', '＝', '：'), blank, quotes, value, blank)
      .map(([a, name, b, equals, c, [open, close], typed, d]) => a + name + b + equals + c + open + typed + close + d);
  return savedFile([
    ...Object.entries(texts).map(([key, value]) => line(key, fc.constant(value))),
    ...Object.entries(words).map(([key, value]) => line(key, oneOf(value, value.toUpperCase(), fullWidth(value)))),
  ]);
}

const cleanFile = (...groups) =>
  groups
    .flatMap(Object.entries)
    .map((pair) => pair.join('='))
    .join('\n');

function writer(name) {
  const path = join(scratchDirectory(), name);
  return (bytes) => {
    fs.writeFileSync(path, bytes);
    return path;
  };
}

test('a job file means the same however it is typed', async () => {
  const texts = { jobName: 'job', srcPrefix: '/from/a b', destPrefix: '/to/中文' };
  const words = {
    srcType: 'local',
    auditMode: 'detailed',
    isSkipExistFile: 'true',
    taskObjectCountLimit: '100',
    taskObjectSizeLimit: '1.5g',
    maxBandwidth: '50m',
    runWindow: '22:00-06:00',
    timeZone: 'UTC+8',
    schedule: 'weekly mon,wed 10',
    preserve: 'mode,owner',
    importSince: '1700000000',
  };
  const parse = (text) => parseJobFile('f', text, { directory: '/', environment: {}, overrides: [] });
  const clean = parse(cleanFile(texts, words));
  const write = writer('job.cfg');
  expect(clean.mistakes).toEqual([]);
  await forAllAsync([settingsFile(texts, words)], async (bytes) =>
    expect(parse(await readSettingsText(write(bytes)))).toEqual(clean),
  );
});

test('sys.properties means the same however it is typed', async () => {
  const texts = { workingDir: '/work dir', storagePools: '/a,/b', ledgerUrl: 'postgres://me:pw@db/ferry' };
  const words = {
    jobNetFlowLimiter: 'job,080000:180000:10m;worker-level-netflow-policy,000000:235959:1000',
    'workerMaxThroughput(KB/s)': '100',
    poolReserve: '5%',
    workerRecordMd5: 'true',
  };
  const clean = parseSystemFile('f', cleanFile(texts, words));
  const write = writer('sys.properties');
  expect(clean.errors).toEqual([]);
  await forAllAsync([settingsFile(texts, words)], async (bytes) =>
    expect(parseSystemFile('f', await readSettingsText(write(bytes)))).toEqual(clean),
  );
});

test('conf/workers means the same however it is typed', async () => {
  const directory = scratchDirectory();
  const names = ['localhost', '127.0.0.2', '::1'];
  writeTree(directory, { 'conf/sys.properties': 'ledgerUrl=postgres://db/ferry' });
  const home = await Home.load(directory);
  const line = (name) =>
    fc
      .tuple(blank, quotes, oneOf(name, name.toUpperCase(), fullWidth(name)), blank, oneOf('', '# the first'))
      .map(([before, [open, close], typed, after, comment]) => before + open + typed + close + after + comment);
  await forAllAsync([savedFile(names.map(line))], async (bytes) => {
    fs.writeFileSync(join(directory, 'conf', 'workers'), bytes);
    expect((await readHosts(home)).map(({ name }) => name)).toEqual(names);
  });
});

describe('a list of URLs', () => {
  async function read(httpListFilePath) {
    const lines = [];
    for await (const line of linesOf({ httpListFilePath, httpPrefixColumn: 1, relativePathColumn: 2 }))
      lines.push(line);
    return lines;
  }

  test('means the same however it is typed', async () => {
    const [edge, write] = [oneOf('', ' ', '\t', '\u3000'), writer('list')];
    const start = oneOf('http://host/', 'HTTP://HOST/', 'host/');
    const lines = [
      fc.tuple(edge, start, oneOf(' ', '\t', '   '), fc.constant('中/a%20b?c'), edge),
      fc.tuple(edge, start, fc.constant('d?e'), oneOf('\t', ' \t ', '\t\t'), fc.constant('f g'), edge),
    ];
    await forAllAsync([savedFile(lines.map((line) => line.map((parts) => parts.join(''))))], async (bytes) =>
      expect(await read(write(bytes))).toMatchObject([
        { url: 'http://host/%E4%B8%AD/a%20b?c', path: utf8('中/a b') },
        { url: 'http://host/d?e', path: 'f g' },
      ]),
    );
  });

  test('has its lines counted right where a read ends between CR and LF', async () => {
    const before = `${'#'.repeat(1022)}\r\n`.repeat(64);
    expect(await read(writer('list')(`#${before}host/ a`))).toMatchObject([{ number: 65, path: 'a' }]);
  });

  test.each([
    ['"http://host/" "a"', 'quotes would become part'],
    ['http://host/a\t"b"', 'quotes would become part'],
    ['http://host/a', 'a blank and the rest'],
    ['http：//host/ a', 'not one of http'],
  ])('with %j gets a message', (line, message) => expect(read(writer('list')(line))).rejects.toThrow(message));

  test('whose line has no end is refused', () => expect(read('/dev/zero')).rejects.toThrow('over 16384 bytes'));

  test('of any text gives lines or a message', async () => {
    const write = writer('list');
    await forAllAsync(
      [textFrom('http://', 'h', '/', ' ', '\t', '\n', '\r', '%', '%u', '?', '#', ':', '[', '中')],
      (text) => read(write(text)).catch((error) => expect(error).toMatchObject({ kind: 'usage' })),
    );
  });
});

test('a day is the same day in each spelling', () => {
  const day = fc.integer({ min: 0, max: 40_000 }).map((days) => new Date(days * 86_400_000));
  forAll([day], (date) => {
    const y = date.getUTCFullYear();
    const m = date.getUTCMonth() + 1;
    const d = date.getUTCDate();
    const inLocale = (locale, dateStyle) => date.toLocaleDateString(locale, { dateStyle, timeZone: 'UTC' });
    const spellings = [
      `${y}-${m}-${d}`,
      `${y}/${m}/${d}`,
      `${y}年${m}月${d}日`,
      fullWidth(`${y}.${m}.${d}`),
      ...['en-GB', 'en-US'].flatMap((locale) => ['medium', 'long', 'full'].map((style) => inLocale(locale, style))),
      inLocale('en-GB', 'medium').toUpperCase().replaceAll(' ', '-'),
    ];
    for (const text of spellings)
      expect(momentOf(text, 'UTC'), text).toEqual({ startMs: +date, endMs: +date + 86_400_000 });
  });
});

test('any windows come back from their text', () => {
  const window = fc
    .record({
      name: oneOf('job', 'other'),
      startSecond: fc.nat(86_398),
      endSecond: fc.nat(86_398),
      bytesPerSecond: fc.nat(),
    })
    .filter(({ startSecond, endSecond }) => startSecond !== endSecond);
  const clock = (second) => new Date(1000 * second).toISOString().slice(11, 19).replaceAll(':', '');
  forAll([fc.array(window, { minLength: 1 })], (windows) => {
    const policies = windows.map((w) => `${w.name},${clock(w.startSecond)}:${clock(w.endSecond)}:${w.bytesPerSecond}`);
    expect(flowLimiter(policies.join(';'))).toEqual(windows);
  });
});

test('a wildcard matches any name that it was made from', () => {
  const name = textFrom(...'a.+(){}^$|\\中\n').map((text) => `a${text}a`);
  forAll([name, fc.nat(), fc.nat()], (text, offset, length) => {
    const start = offset % text.length;
    for (const wildcard of [text, `${text.slice(0, start)}*${text.slice(start + (length % 4))}`.replace(/\n$/, '?')])
      expect(nameMatcher(wildcard, 'wildcard')(text), wildcard).toBe(true);
    expect(nameMatcher(text, 'wildcard')(`${text}b`)).toBe(false);
  });
});

describe('any text gives a value or an error message, as the input of', () => {
  const NUMBERS = ['0', '1', '12', '31', '60', '2024', '99999999999999999999'];
  const countParsed = (arbitrary, read, runs) => {
    let values = 0;
    const check = (text) => {
      try {
        read(text);
        values += 1;
      } catch (error) {
        expect(error, text).toBeInstanceOf(FerryError);
      }
    };
    forAll([arbitrary], check, runs);
    return values;
  };

  test('each key', () => {
    const text = textFrom(...NUMBERS, ...'-+:,;/. *?%mk\\([', 'UTC', 'daily', '${', '}');
    const parsers = new Set([JOB_KEYS, SYSTEM_KEYS].flatMap(Object.values).map(({ parse }) => parse));
    for (const parse of parsers) countParsed(text.map((each) => each.trim()).filter(Boolean), parse);
  });

  test('a schedule', () => {
    const field = textFrom(...NUMBERS.slice(0, 4), ...'*?/,-L#W', 'MON').map((text) => text.slice(0, 4) || '*');
    const fields = fc.array(fc.oneof(fc.constant('*'), field), { minLength: 4, maxLength: 4 });
    expect(
      countParsed(
        fields.map((all) => `0 0 ${all.join(' ')}`),
        JOB_KEYS.schedule.parse,
      ),
    ).toBeGreaterThan(0);
  });

  test('a macro', () => {
    const inside = textFrom(...NUMBERS, ...",-'() ", 'yyyy', 'MM', 'DAY', 'YEAR', 'dateformat(');
    const macro = fc.tuple(oneOf('dateformat', 'timestamp'), inside).map(([name, text]) => `\${${name}(${text})}`);
    expect(countParsed(macro, (text) => expandMacros(text, 0, 'UTC'), 1000)).toBeGreaterThan(0);
  });

  test('a time', () => {
    const time = textFrom(...NUMBERS, ...'-/:. TZ+', 'May', '2024-05-01').filter(Boolean);
    expect(countParsed(time, (text) => momentOf(text, 'UTC'), 1000)).toBeGreaterThan(0);
  });

  test('a filter', () => {
    const pattern = textFrom(...'a*?[]!^-/\\,(');
    for (const type of ['wildcard', 'regex'])
      expect(countParsed(pattern, (text) => directoryMatcher(text, type, '/a/').admits('a'))).toBeGreaterThan(0);
  });
});
