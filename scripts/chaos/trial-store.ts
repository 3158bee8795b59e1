// Direct access to the source and the destination of a trial, without ferry. Paths are Latin-1 strings, with one
// character for each byte. A directory's path ends with `/`.

import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { NoSuchKey, S3 } from '@aws-sdk/client-s3';
import { LOOPBACK } from '../lab/loopback.ts';
import type { Server } from '../lab/server.ts';
import type { FaultProxy } from './fault-proxy.ts';
import { DATA_FOLDER } from './file-tree.ts';
import { readFolder, unlessGone } from './read-folder.ts';
import type { Volume } from './volume.ts';

export const STORE_TYPES = ['local', 's3', 'sftp', 'ftp'] as const;
export type StoreType = (typeof STORE_TYPES)[number];
export type Servers = Readonly<Record<Exclude<StoreType, 'local'>, Server>>;

/** Each new file gets an old time of its own, so that a change or a swap shows even where times are in whole seconds. */
const FIRST_MTIME_SECONDS = 1_500_000_000;

export interface TrialStore {
  /** The keys of a job file that name this store, without the prefix `src` or `dest`. */
  readonly keys: Readonly<Record<string, string>>;
  put(path: string, content: Buffer): Promise<void>;
  /**
   * Changes a file, in place if the store allows that. The new content must have the same length as the old content, or
   * be a prefix of it.
   */
  change(path: string, content: Buffer): Promise<void>;
  /** These two take a file, or a directory with all that is in it. */
  rename(from: string, to: string): Promise<void>;
  remove(path: string): Promise<void>;
  /** Returns the content of every entry by its path. It leaves out an entry that is removed while it reads. */
  read(): Promise<Map<string, Buffer>>;
  unfinishedUploads(): Promise<string[]>;
}

/** Creates the store on `volume`, or for S3 as a bucket called `name`. ferry reaches a server through `proxy`. */
export async function createTrialStore(
  type: StoreType,
  { volume, name }: { volume: Volume; name: string },
  servers: Servers,
  proxy: FaultProxy,
): Promise<TrialStore> {
  if (type === 'local') return folderStore(volume, { Type: 'local' });
  const { keys, address, port } = servers[type];
  const proxied = { ...keys, Domain: keys.Domain!.replace(address, `${LOOPBACK}:${await proxy.forwardTo(port)}`) };
  return type === 's3' ? bucketStore(servers.s3, name, proxied) : folderStore(volume, proxied);
}

function folderStore(volume: Volume, keys: TrialStore['keys']): TrialStore {
  const fullPath = (path: string): Buffer => Buffer.from(volume.directPath + path, 'latin1');
  let mtimeSeconds = FIRST_MTIME_SECONDS;
  return {
    keys: { ...keys, Prefix: join(volume.mountPoint, DATA_FOLDER) },
    async put(path, content) {
      fs.mkdirSync(fullPath(path.endsWith('/') ? path : dirname(path)), { recursive: true });
      if (path.endsWith('/')) return;
      fs.writeFileSync(fullPath(path), content);
      mtimeSeconds += 10;
      fs.utimesSync(fullPath(path), mtimeSeconds, mtimeSeconds);
    },
    async change(path, content) {
      unlessGone(() => {
        if (content.length < fs.statSync(fullPath(path)).size) fs.truncateSync(fullPath(path), content.length);
        else fs.writeFileSync(fullPath(path), content, { flag: 'r+' });
      });
    },
    rename: async (from, to) => fs.renameSync(fullPath(from), fullPath(to)),
    remove: async (path) => fs.rmSync(fullPath(path), { recursive: path.endsWith('/'), force: true }),
    read: async () => readFolder(volume.directPath),
    unfinishedUploads: async () => [],
  };
}

async function bucketStore(server: Server, Bucket: string, keys: TrialStore['keys']): Promise<TrialStore> {
  const { Domain: endpoint, AccessKey: accessKeyId = '', SecretKey: secretAccessKey = '' } = server.keys;
  const credentials = { accessKeyId, secretAccessKey };
  const s3 = new S3({ endpoint, credentials, region: 'us-east-1', forcePathStyle: true, defaultsMode: 'legacy' });
  const objectAt = (path: string): { Bucket: string; Key: string } => ({
    Bucket,
    Key: DATA_FOLDER + Buffer.from(path, 'latin1').toString(),
  });
  const list = async (): Promise<string[]> => {
    const { Contents = [], IsTruncated } = await s3.listObjectsV2({ Bucket, EncodingType: 'url' });
    if (IsTruncated) throw new Error('the bucket holds more than a page');
    return Contents.map(({ Key = '' }) => unescape(Key.replaceAll('+', ' ')).slice(DATA_FOLDER.length)).filter(Boolean);
  };
  const pathsAt = async (path: string): Promise<string[]> =>
    path.endsWith('/') ? (await list()).filter((each) => each.startsWith(path)) : [path];
  const get = async (path: string): Promise<Buffer> =>
    Buffer.from(await (await s3.getObject(objectAt(path))).Body!.transformToByteArray());
  const put = async (path: string, Body: Buffer): Promise<void> =>
    void (await s3.putObject({ ...objectAt(path), Body }));
  const uploadKeys = async (Prefix?: string): Promise<string[]> =>
    ((await s3.listMultipartUploads({ Bucket, Prefix })).Uploads ?? []).map(({ Key = '' }) => Key);
  await s3.createBucket({ Bucket });
  return {
    keys: { ...keys, Bucket, Prefix: DATA_FOLDER },
    put,
    change: put,
    async rename(from, to) {
      for (const path of await pathsAt(from)) {
        await put(to + path.slice(from.length), await get(path));
        await s3.deleteObject(objectAt(path));
      }
    },
    async remove(path) {
      for (const each of await pathsAt(path)) await s3.deleteObject(objectAt(each));
    },
    async read() {
      const contents = new Map<string, Buffer>();
      for (const path of await list()) {
        try {
          contents.set(path, await get(path));
        } catch (error) {
          if (!(error instanceof NoSuchKey)) throw error;
        }
      }
      return contents;
    },
    // MinIO lists the uploads of all buckets unless it is asked for one key, so each key is listed again.
    unfinishedUploads: async () => (await Promise.all([...new Set(await uploadKeys())].map(uploadKeys))).flat(),
  };
}
