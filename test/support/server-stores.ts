// Test stores on MinIO, Azurite, WebHDFS and nginx. They reach a bucket through its vendor's own client, and not
// through ferry.

import fs from 'node:fs';
import { join } from 'node:path';
import * as sdk from '@aws-sdk/client-s3';
import { BlobServiceClient, StorageSharedKeyCredential } from '@azure/storage-blob';
import { bucketStore, folderStore, textOf } from './test-stores.ts';
import { filesIn, scratchDirectory, utf8, writeTree } from './trees.ts';

let storeCount = 0;
const newName = () => `end-${(storeCount += 1)}`;
const percentEncode = (path) =>
  path.replace(/[^\w./-]/g, (byte) => `%${byte.charCodeAt(0).toString(16).padStart(2, '0')}`);

/**
 * Returns a test store in a new bucket of any S3 server. It also has `call(name, input)`, which sends any other command of the
 * SDK.
 */
export async function s3Store({ keys }, isVersioned = false) {
  const credentials = { accessKeyId: keys.AccessKey, secretAccessKey: keys.SecretKey };
  const client = new sdk.S3({
    endpoint: keys.Domain,
    region: keys.Region ?? 'us-east-1',
    forcePathStyle: true,
    credentials,
    defaultsMode: 'legacy',
  });
  const Bucket = newName();
  const call = (name, input) => client[name]({ Bucket, ...input });
  await call('createBucket');
  if (isVersioned) await call('putBucketVersioning', { VersioningConfiguration: { Status: 'Enabled' } });
  const read = async () => {
    const objects = {};
    for await (const { Contents = [] } of sdk.paginateListObjectsV2({ client }, { Bucket, EncodingType: 'url' })) {
      for (const Key of Contents.map((each) => decodeURIComponent(each.Key.replaceAll('+', ' '))))
        objects[Key] = Buffer.from(await (await call('getObject', { Key })).Body.transformToByteArray());
    }
    return objects;
  };
  const write = (Key, Body, extra) => call('putObject', { Key, Body, ...extra });
  const uploads = async () => (await call('listMultipartUploads')).Uploads?.length ?? 0;
  return { ...bucketStore({ ...keys, Bucket }, { write, read, uploads }), call };
}

export async function azuriteStore({ keys }) {
  const service = new BlobServiceClient(
    `${keys.Domain}/${keys.AccessKey}`,
    new StorageSharedKeyCredential(keys.AccessKey, keys.SecretKey),
  );
  const { containerClient: container } = await service.createContainer(newName());
  const read = async () => {
    const blobs = {};
    for await (const { name, properties } of container.listBlobsFlat())
      blobs[name] =
        properties.contentLength === 0 ? Buffer.alloc(0) : await container.getBlobClient(name).downloadToBuffer();
    return blobs;
  };
  const write = (name, content, extra) => container.uploadBlockBlob(name, content, content.length, extra);
  return { ...bucketStore({ ...keys, Bucket: container.containerName }, { write, read }), container };
}

export async function webHdfsStore(cluster) {
  const root = `/${newName()}`;
  const rest = (method, path, query, body) => cluster.rest(method, `${root}/${percentEncode(path)}`, query, body);
  await rest('PUT', '', 'op=MKDIRS');
  const put = async (files) => {
    const folder = scratchDirectory();
    writeTree(folder, files);
    for (const path of Object.keys(files)) {
      if (path.endsWith('/')) await rest('PUT', path, 'op=MKDIRS');
      else await rest('PUT', path, 'op=CREATE&overwrite=true', fs.readFileSync(join(folder, textOf(path))));
    }
  };
  const readFiles = async (directory = '') => {
    const files = {};
    for (const { pathSuffix, type } of (await rest('GET', directory, 'op=LISTSTATUS')).FileStatuses.FileStatus) {
      const path = directory + utf8(pathSuffix);
      Object.assign(
        files,
        type === 'FILE' ? { [path]: await rest('GET', path, 'op=OPEN') } : await readFiles(`${path}/`),
      );
    }
    return files;
  };
  return { root, keys: { ...cluster.webKeys, Prefix: root }, put, readFiles };
}

/** Returns a test store in HDFS that ferry reaches over Hadoop's own protocols. */
export async function hdfsStore(cluster) {
  const store = await webHdfsStore(cluster);
  return { ...store, keys: { ...store.keys, Domain: cluster.hadoop.domain } };
}

/**
 * Returns a test store whose URL list names every file that `put` has written. `location` is a location in nginx's
 * configuration.
 */
export function urlListStore(nginx, location = 'files') {
  const { root, put, readFiles } = folderStore();
  const httpListFilePath = `${root}.list`;
  const putAndList = (files) => {
    put(files);
    fs.writeFileSync(
      httpListFilePath,
      filesIn(root)
        .map((path) => `${nginx.address}/${location}${root}/ ${percentEncode(path)}\n`)
        .join(''),
    );
  };
  return { root, keys: { Type: 'http', Prefix: '' }, jobKeys: { httpListFilePath }, put: putAndList, readFiles };
}
