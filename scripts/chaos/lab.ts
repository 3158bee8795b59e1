import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { crashPostgres, startPostgres, type PostgresAccess } from '../lab/postgres.ts';
import { execute } from '../lab/programs.ts';
import { startMinio, startSshd, startVsftpd } from '../lab/servers.ts';
import type { Servers } from './trial-store.ts';

export interface Lab {
  readonly build: string;
  readonly directory: string;
  readonly servers: Servers;
  readonly postgres: PostgresAccess;
}

/** Starts the servers that all trials share. */
export async function startLab(build: string): Promise<Lab & { stop(): Promise<void> }> {
  const directory = mkdtempSync(join(tmpdir(), 'ferry-chaos-'));
  // The mount is shared, so that the trials' mounts below it also appear in sshd's own mount namespace.
  await execute('mount', ['--bind', '--make-shared', directory, directory]);
  const [s3, sftp, ftp, [database, postgres]] = await Promise.all([
    startMinio(),
    startSshd({ settings: ['MaxStartups 100'] }),
    startVsftpd({ settings: ['max_per_ip=0'] }),
    startPostgres({ settings: ['max_connections=300'] }),
  ]);
  const stop = async (): Promise<void> => {
    await crashPostgres(database);
    for (const server of [s3, sftp, ftp, database]) await server.stop();
    await execute('umount', ['--lazy', directory]);
    rmSync(directory, { recursive: true });
  };
  return { build, directory, servers: { s3, sftp, ftp }, postgres, stop };
}
