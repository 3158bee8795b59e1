import { expect, test } from 'vitest';
import { listenAddress } from '../../src/config/addresses.ts';
import { keysOfAddress } from '../../src/config/copy-argument.ts';
import { flowLimiter } from '../../src/config/flow-limiter.ts';
import { SampleLog } from '../../src/web/sample-log.ts';
import { jobLimitsIn, limitsIn } from '../../src/web/throughput.ts';
import { scratchDirectory } from '../support/trees.ts';

test.each([
  ['data/', 'Type=local Prefix=/caller/data/'],
  ['hdfs://me@a:8020,b:8020/x%41', 'Type=hdfs Domain=hdfs://a:8020,b:8020 AccessKey=me Prefix=/x%41/'],
  ['SFTP://me@corp@host/~/a@b', 'Type=sftp Domain=sftp://host AccessKey=me@corp Prefix=./a@b/'],
  ['ftps://host:21/dt=1:2/a@b', 'Type=ftp Domain=ftps://host:21 Prefix=/dt=1:2/a@b/'],
  ['s3://bucket', 'Type=s3 Bucket=bucket Profile=work'],
  ['cos://bucket/a/', 'Type=cos Bucket=bucket Prefix=a/'],
])('the address %s means %s', (typed, keys) => {
  const caller = { directory: '/caller', environment: { AWS_PROFILE: 'work' }, overrides: [] };
  expect(keysOfAddress('src', typed, caller)).toEqual(keys.split(' ').map((key) => `src${key}`));
});

test('httpListen takes a port, with or without a host', () => {
  const hosts = ['80', ':80', 'http://LocalHost:80/', '[::1]：８０'].map((typed) => listenAddress(typed));
  expect(hosts).toEqual(['127.0.0.1', '0.0.0.0', 'localhost', '::1'].map((host) => ({ host, port: 80 })));
  for (const typed of ['0', '65536', 'host', 'https://host:80'])
    expect(() => listenAddress(typed)).toThrow('HOST:PORT');
});

test("a window over midnight is drawn at both ends of the day, and a worker's limit for all workers", () => {
  const hourMs = (hour) => new Date(2024, 4, 1, hour).getTime();
  const windows = flowLimiter('worker-level-netflow-policy,220000:060000:100;job,080000:090000:7');
  expect(limitsIn({ fromMs: hourMs(0), toMs: hourMs(24) }, { windows, workerBytesPerSecond: 0, workers: 3 })).toEqual([
    { job: null, bytesPerSecond: 300, fromMs: hourMs(0), toMs: hourMs(6) },
    { job: null, bytesPerSecond: 300, fromMs: hourMs(22), toMs: hourMs(24) },
    { job: 'job', bytesPerSecond: 7, fromMs: hourMs(8), toMs: hourMs(9) },
  ]);
});

test("a job's own limit is drawn from when it applied, also after a restart", () => {
  const sampleAt = (second, maxBandwidths) => ({ atMs: second * 1000, bytesPerSecond: 1, maxBandwidths });
  const directory = scratchDirectory();
  new SampleLog(directory).append([
    sampleAt(10, {}),
    sampleAt(12, { job: 5 }),
    sampleAt(14, { job: 5 }),
    sampleAt(16, { job: 9 }),
  ]);
  expect(jobLimitsIn({ fromMs: 0, toMs: 20_000 }, new SampleLog(directory).read())).toEqual([
    { job: 'job', bytesPerSecond: 5, fromMs: 10_000, toMs: 14_000 },
    { job: 'job', bytesPerSecond: 9, fromMs: 14_000, toMs: 16_000 },
  ]);
});
