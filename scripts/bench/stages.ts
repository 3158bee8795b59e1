// The store at the far end of a workload, with the data in it if it is the source.

import { rmSync } from 'node:fs';
import { basename } from 'node:path';
import { Hadoop, HDFS_USER } from '../lab/hadoop.ts';
import { Link } from '../lab/link.ts';
import { LOOPBACK } from '../lab/loopback.ts';
import { execute, installFromConda } from '../lab/programs.ts';
import { startMinio, startSshd } from '../lab/servers.ts';
import { startSlowMount } from './slow-mount.ts';
import type { Workload } from './workloads.ts';

/** No client may look for a cloud's metadata service. */
export const NO_CLOUD = { AWS_EC2_METADATA_DISABLED: 'true', AWS_CA_BUNDLE: '' };

/** A folder in a store, as each tool names it. */
export interface Place {
  readonly path: string;
  /** A job's, less `src` or `dest`. */
  readonly keys: Readonly<Record<string, string>>;
  readonly rclone: string;
}

export interface Stage {
  readonly source: Place;
  /** Where the source's bytes lie on this machine. */
  readonly stored: string;
  readonly cluster?: Hadoop;
  /** For the copy that a heat with this scratch folder makes. */
  destination(scratch: string): Place;
  /** Throws unless it is the same as the original. */
  check(copy: Place): Promise<unknown>;
  remove(copy: Place): Promise<unknown>;
  stop(): Promise<unknown>;
}

export function localPlace(path: string): Place {
  return { path, keys: { Type: 'local' }, rclone: path };
}

export async function startStage(
  { store, isUpload, roundTripMs, fileBytes }: Workload,
  original: string,
  parent: string,
): Promise<Stage> {
  const local: Stage = {
    source: localPlace(original),
    stored: original,
    destination: (scratch) => localPlace(`${scratch}/copy`),
    check: ({ path }) => execute('diff', ['--recursive', '--brief', '--no-dereference', original, path]),
    remove: async ({ path }) => rmSync(path, { recursive: true }),
    stop: async () => {},
  };
  if (store === 'local') return local;

  if (store === 'mount') {
    const mount = await startSlowMount(parent, roundTripMs ?? 0);
    return {
      ...local,
      destination: (scratch) => localPlace(`${mount.path}/${basename(scratch)}`),
      check: ({ path }) => local.check(localPlace(`${mount.behind}/${basename(path)}`)),
      stop: mount.stop,
    };
  }

  if (store === 'hdfs') {
    const cluster = await Hadoop.start({ parent, isTimed: true });
    await cluster.tool('fs.FsShell', '-put', '-d', '-t', '8', original, '/data');
    const keys = { Type: 'hdfs', Domain: cluster.domain, AccessKey: HDFS_USER };
    const rclone = `:hdfs,namenode='${LOOPBACK}:${cluster.nameNodes[0]?.rpc}',username=${HDFS_USER}:/data`;
    return {
      ...local,
      source: { path: '/data', keys, rclone },
      stored: cluster.directory,
      cluster,
      stop: () => cluster.stop(),
    };
  }

  if (store === 'sftp') {
    const server = await startSshd({ parent, isTimed: true, settings: ['MaxStartups 100'] });
    const link = roundTripMs === undefined ? undefined : await Link.to(server.port, roundTripMs);
    const { port, address } = link ?? server;
    const remote = `:sftp,host=${LOOPBACK},port=${port},user=root,key_file='${server.keys.PrivateKeyFile}',shell_type=none:`;
    const placeOf = (path: string): Place => ({
      path,
      keys: { ...server.keys, Domain: address },
      rclone: remote + path,
    });
    const stop = (): Promise<void> => server.stop().then(() => link?.close());
    return isUpload
      ? { ...local, destination: (scratch) => placeOf(`${scratch}/copy`), stop }
      : { ...local, source: placeOf(original), stop };
  }

  const server = await startMinio(parent);
  const { Domain, AccessKey, SecretKey } = server.keys;
  const remote = `:s3,provider=Minio,endpoint='${Domain}',access_key_id=${AccessKey},secret_access_key=${SecretKey}:bench`;
  const placeOf = (name: string): Place => ({
    path: `${name}/`,
    keys: { ...server.keys, Bucket: 'bench' },
    rclone: `${remote}/${name}`,
  });
  const rclone = async (...words: string[]): Promise<string> =>
    execute(await installFromConda('rclone'), ['--config=', ...words], NO_CLOUD);
  const stop = (): Promise<void> => server.stop();
  await rclone('mkdir', remote);
  if (!isUpload) {
    await rclone(
      'copy',
      '--transfers=32',
      '--no-check-dest',
      '--s3-no-head',
      '--s3-no-check-bucket',
      original,
      placeOf('data').rclone,
    );
    return { ...local, source: placeOf('data'), stored: server.directory, stop };
  }
  return {
    ...local,
    destination: (scratch) => placeOf(basename(scratch)),
    // The ETag of an object in parts is no MD5.
    check: (copy) => rclone('check', ...(fileBytes > 5_000_000 ? ['--download'] : []), original, copy.rclone),
    remove: (copy) => rclone('delete', copy.rclone),
    stop,
  };
}
