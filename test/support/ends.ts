// One end of a job on any store: its keys, and a way to write and read it that owes nothing to ferry.
//
// An end has `keys` (less `src` or `dest`), `put(files)` with files as `plant` takes them, and `held()`, which resolves
// with each file's bytes.

import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { dirname } from 'node:path';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { GUEST_ID } from '../../scripts/lab/servers.ts';
import { openDestination, openSource } from '../../src/stores/open.ts';
import { probeStores } from '../../src/stores/probe.ts';
import { destinationConformance } from '../stores/destination-conformance.ts';
import { sourceConformance } from '../stores/source-conformance.ts';
import { NO_POOLS, settingsOf } from './settings.ts';
import { bytesAt, filesIn, noise, plant, scratch, utf8 } from './trees.ts';

export const textOf = (bytes) => Buffer.from(bytes, 'latin1').toString();
const sided = (side, keys) => Object.fromEntries(Object.entries(keys).map(([name, value]) => [side + name, value]));
export const from = (end, more) => sided('src', { ...end.keys, ...more });
export const to = (end, more) => sided('dest', { ...end.keys, ...more });

/** For the tests of a file. `.server` is there once they begin. */
export function running(start) {
  const holder = {};
  beforeAll(async () => void (holder.server = await start()));
  afterAll(() => holder.server?.stop());
  return holder;
}

/** For one test. */
export async function forThisTest(starting) {
  const server = await starting;
  onTestFinished(() => (server.stop ?? server.close).call(server));
  return server;
}

/** A folder of this machine, which a file server shows under the same path. */
export function folderEnd(keys = { Type: 'local' }) {
  const root = `${scratch()}/folder`;
  fs.chmodSync(dirname(root), 0o755);
  let writes = 0;
  const put = (files) => {
    plant(root, files);
    writes += 1;
    // Servers give whole seconds, and a test does not wait for the next.
    if (writes > 2)
      for (const path of Object.keys(files)) fs.utimesSync(bytesAt(root, path), 1e9 + writes, 1e9 + writes);
    if (keys.AccessKey === 'guest') execFileSync('chown', ['-R', `${GUEST_ID}:${GUEST_ID}`, root]);
  };
  put({});
  const held = () => Object.fromEntries(filesIn(root).map((path) => [path, fs.readFileSync(bytesAt(root, path))]));
  return { root, keys: { ...keys, Prefix: root }, put, held };
}

export function folderWith(files, keys) {
  const end = folderEnd(keys);
  end.put(files);
  return end;
}

/** `write(key, content, extra)` puts an object, and `read()` resolves with all of them by key. */
export function bucketEnd(keys, { write, read, uploads }) {
  const put = async (files, extra) => {
    const entries = Object.entries(files);
    while (entries.length > 0) {
      const contentOf = (path, content) => (typeof content === 'number' ? noise(content, path) : Buffer.from(content));
      await Promise.all(
        entries.splice(0, 16).map(([path, content]) => write(`data/${textOf(path)}`, contentOf(path, content), extra)),
      );
    }
  };
  const held = async () =>
    Object.fromEntries(
      Object.entries(await read()).flatMap(([key, content]) =>
        key.endsWith('/') && content.length === 0 ? [] : [[utf8(key.slice(5)), content]],
      ),
    );
  return { keys: { ...keys, Prefix: 'data/' }, put, held, uploads };
}

export function ossEnd(oss, isVersioned) {
  const Bucket = oss.makeBucket(isVersioned);
  const { uploads, objects } = oss.buckets.get(Bucket);
  const ways = {
    write: (...given) => oss.put(Bucket, ...given),
    read: () => oss.contents(Bucket),
    uploads: () => uploads.size,
  };
  return { ...bucketEnd({ ...oss.keys, Bucket }, ways), objects };
}

/** Each file's SHA-1, so that a failure shows which differ. */
export async function digestsOf(end) {
  return Object.fromEntries(
    Object.entries(await end.held()).map(([path, content]) => [path, createHash('sha1').update(content).digest('hex')]),
  );
}

export function conformsAsSource(title, makeEnd, options) {
  sourceConformance(title, {
    ...options,
    async make(files) {
      const end = await makeEnd();
      await end.put(files);
      const reopen = async () => {
        const source = await openSource(settingsOf({ ...from(end), ...end.jobKeys }), {});
        onTestFinished(() => source.close());
        return source;
      };
      return { source: await reopen(), reopen, overwrite: (path, content) => end.put({ [path]: content }) };
    },
  });
}

export function conformsBothWays(title, makeEnd, options) {
  conformsAsSource(title, makeEnd, options);
  destinationConformance(title, {
    ...options,
    async make(files) {
      const end = await makeEnd();
      await end.put(files);
      const settings = settingsOf({ ...to(end), srcPrefix: scratch() });
      const { profiles } = await probeStores(
        { settings, pools: NO_POOLS, probeTag: 'probe' },
        new AbortController().signal,
      );
      const destination = await openDestination({ settings, profiles });
      onTestFinished(() => destination.close());
      const held = async () =>
        Object.fromEntries(
          Object.entries(await end.held()).map(([path, content]) => [path, content.toString('latin1')]),
        );
      return { destination, held, uploads: end.uploads };
    },
  });
}

export const BUCKET = { shape: 'keys', lacks: ['identity', 'directories', 'directory times'] };
