import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { uploadLayout } from '../../src/execute/stream/part-layout.ts';
import { parseListLine, parseMlsdLine, parseShownDate } from '../../src/stores/fs/ftp/listing-lines.ts';
import { metadataOf, formatSeconds } from '../../src/stores/object/object-headers.ts';
import { CRC64 } from '../../src/util/crc64.ts';
import { forAll } from '../support/seeded.ts';
import { settingsOf } from '../support/settings.ts';
import { MIB, seededBytes } from '../support/trees.ts';

const BUCKET = { destType: 's3', destBucket: 'box', destPrefix: 'in/', destAccessKey: 'id', destSecretKey: 'hush' };
const SFTP = { destType: 'sftp', destDomain: 'host', destAccessKey: 'me', destSecretKey: 'hush' };

describe('a job file', () => {
  test.each([
    ['s3', 's3.eu-west-2.amazonaws.com', 'eu-west-2'],
    ['oss', 'oss-cn-hangzhou-internal.aliyuncs.com', 'cn-hangzhou'],
    ['obs', 'obs.cn-north-4.myhuaweicloud.com', 'cn-north-4'],
    ['cos', 'cos.ap-beijing.myqcloud.com', 'ap-beijing'],
    ['bos', 's3.bj.bcebos.com', 'bj'],
    ['ks3', 'ks3-cn-beijing.ksyuncs.com', 'cn-beijing'],
    ['qiniu', 's3.cn-east-1.qiniucs.com', 'cn-east-1'],
    ['youpai', 's3.api.upyun.com', 'us-east-1'],
  ])('finds the region of %s in %s, and names the bucket in the host', (destType, destDomain, region) => {
    const { destination } = settingsOf({ ...BUCKET, destType, destDomain });
    expect(destination).toMatchObject({ domain: `https://${destDomain}`, region, pathStyle: false });
  });

  test('means OSS by a bucket without a type', () => {
    expect(settingsOf({ ...BUCKET, destType: undefined, destRegion: 'cn-beijing' }).destination.type).toBe('oss');
  });

  test('finds the endpoint from the region, and names in the path a bucket that no certificate would cover', () => {
    const destinationOf = (keys) => settingsOf({ ...BUCKET, ...keys }).destination;
    expect(destinationOf({ destRegion: 'eu-west-2' }).domain).toBe('https://s3.eu-west-2.amazonaws.com');
    expect(destinationOf({ destBucket: 'my.box' }).pathStyle).toBe(true);
    expect(destinationOf({ destDomain: 'http://nas.example:9000' }).pathStyle).toBe(true);
  });

  test.each([
    [{ ...BUCKET, destBucket: 'box/in' }, /destBucket.*goes in the prefix/],
    [{ ...BUCKET, destDomain: 'https://id:hush@nas.example' }, /destDomain.*may not hold credentials/],
    [{ ...BUCKET, destProfile: 'other' }, /destSecretKey.*keep one set of credentials/],
    [{ ...BUCKET, destType: 'oss', destDomain: 'nas.example' }, /destRegion/],
    [{ ...BUCKET, destDomain: '192.0.2.1', destPathStyle: false }, /destPathStyle.*IP address/],
    [{ ...BUCKET, preserve: 'acl' }, /does not keep .* with s3/],
    [{ ...SFTP, destProxy: 'http://me:hush@proxy.example' }, /destProxy.*not have this for sftp/],
    [{ ...SFTP, destCharset: 'gbk' }, /destCharset.*not have this for sftp/],
  ])('refuses %j, and shows no secret', (keys, message) => {
    expect(() => settingsOf(keys)).toThrow(message);
    expect(() => settingsOf(keys)).not.toThrow('hush');
  });
});

test("an upload of up to 5 TiB keeps within the store's limits, whatever part size is set", () => {
  const limits = { leastPartBytes: 5 * MIB, maxParts: 10_000 };
  const most = 5 * 2 ** 40;
  expect(uploadLayout({}, limits, most)).toEqual({ partBytes: 525 * MIB, concurrency: 2 });
  forAll([fc.integer({ min: 17 * MIB, max: most }), fc.integer({ min: 1, max: 2 ** 34 })], (sizeBytes, wanted) => {
    const { partBytes } = uploadLayout({ multipartUploadPartSize: wanted }, limits, sizeBytes);
    expect(Math.ceil(sizeBytes / partBytes)).toBeLessThanOrEqual(limits.maxParts);
    expect(partBytes).toBeGreaterThanOrEqual(limits.leastPartBytes);
    expect(partBytes).toBeLessThanOrEqual(5120 * MIB);
  });
});

test('the CRC64 of joined data follows from those of its pieces', () => {
  expect(CRC64.of(Buffer.from('123456789'))).toBe('995dc9bbdf1939fa');
  forAll([fc.uint8Array(), fc.nat(70_000).map((size) => seededBytes(size))], (first, second) => {
    expect(CRC64.join(CRC64.of(first), CRC64.of(second), second.length)).toBe(CRC64.of(Buffer.concat([first, second])));
  });
});

test('any time comes back exact from the metadata of an object', () => {
  expect([0, 1_713_037_251_360_000, -1].map(formatSeconds)).toEqual(['0', '1713037251.36', '-0.000001']);
  forAll([fc.integer({ min: -4e15, max: 4e15 })], (timeUs) => {
    expect(metadataOf({ 'x-amz-meta-mtime': formatSeconds(timeUs) }, 'x-amz-').mtimeUs).toBe(timeUs);
  });
});

describe("a line of an FTP server's listing", () => {
  const name = fc.string({ unit: fc.constantFrom(...'a1 ;=->.\xd6'), maxLength: 8 }).map((each) => `n${each}n`);

  test('gives any name unchanged', () => {
    forAll([name], (listed) => {
      const file = { name: listed, kind: 'file', sizeBytes: 12 };
      const mlsd = parseMlsdLine(`Type=File;Size=12;Modify=20240413194051.360; ${listed}`);
      expect(mlsd).toEqual({ ...file, mtimeUs: 1_713_037_251_000_000 });
      expect(parseListLine(`-rw-r--r--    1 0        0              12 Dec 31 23:59 ${listed}`)).toMatchObject(file);
      expect(parseListLine(`12-31-24  11:59PM                   12 ${listed}`)).toMatchObject(file);
    });
  });

  test.each(['Jan 05 12:00', 'Jan  5  2024', '5 Jan 12:00', '2024-01-05 12:00'])(
    'ends its columns at %s, also where the name looks like more of them',
    (time) => {
      for (const owners of ['ftp ftp', '1000 100', 'ftp 50', 'ftp', 'me Domain Users']) {
        for (const listed of ['cam 1 2024-01-05 1200 a.mp4', 'a 7 May 01 2020 b', ' 7 May 01 10:00 .']) {
          const line = `-rw-r--r--+ 1 ${owners} 1234 ${time} ${listed}`;
          expect(parseListLine(line), line).toMatchObject({ name: listed, kind: 'file', sizeBytes: 1234 });
        }
      }
    },
  );

  test('of IIS keeps the blanks at both ends of a name', () => {
    expect(parseListLine('01-05-24  12:00PM                   3  a ')).toMatchObject({ name: ' a ', sizeBytes: 3 });
    expect(parseListLine('01-05-24  12:00PM       <DIR>           a ')).toMatchObject({
      name: ' a ',
      kind: 'directory',
    });
  });

  test.each([
    ['Jan  5 12:00', '2024-01-05T12:00Z'],
    ['Dec 24 12:00', '2023-12-24T12:00Z'],
    ['5 Jan  2020', '2020-01-05T00:00Z'],
    ['2024-01-05 12:00', '2024-01-05T12:00Z'],
    ['01-05-24  01:30PM', '2024-01-05T13:30Z'],
  ])('with the date %s stands for %s in February 2024', (shown, time) => {
    expect(parseShownDate(shown, Date.parse('2024-02-01'))).toBe(Date.parse(time) * 1000);
  });

  test('gives links and devices their kinds', () => {
    expect(parseListLine('lrwxrwxrwx 1 0 0 4 Jan 05 12:00 a -> b')).toMatchObject({
      name: 'a',
      kind: 'symlink',
      sizeBytes: 0,
    });
    expect(parseListLine('crw-rw-rw- 1 0 0 1,   3 Jan 05 12:00 a')).toMatchObject({
      name: 'a',
      kind: 'special',
      sizeBytes: 0,
    });
    expect(parseListLine('12-31-24  11:59PM  <DIR>  a')).toMatchObject({ name: 'a', kind: 'directory', sizeBytes: 0 });
  });

  test('gives null if it is no entry, and undefined if it is malformed', () => {
    expect(['type=cdir; /pub', 'size=1; a', 'a'].map(parseMlsdLine)).toEqual([null, undefined, undefined]);
    const dot = 'drwxr-xr-x    2 0        0            4096 Dec 31 23:59 .';
    expect(['total 8', dot, 'a'].map(parseListLine)).toEqual([null, null, undefined]);
  });
});
