// Each store to each other, through the console.

import { expect, test } from 'vitest';
import { startAzurite, startMinio, startNginx, startPureFtpd, startSshd } from '../../scripts/lab/servers.ts';
import { azuriteEnd, listEnd, minioEnd, webHdfsEnd } from '../support/clouds.ts';
import { digestsOf, folderEnd, from, ossEnd, running, to } from '../support/ends.ts';
import { TestCluster } from '../support/hdfs.ts';
import { OssStandIn } from '../support/oss.ts';
import { Site } from '../support/site.ts';
import { KIB, MIB, utf8 } from '../support/trees.ts';

const cluster = new TestCluster();
const [minio, azurite, sshd, pureFtpd, nginx] = [startMinio, startAzurite, startSshd, startPureFtpd, startNginx].map(
  running,
);
const oss = running(() => new OssStandIn().start());

const DESTINATIONS = {
  local: () => folderEnd(),
  s3: () => minioEnd(minio.server),
  oss: () => ossEnd(oss.server),
  azure: () => azuriteEnd(azurite.server),
  sftp: () => folderEnd(sshd.server.keys),
  ftp: () => folderEnd(pureFtpd.server.keys),
  webhdfs: () => webHdfsEnd(cluster),
};
const SOURCES = {
  ...DESTINATIONS,
  http: () => listEnd(nginx.server),
  hdfs: async () => {
    const end = await webHdfsEnd(cluster);
    return { ...end, keys: { ...end.keys, Domain: cluster.hadoop.domain } };
  },
};

test.each(Object.keys(SOURCES))('%s is copied to every store, and an audit agrees', async (name) => {
  const source = await SOURCES[name]();
  await source.put({ nothing: 0, [utf8('d/中 文+#%')]: 10, 'd/e/middling': 600 * KIB, large: 6 * MIB });
  const site = new Site();
  await site.must('start');
  const copies = await Promise.all(Object.entries(DESTINATIONS).map(async ([type, make]) => [type, await make()]));
  for (const jobType of ['import', 'audit']) {
    const tuning = {
      jobType,
      auditMode: jobType === 'import' ? 'detailed' : 'general',
      multipartUploadThreshold: '1m',
      multipartUploadPartSize: '1m',
    };
    await site.must(
      'submit',
      ...copies.map(([type, end]) =>
        site.job({ jobName: `${jobType}-${type}`, ...from(source), ...source.jobKeys, ...to(end), ...tuning }),
      ),
    );
    for (const [type] of copies) await site.must('wait', `${jobType}-${type}`);
  }
  const wanted = await digestsOf(source);
  for (const [type, end] of copies) expect(await digestsOf(end), type).toEqual(wanted);
  for (const { name: job, files } of (await site.status()).jobs)
    expect(files, job).toMatchObject({ total: 4, transferred: 4, extra: 0 });
});
