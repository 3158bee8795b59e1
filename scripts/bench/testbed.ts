// A testbed is the source and the destination of a workload, with any server or mount that they need. The source
// already holds the workload's data.

import { mkdtempSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { PRIVACY_SETTINGS } from '../lab/hadoop-config.ts';
import { Hadoop, HDFS_USER } from '../lab/hadoop.ts';
import { Link } from '../lab/link.ts';
import { LOOPBACK } from '../lab/loopback.ts';
import { execute, installFromConda } from '../lab/programs.ts';
import { startMinio, startSshd } from '../lab/servers.ts';
import { comparePacks, compareTrees } from './compare.ts';
import { startSlowMount } from './slow-mount.ts';
import type { Workload } from './workloads.ts';

/** These variables stop S3 clients from looking for a cloud's metadata service. */
export const NO_CLOUD_METADATA = { AWS_EC2_METADATA_DISABLED: 'true', AWS_CA_BUNDLE: '' };

/** A folder in a store, in the form that each tool needs. */
export interface StoreFolder {
  readonly path: string;
  /** The keys of a job file that name the store, without the prefix `src` or `dest`. */
  readonly keys: Readonly<Record<string, string>>;
  readonly rclone: string;
  readonly rcloneEnvironment?: NodeJS.ProcessEnv;
}

export interface Testbed {
  readonly source: StoreFolder;
  /** The folder in which the source's server keeps its own copy of the data. It is read to fill the page cache. */
  readonly serverDataPath?: string;
  readonly cluster?: Hadoop;
  /** Returns the destination for the copy that uses this scratch folder. */
  destination(scratch: string): StoreFolder;
  /** Rejects unless the copy is the same as the original data. */
  check(copy: StoreFolder, isPacked: boolean): Promise<unknown>;
  remove(copy: StoreFolder): Promise<unknown>;
  stop(): Promise<unknown>;
}

export function localFolder(path: string): StoreFolder {
  return { path, keys: { Type: 'local' }, rclone: path };
}

export async function hdfsFolder({ keys, kdc, keytab, nameNodes }: Hadoop, path: string): Promise<StoreFolder> {
  const remote = `:hdfs,namenode='${LOOPBACK}:${nameNodes[0]?.rpc}'`;
  if (kdc === undefined) return { path, keys, rclone: `${remote},username=${HDFS_USER}:${path}` };
  return {
    path,
    keys,
    rclone: `${remote},service_principal_name=${HDFS_USER}/localhost,data_transfer_protection=privacy:${path}`,
    rcloneEnvironment: { KRB5_CONFIG: kdc.config, KRB5CCNAME: await kdc.kinit(HDFS_USER, keytab!) },
  };
}

export async function startTestbed(
  { store, isUpload, isBetweenBuckets, roundTripMs, fileBytes, hasPrivacy }: Workload,
  original: string,
  parent: string,
): Promise<Testbed> {
  const local: Testbed = {
    source: localFolder(original),
    destination: (scratch) => localFolder(`${scratch}/copy`),
    check: ({ path }, isPacked) => (isPacked ? comparePacks : compareTrees)(original, path),
    remove: async ({ path }) => rmSync(path, { recursive: true }),
    stop: async () => {},
  };
  if (store === 'local') return local;

  if (store === 'mount') {
    const mount = await startSlowMount(parent, roundTripMs ?? 0);
    return {
      ...local,
      destination: (scratch) => localFolder(`${mount.path}/${basename(scratch)}`),
      check: ({ path }, isPacked) => local.check(localFolder(`${mount.backingPath}/${basename(path)}`), isPacked),
      stop: mount.stop,
    };
  }

  if (store === 'hdfs') {
    const security = hasPrivacy ? { kerberos: {}, settings: PRIVACY_SETTINGS } : {};
    const cluster = await Hadoop.start({ parent, isTimed: true, ...security });
    await cluster.tool('fs.FsShell', '-put', '-d', '-t', '8', original, '/data');
    return {
      ...local,
      source: await hdfsFolder(cluster, '/data'),
      serverDataPath: cluster.directory,
      cluster,
      stop: () => cluster.stop(),
    };
  }

  if (store === 'sftp') {
    const server = await startSshd({ parent, isTimed: true, settings: ['MaxStartups 100'] });
    const link = roundTripMs === undefined ? undefined : await Link.to(server.port, roundTripMs);
    const { port, address } = link ?? server;
    const remote = `:sftp,host=${LOOPBACK},port=${port},user=root,key_file='${server.keys.PrivateKeyFile}',shell_type=none:`;
    const folderAt = (path: string): StoreFolder => ({
      path,
      keys: { ...server.keys, Domain: address },
      rclone: remote + path,
    });
    const stop = (): Promise<void> => server.stop().then(() => link?.close());
    return isUpload
      ? { ...local, destination: (scratch) => folderAt(`${scratch}/copy`), stop }
      : { ...local, source: folderAt(original), stop };
  }

  const server = await startMinio(parent);
  const { Domain, AccessKey, SecretKey } = server.keys;
  const remote = `:s3,provider=Minio,endpoint='${Domain}',access_key_id=${AccessKey},secret_access_key=${SecretKey}:`;
  const folderAt = (bucket: string, name: string): StoreFolder => ({
    path: `${name}/`,
    keys: { ...server.keys, Bucket: bucket },
    rclone: `${remote}${bucket}/${name}`,
  });
  const rclone = async (...args: string[]): Promise<string> =>
    execute(await installFromConda('rclone'), ['--config=', ...args], NO_CLOUD_METADATA);
  const stop = (): Promise<void> => server.stop();
  const source = folderAt('bench', 'data');
  for (const bucket of ['bench', 'copies']) await rclone('mkdir', remote + bucket);
  if (!isUpload)
    await rclone(
      'copy',
      '--transfers=32',
      '--no-check-dest',
      '--s3-no-head',
      '--s3-no-check-bucket',
      original,
      source.rclone,
    );
  const sourceSide = isUpload ? local : { ...local, source, serverDataPath: server.directory };
  if (!isUpload && !isBetweenBuckets) return { ...sourceSide, stop };
  const checkPacks = async (copy: StoreFolder): Promise<void> => {
    const download = mkdtempSync(join(parent, 'packs-'));
    await rclone('copy', copy.rclone, download);
    await comparePacks(original, download);
  };
  // Large objects are downloaded for the check, because the ETag of a multipart upload is not an MD5.
  const checkFlags = fileBytes > 5_000_000 ? ['--download'] : [];
  return {
    ...sourceSide,
    destination: (scratch) => folderAt('copies', basename(scratch)),
    check: (copy, isPacked) => (isPacked ? checkPacks(copy) : rclone('check', ...checkFlags, original, copy.rclone)),
    remove: (copy) => rclone('delete', copy.rclone),
    stop,
  };
}
