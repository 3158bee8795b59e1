// Runs the conformance suites against each real server that does not run them in a test file of its own.

import {
  startAzurite,
  startGarage,
  startMinio,
  startNginx,
  startProftpd,
  startSeaweedFs,
  startPureFtpd,
  startSshd,
  startVsftpd,
} from '../../scripts/lab/servers.ts';
import { neverLosesFiles } from '../stores/lost-at-destination.ts';
import { serverForFile } from '../support/server-lifetime.ts';
import { azuriteStore, s3Store, urlListStore } from '../support/server-stores.ts';
import { BUCKET, conformsAsSource, conformsBothWays, folderStore } from '../support/test-stores.ts';
import { NOT_UTF8_NAMES, ODD_NAMES } from '../support/trees.ts';

const [minio, azurite, sshd, vsftpd, pureFtpd, nginx] = [
  startMinio,
  startAzurite,
  startSshd,
  startVsftpd,
  startPureFtpd,
  startNginx,
].map(serverForFile);
const [garage, seaweedFs, proftpd] = [startGarage, startSeaweedFs, () => startProftpd('AllowStoreRestart on')].map(
  (start) => serverForFile(start),
);
const ftps = serverForFile(() => startVsftpd({ hasTls: true }));
const without = (pattern) => ODD_NAMES.filter((name) => !pattern.test(name));

conformsBothWays('MinIO', () => s3Store(minio.server), {
  ...BUCKET,
  takesConditions: true,
  names: [...ODD_NAMES, 'a?b', 'control\x03\r'],
  pagedCount: 2001,
});
conformsBothWays('Garage', () => s3Store(garage.server), { ...BUCKET, names: ODD_NAMES, pagedCount: 2001 });
conformsBothWays('SeaweedFS', () => s3Store(seaweedFs.server), {
  ...BUCKET,
  takesConditions: true,
  names: without(/\\/),
  pagedCount: 2001,
});
conformsBothWays('Azurite', () => azuriteStore(azurite.server), {
  ...BUCKET,
  takesConditions: true,
  names: without(/\\/),
  pagedCount: 2001,
});
conformsBothWays('OpenSSH', () => folderStore(sshd.server.keys), {
  names: ODD_NAMES,
  pagedCount: 1200,
  lacks: ['identity', 'far times'],
});

const FTP = {
  names: [...without(/\n| $/), ' blank', '*', '.hidden', ...NOT_UTF8_NAMES],
  pagedCount: 1200,
  lacks: ['identity', 'far times', 'directory times'],
};
conformsBothWays('vsftpd', () => folderStore(vsftpd.server.keys), FTP);
conformsBothWays('vsftpd with TLS', () => folderStore(ftps.server.keys), FTP);
conformsBothWays('Pure-FTPd', () => folderStore(pureFtpd.server.keys), {
  ...FTP,
  names: FTP.names.filter((name) => !name.includes('\\')),
});

conformsBothWays('ProFTPD', () => folderStore(proftpd.server.keys), {
  ...FTP,
  names: FTP.names.filter((name) => name !== '*'),
});

for (const location of ['files', 'whole', 'moved']) {
  conformsAsSource(`a list on nginx's /${location}`, () => urlListStore(nginx.server, location), {
    shape: 'list',
    names: [...ODD_NAMES, ...NOT_UTF8_NAMES],
    pagedCount: 450,
  });
}

neverLosesFiles('MinIO', () => s3Store(minio.server));
neverLosesFiles('Azurite', () => azuriteStore(azurite.server));
neverLosesFiles('OpenSSH', () => folderStore(sshd.server.keys));
neverLosesFiles('Pure-FTPd', () => folderStore(pureFtpd.server.keys));
neverLosesFiles('Garage', () => s3Store(garage.server));
neverLosesFiles('SeaweedFS', () => s3Store(seaweedFs.server));
neverLosesFiles('ProFTPD', () => folderStore(proftpd.server.keys));
