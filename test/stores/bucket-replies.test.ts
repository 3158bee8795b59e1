// Tests how one thread's listings and copies handle the replies of S3, OSS and compatible stores. The mock OSS server
// sends the replies.

import { randomBytes } from 'node:crypto';
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { FerryError } from '../../src/model/ferry-error.ts';
import { Backoff } from '../../src/stores/middleware/retry.ts';
import { TransientError } from '../../src/stores/net/errors.ts';
import { isPart, isRead } from '../support/buckets.ts';
import { openCopyContext, walkRoot } from '../support/engine.ts';
import { errorReply, MockOss } from '../support/mock-oss.ts';
import { entriesOf, openAsSource, signal } from '../support/open-store.ts';
import { stopAfterTest } from '../support/server-lifetime.ts';
import { digestsOf, folderStore, folderWith, ossStore } from '../support/test-stores.ts';
import { KIB, manyFiles, MIB, seededBytes, utf8 } from '../support/trees.ts';

const IN_PARTS = { multipartUploadThreshold: '200k', multipartUploadPartSize: '100k', uploadThreadNumPerLargeFile: 1 };
const renamed = (headers = {}, old, own) =>
  Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.replace(old, own), value]));

/**
 * Returns a test store on a new mock server. With `Type: 's3'`, the mock uses S3's header names and checks no
 * signature. A test may replace `answer` to change the replies.
 */
async function bucketWith(files = {}, keys = {}) {
  const oss = await stopAfterTest(new MockOss().start());
  const store = ossStore(oss);
  await store.put(files);
  const bucket = { ...store, keys: { ...store.keys, ...keys }, oss, answer: (_request, serve) => serve() };
  const asS3 = (request) => {
    const reply = oss.serve({ ...request, headers: renamed(request.headers, 'x-amz-', 'x-oss-') });
    return { ...reply, headers: renamed(reply.headers, 'x-oss-', 'x-amz-') };
  };
  oss.intercept = (request, serve) => bucket.answer(request, keys.Type === 's3' ? () => asS3(request) : serve);
  return bucket;
}

const S3 = { Type: 's3' };
const pathsOf = async (bucket) => (await entriesOf(await openAsSource(bucket))).map(({ path }) => path);
const expectSame = async (source, copy) => expect(await digestsOf(copy)).toEqual(await digestsOf(source));

/** Builds one page of a listing. A name that ends with `/` becomes a common prefix. */
function page(names, more = '') {
  const rows = names.map((name) =>
    name.endsWith('/')
      ? `<CommonPrefixes><Prefix>data/${name}</Prefix></CommonPrefixes>`
      : `<Contents><Key>data/${name}</Key><Size>1</Size></Contents>`,
  );
  return { body: `<ListBucketResult>${more}${rows.join('')}</ListBucketResult>` };
}
const TRUNCATED = '<IsTruncated>true</IsTruncated>';
const continuesAt = (token) => `${TRUNCATED}<NextContinuationToken>${token}</NextContinuationToken>`;

describe.each(['s3', 'oss'])('a listing of %s', (Type) => {
  test('whose first page is an error is not empty', async () => {
    const bucket = await bucketWith({}, { Type });
    bucket.answer = () => ({ status: 504, body: '<html>Gateway</html>' });
    await expect(pathsOf(bucket)).rejects.toThrow('cannot list data/: HTTP 504');
  });

  test("that is refused gives the first line of the store's message, with its XML entities decoded", async () => {
    const bucket = await bucketWith({}, { Type });
    const message = 'Can&#39;t list &quot;R&amp;D&quot;&#xA;for the login hush';
    bucket.answer = () => ({ status: 400, body: `<Error><Code>Odd</Code><Message>${message}</Message></Error>` });
    await expect(pathsOf(bucket)).rejects.toThrow(/HTTP 400 Odd: Can't list "R&D"$/);
  });

  test('may come in any order, and with empty pages', async () => {
    const pages = [['z', 'foo/'], [], ['😀', 'foo.conda'], ['～', 'a']];
    const bucket = await bucketWith({}, { Type });
    bucket.answer = ({ query }) => {
      const pageIndex = Number(query['continuation-token'] ?? 0);
      return page(pages[pageIndex], pageIndex < 3 ? continuesAt(pageIndex + 1) : '');
    };
    expect((await pathsOf(bucket)).sort()).toEqual(['a', 'foo', 'foo.conda', 'z', '～', '😀'].map(utf8));
  });

  test.each([
    ['repeats its token', () => continuesAt('same')],
    ['alternates between two tokens', (token) => continuesAt(token === 'one' ? 'two' : 'one')],
    ['gives no token and takes no marker', () => TRUNCATED],
  ])('that %s fails', async (_, more) => {
    const bucket = await bucketWith({}, { Type });
    bucket.answer = ({ query }) => page(['a/'], more(query['continuation-token']));
    await expect(pathsOf(bucket)).rejects.toThrow('the listing makes no progress');
  });
});

describe("S3's markers", () => {
  test.each([true, false])(
    'are decoded once, and follow the order of bytes (NextMarker given: %s)',
    async (isGiven) => {
      const names = ['a 1', 'a 2', 'a%203', 'a+4', '～', '😀/', '😀0'];
      const encoded = (name) => encodeURIComponent(name).replaceAll('%20', '+').replace('%2F', '/');
      const bucket = await bucketWith({}, S3);
      bucket.answer = ({ query: { marker = '' } }) => {
        const rest = names.filter((name) => utf8(`data/${name}`) > utf8(marker)).map(encoded);
        const next = isGiven ? `<NextMarker>data/${rest[1]}</NextMarker>` : '';
        return page(rest.slice(0, 2), `<EncodingType>url</EncodingType>${rest.length > 2 ? TRUNCATED + next : ''}`);
      };
      expect((await pathsOf(bucket)).sort()).toEqual(names.map((name) => utf8(name.replace('/', ''))));
    },
  );

  test('are not decoded where they are tokens', async () => {
    const bucket = await bucketWith({}, S3);
    bucket.answer = ({ query: { 'continuation-token': token } }) =>
      token ? page([token]) : page([], `<EncodingType>url</EncodingType>${continuesAt('a+b%20')}`);
    expect(await pathsOf(bucket)).toEqual(['a+b%20']);
  });
});

test('a flat directory of two million keys is cut into tasks as it is listed, on a heap that does not grow', async () => {
  setFlagsFromString('--expose-gc');
  const collectGarbage = runInNewContext('gc');
  const bucket = await bucketWith({}, S3);
  const heapBytes = [];
  bucket.answer = ({ query }) => {
    const pageIndex = Number(query['continuation-token'] ?? 0);
    if (pageIndex === 10 || pageIndex === 40) {
      collectGarbage();
      heapBytes.push(getHeapStatistics().used_heap_size);
    }
    const names = Array.from({ length: Number(query['max-keys'] ?? 1000) }, (_, key) =>
      `${pageIndex}-${key}`.padEnd(500, 'n'),
    );
    return page(names, pageIndex < 1999 ? continuesAt(pageIndex + 1) : '');
  };
  let files = 0;
  const commit = ({ tasks }) => {
    for (const { entryCount } of tasks.copy) files += entryCount;
    if (heapBytes.length === 2) throw new Error('enough');
  };
  await expect(walkRoot(await openAsSource(bucket), commit)).rejects.toThrow('enough');
  expect(files).toBeGreaterThan(35_000);
  expect(files).toBeLessThan(45_000);
  // Thirty pages lie between the two measurements, and their names alone would take 15 MB.
  expect(heapBytes[1] - heapBytes[0]).toBeLessThan(7 * MIB);
});

describe('reading', () => {
  test('asks for no compression, and takes a whole body where it asked for a range', async () => {
    const [bucket, folder] = [await bucketWith({ small: 100, large: 5 * MIB }, S3), folderStore()];
    bucket.answer = (request, serve) => {
      delete request.headers.range;
      const reply = serve();
      if (!isRead(request) || request.headers['accept-encoding'] === 'identity') return reply;
      return { headers: { ...reply.headers, 'content-encoding': 'gzip' }, body: gzipSync(reply.body) };
    };
    bucket.objects.get('data/large')[0].etag = `"${'0'.repeat(32)}-2"`;
    const { copy, itemFor } = await openCopyContext(bucket, folder, {
      multipartUploadThreshold: '1m',
      multipartUploadPartSize: '2m',
    });
    for (const item of [itemFor('small'), itemFor('large', 5 * MIB)])
      expect(await copy(item)).toMatchObject({ status: 'done', tries: 1 });
    await expectSame(bucket, folder);
  });

  test('an archived object fails at once unless it is restored', async () => {
    const restores = { frozen: undefined, restoring: 'ongoing-request="true"', restored: 'ongoing-request="false"' };
    const [bucket, folder] = [await bucketWith({ frozen: 1, restoring: 1, restored: 1 }, S3), folderStore()];
    bucket.answer = (request, serve) => {
      if (isRead(request) && request.key !== 'data/restored') return errorReply(403, 'InvalidObjectState');
      const reply = serve();
      const archive = { 'x-amz-storage-class': 'GLACIER', 'x-amz-restore': restores[request.key.slice(5)] };
      return { ...reply, headers: { ...reply.headers, ...archive } };
    };
    const { copy } = await openCopyContext(bucket, folder);
    const archived = { status: 'failed', reason: expect.stringContaining('it is archived') };
    expect(await Promise.all(Object.keys(restores).map(copy))).toMatchObject([archived, archived, { status: 'done' }]);
    expect([Object.keys(folder.readFiles()), bucket.oss.requests.filter(isRead).length]).toEqual([['restored'], 3]);
  });

  test.each(['create', 'write'])('bodies that a failure to %s leaves unread give their sockets back', async (step) => {
    const [bucket, folder] = [await bucketWith({ bad: 3 * MIB, good: 1 }, { MaxConnections: 4 }), folderStore()];
    const { copy, destination } = await openCopyContext(bucket, folder);
    const create = destination.create.bind(destination);
    const refuse = () => Promise.reject(new FerryError('denied', 'no'));
    destination.create = async (name, ...rest) => {
      if (name.path !== 'bad') return create(name, ...rest);
      return step === 'create' ? refuse() : Object.assign(await create(name, ...rest), { write: refuse });
    };
    for (let files = 0; files < 10; files += 1) expect(await copy('bad')).toMatchObject({ reason: 'no' });
    expect(await copy('good')).toMatchObject({ status: 'done' });
  });
});

describe('writing', () => {
  test('a login that may write but not list is refused, with the permission that it lacks', async () => {
    const bucket = await bucketWith();
    bucket.answer = ({ method }, serve) => (/GET|HEAD/.test(method) ? errorReply(403, 'AccessDenied') : serve());
    await expect(openCopyContext(folderWith({ file: 1 }), bucket)).rejects.toThrow('lack the permission to list');
  });

  test.each([{ isSkipExistFile: true }, { overwriteMode: 'never' }])(
    'with %j, an archived copy is kept and not read',
    async (keys) => {
      const [folder, bucket] = [folderWith({ file: 100 }), await bucketWith()];
      const { copy } = await openCopyContext(folder, bucket, {
        ...keys,
        storageClass: 'archive',
        auditMode: 'detailed',
      });
      expect(await copy('file')).toMatchObject({ status: 'done' });
      expect(bucket.objects.get('data/file')[0].headers['x-oss-storage-class']).toBe('Archive');
      bucket.oss.requests.length = 0;
      expect(await copy('file')).toMatchObject({ status: 'skipped' });
      expect(bucket.oss.requests.map(({ method }) => method)).toEqual(['HEAD']);
    },
  );

  test('an ETag that only looks like an MD5 is not compared, and the copy is read back', async () => {
    const bucket = await bucketWith({}, S3);
    const kmsHeaders = { etag: `"${randomBytes(16).toString('hex')}"`, 'x-amz-server-side-encryption': 'aws:kms' };
    bucket.answer = (_, serve) => {
      const reply = serve();
      return { ...reply, headers: { ...reply.headers, ...kmsHeaders } };
    };
    const { copy } = await openCopyContext(folderWith({ file: 100 }), bucket, { auditMode: 'detailed' });
    expect(await copy('file')).toMatchObject({ status: 'done', tries: 1, verification: 'read-back' });
    expect(
      bucket.oss.requests.find(({ method, key }) => method === 'PUT' && key === 'data/file').headers,
    ).toHaveProperty('content-md5');
  });

  test.each([
    ['is cut', (reply, bytes) => ({ ...reply, cutAt: bytes }), {}],
    ['ends cleanly', (reply, bytes) => ({ ...reply, body: reply.body.subarray(0, bytes) }), {}],
    ['is cut, in parts,', (reply, bytes) => ({ ...reply, cutAt: bytes }), { multipartUploadThreshold: '1m' }],
  ])('a source that %s at 5 of 8 MiB leaves the old object, and no upload', async (_, shorten, keys) => {
    const [source, bucket] = [await bucketWith({ file: 8 * MIB }), await bucketWith({ file: 'old' })];
    source.answer = (request, serve) =>
      isRead(request) ? shorten(serve(), Math.max(0, 5 * MIB - /\d+/.exec(request.headers.range))) : serve();
    const { copy, itemFor } = await openCopyContext(source, bucket, {
      ...IN_PARTS,
      multipartUploadThreshold: '8m',
      ...keys,
    });
    expect(await copy(itemFor('file', 8 * MIB))).toMatchObject({ status: 'failed' });
    expect([String((await bucket.readFiles()).file), bucket.uploads()]).toEqual(['old', 0]);
  });

  test('an older object of the same size and time is not mistaken for a completion whose reply is lost', async () => {
    const [folder, bucket] = [folderWith({ file: 300 * KIB }), await bucketWith()];
    const { copy, source } = await openCopyContext(folder, bucket, IN_PARTS);
    const seconds = ((await source.stat('file')).mtimeUs / 1e6).toFixed(6);
    await bucket.put({ file: seededBytes(300 * KIB, 'older') }, { 'x-oss-meta-mtime': seconds });
    bucket.answer = ({ method, query }, serve) => {
      if (method !== 'POST' || !('uploadId' in query)) return serve();
      bucket.oss.buckets.get(bucket.keys.Bucket).uploads.clear();
      bucket.answer = (_, next) => next();
      return { cutAt: 0 };
    };
    expect(await copy('file')).toMatchObject({ status: 'done', tries: 2 });
    await expectSame(folder, bucket);
  });

  test('a lost reply to the start of an upload leaves no upload, of the probe or of a file', async () => {
    const [folder, bucket, begun] = [folderWith({ file: 300 * KIB }), await bucketWith(), new Set()];
    bucket.answer = ({ method, key, query }, serve) => {
      const reply = serve();
      return method === 'POST' && 'uploads' in query && begun.size < begun.add(key).size ? { cutAt: 0 } : reply;
    };
    const { copy } = await openCopyContext(folder, bucket, IN_PARTS);
    expect(await copy('file')).toMatchObject({ status: 'done', tries: 1 });
    expect([begun.size, bucket.uploads()]).toEqual([2, 0]);
  });

  describe('an upload that is interrupted at its fourth part', () => {
    async function interruptedUpload(keys) {
      const [source, bucket] = [await bucketWith({ file: 600 * KIB }), await bucketWith()];
      const context = await openCopyContext(source, bucket, IN_PARTS);
      const item = context.itemFor('file');
      bucket.answer = ({ query }, serve) => (query.partNumber === '4' ? errorReply(403, 'ExpiredToken') : serve());
      await expect(context.copy(item)).rejects.toMatchObject({ kind: 'unavailable' });
      bucket.answer = (_, serve) => serve();
      bucket.oss.requests.length = 0;
      const successor = await openCopyContext(source, bucket, { ...IN_PARTS, ...keys });
      const partsSent = async () => {
        expect(await successor.copy(item)).toMatchObject({ status: 'done', tries: 1 });
        await expectSame(source, bucket);
        expect(bucket.uploads()).toBe(0);
        return bucket.oss.requests.filter(isPart).length;
      };
      return { source, successor, partsSent };
    }

    test('goes on from there', async () => expect(await (await interruptedUpload()).partsSent()).toBe(3));

    test('starts again if its source was replaced by one of the same size', async () => {
      const { source, partsSent } = await interruptedUpload();
      await source.put({ file: seededBytes(600 * KIB, 'new') });
      expect(await partsSent()).toBe(6);
    });

    test('starts again if its parts are to have another size', async () =>
      expect(await (await interruptedUpload({ multipartUploadPartSize: '150k' })).partsSent()).toBe(4));
  });
});

describe('many requests at once', () => {
  async function copyAll(count, prepare) {
    const files = manyFiles(count, 10);
    const [folder, bucket] = [folderWith(files), await bucketWith()];
    const { copy } = await openCopyContext(folder, bucket);
    const refused = [];
    const answer = prepare(bucket);
    bucket.answer = (request, serve) => {
      const reply = answer(serve);
      if (reply.status >= 400) refused.push(request.key);
      return reply;
    };
    const outcomes = await Promise.all(Object.keys(files).map(copy));
    expect(outcomes).toMatchObject(Array(count).fill({ status: 'done', tries: 1 }));
    await expectSame(folder, bucket);
    return refused;
  }

  test("are all signed again once one has learnt the server's time", async () => {
    const refused = await copyAll(16, ({ oss }) => {
      oss.skewMs = 20 * 60_000;
      return (serve) => serve();
    });
    expect(refused.length).toBeGreaterThan(0);
    expect(new Set(refused).size).toBe(refused.length);
  });

  test('fail nothing at a store that takes 20 a second', async () => {
    const servedMs = [];
    await copyAll(32, () => (serve) => {
      if (servedMs.at(-20) > performance.now() - 1000) return errorReply(503, 'SlowDown');
      servedMs.push(performance.now());
      return serve();
    });
  });

  test('wait together after one was told to slow down', async () => {
    const [backoff, events] = [new Backoff(), []];
    let isBusy = true;
    const first = backoff.run(async () => {
      if (isBusy) throw new TransientError('busy', 'SlowDown', { verb: 'write', path: 'a' });
    }, signal);
    await Promise.resolve();
    isBusy = false;
    const second = backoff.run(async () => void events.push('sent'), signal);
    events.push('held');
    await Promise.all([first, second]);
    expect(events).toEqual(['held', 'sent']);
  });
});
