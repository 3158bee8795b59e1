// A test store is the source or the destination of a job, which a test can write and read without using ferry's code.
//
// Each test store has `keys`, `put(files)` and `readFiles()`. The keys are those of a job file, without `src` or `dest`
// in front. `put` takes files in the same form as `writeTree`. `readFiles` gives each file's bytes by path.

import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { dirname } from 'node:path';
import { onTestFinished } from 'vitest';
import { GUEST_ID } from '../../scripts/lab/servers.ts';
import { openDestination, openSource } from '../../src/stores/open.ts';
import { probeStores } from '../../src/stores/probe.ts';
import { destinationConformance } from '../stores/destination-conformance.ts';
import { sourceConformance } from '../stores/source-conformance.ts';
import { NO_POOLS, settingsOf } from './settings.ts';
import { filesIn, pathBuffer, scratchDirectory, seededBytes, utf8, writeTree } from './trees.ts';

export const textOf = (bytes) => Buffer.from(bytes, 'latin1').toString();
const withSidePrefix = (side, keys) =>
  Object.fromEntries(Object.entries(keys).map(([name, value]) => [side + name, value]));
export const sourceKeys = (store, more) => withSidePrefix('src', { ...store.keys, ...more });
export const destinationKeys = (store, more) => withSidePrefix('dest', { ...store.keys, ...more });

/**
 * Returns a test store in a new local folder. With the `keys` of a file server, ferry reaches the same path through
 * that server.
 */
export function folderStore(keys = { Type: 'local' }) {
  const root = `${scratchDirectory()}/folder`;
  fs.chmodSync(dirname(root), 0o755);
  let writes = 0;
  const put = (files) => {
    writeTree(root, files);
    writes += 1;
    // File servers report times in whole seconds. Give rewritten files a new time, so that a test need not wait for the
    // next second.
    if (writes > 2)
      for (const path of Object.keys(files)) fs.utimesSync(pathBuffer(root, path), 1e9 + writes, 1e9 + writes);
    if (keys.AccessKey === 'guest') execFileSync('chown', ['-R', `${GUEST_ID}:${GUEST_ID}`, root]);
  };
  put({});
  const readFiles = () =>
    Object.fromEntries(filesIn(root).map((path) => [path, fs.readFileSync(pathBuffer(root, path))]));
  return { root, keys: { ...keys, Prefix: root }, put, readFiles };
}

export function folderWith(files, keys) {
  const store = folderStore(keys);
  store.put(files);
  return store;
}

/**
 * Builds a test store from a bucket's operations. `write(key, content, extra)` puts an object, and `read()` resolves
 * with all objects by key.
 */
export function bucketStore(keys, { write, read, uploads }) {
  const put = async (files, extra) => {
    const entries = Object.entries(files);
    while (entries.length > 0) {
      const contentOf = (path, content) =>
        typeof content === 'number' ? seededBytes(content, path) : Buffer.from(content);
      await Promise.all(
        entries.splice(0, 16).map(([path, content]) => write(`data/${textOf(path)}`, contentOf(path, content), extra)),
      );
    }
  };
  const readFiles = async () =>
    Object.fromEntries(
      Object.entries(await read()).flatMap(([key, content]) =>
        key.endsWith('/') && content.length === 0 ? [] : [[utf8(key.slice(5)), content]],
      ),
    );
  return { keys: { ...keys, Prefix: 'data/' }, put, readFiles, uploads };
}

export function ossStore(oss, isVersioned) {
  const Bucket = oss.makeBucket(isVersioned);
  const { uploads, objects } = oss.buckets.get(Bucket);
  const operations = {
    write: (...args) => oss.put(Bucket, ...args),
    read: () => oss.contents(Bucket),
    uploads: () => uploads.size,
  };
  return { ...bucketStore({ ...oss.keys, Bucket }, operations), objects };
}

/** Resolves with each file's SHA-1 by path, so that a failed comparison shows which files differ. */
export async function digestsOf(store) {
  return Object.fromEntries(
    Object.entries(await store.readFiles()).map(([path, content]) => [
      path,
      createHash('sha1').update(content).digest('hex'),
    ]),
  );
}

export function conformsAsSource(title, makeStore, options) {
  sourceConformance(title, {
    ...options,
    async make(files) {
      const store = await makeStore();
      await store.put(files);
      const reopen = async () => {
        const source = await openSource(settingsOf({ ...sourceKeys(store), ...store.jobKeys }), {});
        onTestFinished(() => source.close());
        return source;
      };
      return { source: await reopen(), reopen, overwrite: (path, content) => store.put({ [path]: content }) };
    },
  });
}

export function conformsBothWays(title, makeStore, options) {
  conformsAsSource(title, makeStore, options);
  destinationConformance(title, {
    ...options,
    async make(files) {
      const store = await makeStore();
      await store.put(files);
      const settings = settingsOf({ ...destinationKeys(store), srcPrefix: scratchDirectory() });
      const { profiles } = await probeStores(
        { settings, pools: NO_POOLS, probeTag: 'probe' },
        new AbortController().signal,
      );
      const destination = await openDestination({ settings, profiles });
      onTestFinished(() => destination.close());
      const readFiles = async () =>
        Object.fromEntries(
          Object.entries(await store.readFiles()).map(([path, content]) => [path, content.toString('latin1')]),
        );
      return { destination, readFiles, uploads: store.uploads };
    },
  });
}

export const BUCKET = { shape: 'keys', lacks: ['identity', 'directories', 'directory times'] };
