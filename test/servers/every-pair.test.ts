// Copies from each kind of store to each other kind, through the console.

import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startAzurite, startMinio, startNginx, startPureFtpd, startSshd } from '../../scripts/lab/servers.ts';
import { TestCluster } from '../support/hdfs.ts';
import { MockOss } from '../support/mock-oss.ts';
import { serverForFile } from '../support/server-lifetime.ts';
import { azuriteStore, hdfsStore, s3Store, urlListStore, webHdfsStore } from '../support/server-stores.ts';
import { Site } from '../support/site.ts';
import { destinationKeys, digestsOf, folderStore, ossStore, sourceKeys } from '../support/test-stores.ts';
import { KIB, MIB, utf8 } from '../support/trees.ts';

const cluster = new TestCluster();
const [minio, azurite, sshd, pureFtpd, nginx] = [startMinio, startAzurite, startSshd, startPureFtpd, startNginx].map(
  serverForFile,
);
const oss = serverForFile(() => new MockOss().start());

const DESTINATIONS = {
  local: () => folderStore(),
  s3: () => s3Store(minio.server),
  oss: () => ossStore(oss.server),
  azure: () => azuriteStore(azurite.server),
  sftp: () => folderStore(sshd.server.keys),
  ftp: () => folderStore(pureFtpd.server.keys),
  hdfs: () => hdfsStore(cluster),
  webhdfs: () => webHdfsStore(cluster),
};
const SOURCES = { ...DESTINATIONS, http: () => urlListStore(nginx.server) };

test.each(Object.keys(SOURCES))(
  '%s is copied to every store, an audit and a survey agree, and a list names its files',
  async (name) => {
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
        ...copies.map(([type, store]) =>
          site.job({
            jobName: `${jobType}-${type}`,
            ...sourceKeys(source),
            ...source.jobKeys,
            ...destinationKeys(store),
            ...tuning,
          }),
        ),
      );
      await site.must('wait', `${jobType}-*`);
    }
    const wanted = await digestsOf(source);
    for (const [type, store] of copies) expect(await digestsOf(store), type).toEqual(wanted);
    for (const { name: job, files } of (await site.status()).jobs)
      expect(files, job).toMatchObject({ total: 4, transferred: 4, extra: 0 });

    const jobFile = join(site.home, 'conf', 'import-local.cfg');
    const survey = JSON.parse(await site.must('survey', jobFile, '--json'));
    expect(survey).toMatchObject({ files: 4, bytes: 6 * MIB + 600 * KIB + 10, decisions: [] });
    if (name === 'http') return;
    const [list, named] = [join(site.root, 'list'), folderStore()];
    fs.writeFileSync(list, 'd/中 文+#%\nd/e\nno/file\n');
    await site.ferry('run', site.job({ ...sourceKeys(source), ...destinationKeys(named), filesFrom: list }));
    expect(Object.keys(named.readFiles()).sort()).toEqual(['d/e/middling', utf8('d/中 文+#%')]);
    expect((await site.stat()).files).toMatchObject({ total: 3, failed: 1 });
  },
);

test.each(Object.keys(DESTINATIONS))('check takes a folder of %s that does not exist yet', async (name) => {
  const store = await DESTINATIONS[name]();
  const site = new Site({ file: 1 });
  const job = site.job(destinationKeys(store, { Prefix: `${store.keys.Prefix.replace(/\/$/, '')}/new/` }));
  expect(await site.must('check', job, '--list')).toBe('added\tfile\n');
  expect(await store.readFiles()).toEqual({});
});
