// Direct access to the source and the destination of a trial, without ferry. Paths are Latin-1 strings, with one
// character for each byte.

import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { S3 } from '@aws-sdk/client-s3';
import { LOOPBACK } from '../lab/loopback.ts';
import type { Server } from '../lab/server.ts';
import { DATA_FOLDER } from './checker.ts';
import type { FaultProxy } from './fault-proxy.ts';

export const STORE_TYPES = ['local', 's3', 'sftp', 'ftp'] as const;
export type StoreType = (typeof STORE_TYPES)[number];
export type Servers = Readonly<Record<Exclude<StoreType, 'local'>, Server>>;

/** New files get an old modification time, so that a change shows even where times are in whole seconds. */
const INITIAL_MTIME_SECONDS = 1_500_000_000;

export interface TrialStore {
  /** The keys of a job file that name this store, without the prefix `src` or `dest`. */
  readonly keys: Readonly<Record<string, string>>;
  /** Creates a file, or a directory if the path ends with `/`. */
  put(path: string, content: Buffer): Promise<void>;
  /**
   * Changes a file, in place if the store allows that. The new content must have the same length as the old content, or
   * be a prefix of it.
   */
  change(path: string, content: Buffer): Promise<void>;
  remove(path: string): Promise<void>;
  /** Returns the content of every entry by its path. A directory's path ends with `/`. */
  read(): Promise<Map<string, Buffer>>;
  unfinishedUploads(): Promise<string[]>;
}

/** Creates the store in `folder`, or for S3 as a bucket called `name`. ferry reaches a server through `proxy`. */
export async function createTrialStore(
  type: StoreType,
  { folder, name }: { folder: string; name: string },
  servers: Servers,
  proxy: FaultProxy,
): Promise<TrialStore> {
  if (type === 'local') return folderStore(folder, { Type: 'local' });
  const { keys, address, port } = servers[type];
  const proxied = { ...keys, Domain: keys.Domain!.replace(address, `${LOOPBACK}:${await proxy.forwardTo(port)}`) };
  return type === 's3' ? bucketStore(servers.s3, name, proxied) : folderStore(folder, proxied);
}

function folderStore(folder: string, keys: TrialStore['keys']): TrialStore {
  const root = join(folder, DATA_FOLDER);
  const fullPath = (path: string): Buffer => Buffer.from(root + path, 'latin1');
  const walk = (directory: string): [string, Buffer][] =>
    fs.readdirSync(fullPath(directory), 'latin1').flatMap((name): [string, Buffer][] => {
      const path = directory + name;
      if (!fs.lstatSync(fullPath(path)).isDirectory()) return [[path, fs.readFileSync(fullPath(path))]];
      return [[`${path}/`, Buffer.alloc(0)], ...walk(`${path}/`)];
    });
  fs.mkdirSync(root, { recursive: true });
  return {
    keys: { ...keys, Prefix: root },
    async put(path, content) {
      fs.mkdirSync(fullPath(path.endsWith('/') ? path : dirname(path)), { recursive: true });
      if (path.endsWith('/')) return;
      fs.writeFileSync(fullPath(path), content);
      fs.utimesSync(fullPath(path), INITIAL_MTIME_SECONDS, INITIAL_MTIME_SECONDS);
    },
    async change(path, content) {
      if (content.length < fs.statSync(fullPath(path)).size) fs.truncateSync(fullPath(path), content.length);
      else fs.writeFileSync(fullPath(path), content, { flag: 'r+' });
    },
    remove: async (path) => fs.rmSync(fullPath(path)),
    read: async () => new Map(walk('')),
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
  const uploadKeys = async (Prefix?: string): Promise<string[]> =>
    ((await s3.listMultipartUploads({ Bucket, Prefix })).Uploads ?? []).map(({ Key = '' }) => Key);
  const put = async (path: string, Body: Buffer): Promise<void> =>
    void (await s3.putObject({ ...objectAt(path), Body }));
  await s3.createBucket({ Bucket });
  return {
    keys: { ...keys, Bucket, Prefix: DATA_FOLDER },
    put,
    change: put,
    remove: async (path) => void (await s3.deleteObject(objectAt(path))),
    async read() {
      const { Contents = [], IsTruncated } = await s3.listObjectsV2({ Bucket, EncodingType: 'url' });
      if (IsTruncated) throw new Error('the bucket holds more than a page');
      const contents = new Map<string, Buffer>();
      for (const { Key = '' } of Contents) {
        const path = unescape(Key.replaceAll('+', ' ')).slice(DATA_FOLDER.length);
        const { Body } = await s3.getObject(objectAt(path));
        if (path !== '') contents.set(path, Buffer.from(await Body!.transformToByteArray()));
      }
      return contents;
    },
    // MinIO lists the uploads of all buckets unless it is asked for one key, so each key is listed again.
    unfinishedUploads: async () => (await Promise.all([...new Set(await uploadKeys())].map(uploadKeys))).flat(),
  };
}
