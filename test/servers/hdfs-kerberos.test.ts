import { expect, test } from 'vitest';
import { TestCluster } from '../support/hdfs.ts';
import { Site } from '../support/site.ts';

const cluster = new TestCluster({ kerberos: true });

test('a cluster that asks for Kerberos gets one message that says what to do', async () => {
  const site = new Site();
  const { code, err } = await site.ferry('run', site.job(cluster.keys('/')));
  expect([code, err.split('\n')]).toEqual([
    1,
    [expect.stringMatching(/requires Kerberos.*webhdfs.*delegation token/), ''],
  ]);
});
