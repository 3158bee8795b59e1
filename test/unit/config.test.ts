import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseJobFile } from '../../src/config/job-file.ts';
import { JOB_KEYS } from '../../src/config/keys.ts';
import { LIVE_FIELDS, LIVE_KEYS } from '../../src/config/live-keys.ts';
import { readSettingsText } from '../../src/config/read-text.ts';
import { parseSystemFile } from '../../src/config/system-file.ts';
import { forAll } from '../support/seeded.ts';
import { MIB, scratchDirectory } from '../support/trees.ts';

const LOCAL = ['jobName=job', 'srcType=local', 'srcPrefix=/from/', 'destPrefix=/to/'];
const HDFS = [...LOCAL, 'srcType=hdfs', 'srcDomain=hdfs://nn:8020'].filter((line) => line !== 'srcType=local');

function parse(lines, overrides = []) {
  const caller = { directory: '/caller', environment: { WHO: 'etl' }, overrides };
  const parsed = parseJobFile('job.cfg', [lines].flat().join('\n'), caller);
  return { ...parsed, errors: parsed.mistakes.map(({ message }) => message) };
}

async function saveAndRead(bytes) {
  const path = join(scratchDirectory(), 'job.cfg');
  fs.writeFileSync(path, bytes);
  return readSettingsText(path);
}

describe('a job file', () => {
  test('has defaults, and its folders become absolute paths', () => {
    expect(
      parse(['jobName=job', 'srcType=local', 'srcPrefix=in', 'destPrefix=../out;1#2', 'auditMode=']),
    ).toMatchObject({
      settings: {
        name: 'job',
        source: { type: 'local', prefix: '/caller/in/' },
        destination: { type: 'local', prefix: '/out;1#2/' },
        auditMode: 'general',
        isAuditAfterImport: true,
        lastModify: 0,
        isSkipExistFile: false,
      },
      errors: [],
      warnings: [],
    });
  });

  test('keeps quotes and a # that are written as escapes', () => {
    const { settings } = parse([...LOCAL, 'srcPrefix=\\u0022a \\u0023b\\u0022']);
    expect(settings.source.prefix).toBe('/caller/"a #b"/');
  });

  test('may have a BOM and GBK comments, but no GBK values', async () => {
    const gbk = Buffer.of(0xd6, 0xd0, 0xce, 0xc4);
    const file = (...parts) => saveAndRead(Buffer.concat(parts.map((part) => Buffer.from(part))));
    expect(parse(await file('\ufeff', LOCAL.join('\n'), '\n#', gbk))).toEqual(parse(LOCAL));
    expect(parse(await file(LOCAL.join('\n'), gbk)).errors).toEqual([
      expect.stringContaining('save the file as UTF-8'),
    ]);
  });

  test('in UTF-16, or past the limit, is refused', async () => {
    await expect(saveAndRead(Buffer.from(LOCAL.join('\n'), 'utf16le'))).rejects.toThrow('save it as UTF-8');
    await expect(saveAndRead('#'.repeat(MIB + 1))).rejects.toThrow('over 1.0 MiB');
  });

  test.each([
    [`includeRegex=${'a'.repeat(10_001)}`, 'over 10000 characters'],
    [`fileFilter=${'a'.repeat(10_001)}`, 'over 10000 characters'],
    ['excludeRegex=a\n'.repeat(1001), 'over 1000 times'],
    [`schedule=1${' '.repeat(MIB / 2)}1`, 'over 16384 characters'],
  ])('with a value past its limit is refused (%#)', (line, message) => {
    expect(parse([...LOCAL, line]).errors).toEqual([expect.stringContaining(message)]);
  });

  test('that is some other file gets 50 messages', () => {
    expect(parse([...LOCAL, 'a,b\n'.repeat(10_000)]).errors).toHaveLength(50);
  });

  test('has all its errors reported at once, each with its line', () => {
    expect(parse([...LOCAL, 'auditMod=simple', 'isSkipExistFile=yes', 'taskObjectCountLimit=1,000']).errors).toEqual([
      'job.cfg:5: unknown key auditMod; did you mean auditMode?',
      'job.cfg:6: isSkipExistFile: "yes" is not a choice; use true, false',
      'job.cfg:7: taskObjectCountLimit: "1,000" is not a whole number of 1 or more, in digits alone',
    ]);
  });

  test.each([
    ['jobName=../x', 'is not a job name'],
    ['srcPrefix=', 'is missing or empty'],
    ['srcSecretKey="secret"', 'quotes would become part'],
    ['excludeRegex="a"|"b"', 'quotes would become part'],
    ['fileFilter="*.csv","*.txt"', 'quotes would become part'],
    ['destPrefix=/to/  # the pool', 'a comment needs a line of its own'],
    ['excludeRegex=\\.tmp$ # half-written', 'a comment needs a line of its own'],
    ['modifiedFrom=25 Mrz 2024', 'is not a time'],
    ['srcPrefix=~/from', '~ means nothing'],
    ['srcPrefix=D:\\data\\new', 'a single \\ starts an escape'],
    ['srcPrefix=C:\\users', 'job.cfg:5: srcPrefix: a single \\ starts an escape'],
    ['srcPrefix=/from\\\nauditMode=simple', 'swallows auditMode'],
    ['srcPrefix=/from/${today}', 'is not a macro'],
    ['includeRegex=*.jpg', 'for any text write .*'],
    ['excludeRegex=(?<!a)b', 'no look-around'],
    ['fileFilter=a/*.csv', 'for folders use pathFilter'],
    ['modifiedFrom=01/02/2024', 'day or its month first'],
    ['modifiedFrom=2024-02-30', 'not a time that exists'],
    ['modifiedFrom=2024-05-02\nmodifiedTo=2024-05-01', 'no file would be taken'],
    ['isIncremental=true\nincrementalModeInterval=899', 'under 900 seconds'],
    ['schedule=0 */30 * * * *', 'less than an hour apart'],
    ['schedule=0 10 * * *', 'six fields'],
    ['schedule=0 0 0 30 2 *', 'schedule:'],
    ['runWindow=22-06', 'is not a window'],
    ['timeZone=CST', 'names several zones'],
    ['maxBandwidth=0', 'write off'],
    ['maxBandwidth=50MBps', 'bits or bytes'],
    ['destOverflowPrefix=/to/more', 'destOverflowPrefix: /to/more/ and /to/ lie one inside the other'],
    ['destPrefix=/from/inside', 'one inside the other'],
    ['destPrefix=/', 'one inside the other'],
    ['auditMode→simple', 'a plain = must follow'],
    ['lastModify=1713037251360', 'looks like milliseconds'],
    ['multipartUploadPartSize=1k', 'too small'],
    ['srcProxy=http://proxy:3128', 'does not have this for local'],
  ])('with %j gets one message', (line, message) => {
    expect(parse([...LOCAL, line])).toMatchObject({ settings: undefined, errors: [expect.stringContaining(message)] });
  });

  test.each([
    ['52428800', 50 * MIB],
    ['50m', 50 * MIB],
    ['50MB', 50 * MIB],
    ['50 MiB', 50 * MIB],
    ['1.5g', 1536 * MIB],
  ])('reads the size %s', (size, bytes) => {
    expect(parse([...LOCAL, `taskObjectSizeLimit=${size}`]).settings.taskObjectSizeLimit).toBe(bytes);
  });

  test.each([
    ['50m', 50 * MIB],
    ['50 MB/s', 50 * MIB],
    ['400Mbps', 50_000_000],
    ['OFF', undefined],
  ])('reads the bandwidth %s', (value, bytes) => {
    expect(parse([...LOCAL, `maxBandwidth=${value}`]).settings.maxBandwidth).toBe(bytes);
  });

  test('warns of a repeated key, and --set wins over both', () => {
    const lines = [...LOCAL, 'auditMode=simple', 'auditMode=detailed'];
    expect(parse(lines)).toMatchObject({
      settings: { auditMode: 'detailed' },
      warnings: [expect.stringContaining(':5')],
    });
    expect(parse(lines, ['AUDITMODE=general']).settings.auditMode).toBe('general');
  });

  test('names its NameNodes and user', () => {
    const { source } = parse([...HDFS, 'srcDomain=HDFS://a:9000/, b，[::1]:1', 'srcAccessKey=${env:WHO}']).settings;
    expect(source.user).toBe('etl');
    expect(source.nameNodes).toEqual([
      { host: 'a', port: 9000 },
      { host: 'b', port: 8020 },
      { host: '::1', port: 1 },
    ]);
  });

  test.each(['srcSecretKey hunter2', 'srcSecretKey：hunter2', 'srcSecrtKey=hunter2', 'srcDomain=hdfs://me:hunter2@nn'])(
    'shows no secret in what it says of %j',
    (line) => expect(JSON.stringify(parse([...HDFS, line]))).not.toContain('hunter2'),
  );

  test('of any text gives settings or errors, and never throws', () => {
    const line = fc.tuple(
      fc.constantFrom('', ...Object.keys(JOB_KEYS).map((key) => `${key}=`)),
      fc.string({ unit: 'grapheme' }),
    );
    const junk = fc.string({ unit: fc.constantFrom(...'\\u0aF=: \n#${}/') });
    forAll(
      [
        fc.array(
          fc.oneof(
            line.map((parts) => parts.join('')),
            junk,
          ),
        ),
      ],
      (lines) => {
        const { settings, errors } = parse([...HDFS, ...lines]);
        expect(settings === undefined).toBe(errors.length > 0);
      },
    );
  });
});

test('sys.properties takes old spellings, and a refused key keeps its last good value', () => {
  const good = parseSystemFile('f', 'slaveTaskThreadNum=7\nworkerMaxThroughput(KB/s)=100').settings;
  expect(good).toMatchObject({ workerTaskThreadNum: 7, 'workerMaxThroughput(KB/s)': 100 });
  const capAfter = (content) => parseSystemFile('f', content, good).settings['workerMaxThroughput(KB/s)'];
  expect(capAfter('workerMaxThroughput(KB/s)=fast')).toBe(100);
  expect(capAfter('workerMaxThroughpt(KB/s)=5')).toBe(100);
  expect(capAfter('')).toBe(0);
});

test.each([
  ['srcSecretKey=hunter2', true],
  ['destSessionToken=hunter2', true],
  ['srcProxy=http://me:hunter2@proxy:3128', true],
  ['srcProxy=http://proxy:3128', false],
  ['srcAccessKey=me', false],
  ['srcSecretKey=${env:WHO}', false],
])('--set %s is refused as a secret: %s', (override, isRefused) => {
  expect(parse(LOCAL, [override]).errors.join().includes('other users can see a command line')).toBe(isRefused);
});

test.each([
  ['auditMod', 'did you mean auditMode?'],
  ['exclude', 'did you mean excludeRegex?'],
  ['bwlimit', 'docs/keys.md lists the keys'],
  ['dryRun', 'docs/keys.md lists the keys'],
])('the unknown key %s gets the advice: %s', (key, advice) => {
  expect(parse(LOCAL, [`${key}=1`]).errors).toEqual([`--set: unknown key ${key}; ${advice}`]);
});

test('each live key is a field of the settings, or belongs to a store', () => {
  expect(Object.keys(parse(LOCAL).settings)).toEqual(expect.arrayContaining(LIVE_FIELDS));
  const ofSource = LIVE_KEYS.filter((name) => name.startsWith('src')).join(' ');
  expect(ofSource.replaceAll('src', '')).toBe(
    'Domain AccessKey SecretKey SessionToken CredentialsFile Profile HadoopConfDir Keytab Principal TicketCache Krb5Config ' +
      'Anonymous InstanceRole RoleArn ExternalId WebIdentityTokenFile OidcProviderArn TenantId ClientId ClientSecret ' +
      'LoginDomain CustomDomain RequesterPays TrustChecksums Region PathStyle Proxy CaFile PrivateKeyFile HostKey ' +
      'LegacyAlgorithms HostMap MaxConnections',
  );
});

const examples = fs.readdirSync('conf').filter((name) => !name.endsWith('.list'));

test.each(examples)('conf/%s has no error and no warning', (name) => {
  const content = fs.readFileSync(join('conf', name), 'utf8').replace(/env:\w+/g, 'env:WHO');
  const { errors, warnings } = name.endsWith('.cfg') ? parse(content) : parseSystemFile(name, content);
  expect([...errors, ...warnings]).toEqual([]);
});

test('docs/keys.md is what `npm run docs` makes', () => {
  const page = execFileSync(process.execPath, ['--import', 'tsx', 'scripts/keys-page.ts'], { encoding: 'utf8' });
  expect(fs.readFileSync('docs/keys.md', 'utf8')).toBe(page);
});
