// Tests unusual replies of web servers, gateways and proxies, with mock servers.

import fs from 'node:fs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { httpProxy } from '../support/http-proxy.ts';
import { contentOf, entriesOf, errorKindOf, openAsDestination, openAsSource, signal } from '../support/open-store.ts';
import { httpsServer } from '../support/https-server.ts';
import { stopAfterTest } from '../support/server-lifetime.ts';
import { scratchDirectory } from '../support/trees.ts';

const mockServer = (answer) => stopAfterTest(httpProxy(0, answer));

describe('a URL of a list', () => {
  const EARLIER = 'Sun, 06 Nov 1994 08:49:36 GMT';
  const NOW = 'Sun, 06 Nov 1994 08:49:37 GMT';
  const whole = { headers: { 'content-length': 3 }, body: 'abc' };

  async function listOf(address, keys) {
    const httpListFilePath = `${scratchDirectory()}/list`;
    fs.writeFileSync(httpListFilePath, `${address}/ file\n`);
    const source = await openAsSource({ keys: { Type: 'http', Prefix: '', ...keys }, jobKeys: { httpListFilePath } });
    return [source, (await entriesOf(source))[0]];
  }
  const listServedBy = async (answer) => listOf((await mockServer(answer)).address);

  test.each([
    [{}, 'abc'],
    [{ 'content-range': 'bytes */3' }, 'abc'],
    [{ 'content-range': 'bytes */0' }, ''],
  ])('whose range is refused with %j holds %j', async (headers, content) => {
    const [source, entry] = await listServedBy((sent) => (sent.headers.range ? { status: 416, headers } : whole));
    expect([entry.sizeBytes, await contentOf(source, entry)]).toEqual([content.length, content]);
  });

  test('that answers 416 to everything fails', async () => {
    expect(await errorKindOf(contentOf(...(await listServedBy(() => ({ status: 416 })))))).toBe('unsupported');
  });

  test.each([
    [{ etag: '"a"' }, true],
    [{ 'last-modified': EARLIER }, true],
    [{ etag: 'W/"a"', 'last-modified': EARLIER }, false],
    [{ 'last-modified': NOW }, false],
  ])('with %j may be joined from several replies: %s', async (validators, canCombine) => {
    const headers = { ...validators, date: NOW, 'content-range': 'bytes 0-2/3' };
    const [source, entry] = await listServedBy(() => ({ status: 206, headers, body: 'abc' }));
    const file = await source.open(entry, signal);
    const again = await source.open(entry, signal);
    expect([file.isSequential, file.version === again.version]).toEqual([!canCombine, canCombine]);
    const readFirst = () => file.range(0, 1, signal).read(Buffer.alloc(1));
    await readFirst();
    expect(await errorKindOf(readFirst())).toBe(canCombine ? 'no error' : 'changed');
    expect(await contentOf(source, entry)).toBe('abc');
    headers.etag = 'W/"b"';
    expect(await errorKindOf(again.requireUnchanged(signal))).toBe('changed');
  });

  test.each([
    [() => 'abc', 'no error'],
    [(turn) => `ab${turn}`, 'changed'],
  ])('whose every reply has another ETag is kept only if its content is the same: %s', async (bodyOf, kind) => {
    let turn = 0;
    const answer = () => ({ headers: { 'content-length': 3, etag: `"${(turn += 1)}"` }, body: bodyOf(turn) });
    expect(await errorKindOf(contentOf(...(await listServedBy(answer))))).toBe(kind);
  });

  test('whose ranges have other ETags is read in one reply at the next try', async () => {
    let turn = 0;
    const [source, entry] = await listServedBy(() => ({
      status: 206,
      headers: { 'content-range': 'bytes 0-2/3', etag: `"${(turn += 1)}"` },
      body: 'abc',
    }));
    const file = await source.open(entry, signal);
    expect(await errorKindOf(file.range(1, 1, signal).read(Buffer.alloc(1)))).toBe('changed');
    expect([file.isSequential, (await source.open(entry, signal)).isSequential]).toEqual([false, true]);
  });

  test('is followed to a Location whose bytes are not ASCII', async () => {
    const location = Buffer.from('/é').toString('latin1');
    const answer = ({ url }) =>
      url === '/%C3%A9' ? whole : { status: url === '/file' ? 302 : 404, headers: { location }, body: Buffer.alloc(0) };
    expect(await contentOf(...(await listServedBy(answer)))).toBe('abc');
  });

  test('of unknown length is counted for an audit', async () => {
    const [source, entry] = await listServedBy(() => ({ body: 'abc' }));
    expect((await source.stat(entry.path, signal, entry)).sizeBytes).toBe(3);
  });

  test('has its time in GMT, also where the date names no zone', async () => {
    vi.stubEnv('TZ', 'Asia/Shanghai');
    onTestFinished(() => vi.unstubAllEnvs());
    const [, entry] = await listServedBy(() => ({ headers: { 'last-modified': 'Sun Nov  6 08:49:37 1994' } }));
    expect(entry.mtimeUs).toBe(Date.parse(NOW) * 1000);
  });

  test('is not followed from https to http', async () => {
    const plain = await mockServer(() => whole);
    const { port, CaFile } = await httpsServer((_, response) =>
      response.writeHead(302, { location: `http://${plain.address}/` }).end(),
    );
    const list = await listOf(`https://127.0.0.1:${port}`, { CaFile });
    await expect(contentOf(...list)).rejects.toThrow('redirects from https to http');
    expect(plain.requests).toEqual([]);
  });
});

describe('WebHDFS', () => {
  const json = (value, status = 200) => ({ status, body: JSON.stringify(value) });
  const statusOf = (type) => json({ FileStatus: { type, length: 3, modificationTime: 1, permission: '644' } });
  const remoteException = (exception, message) => json({ RemoteException: { exception, message } }, 403);
  const redirect = (status, location) => ({ status, headers: { location }, body: 'abc' });
  const name = { path: 'file', tag: 'tag' };

  async function gateway(answer) {
    const { address, requests } = await mockServer(({ url }) => answer(/op=(\w+)/.exec(url)?.[1], url));
    return { requests, keys: { Type: 'hdfs', Domain: `webhdfs://${address}`, AccessKey: 'me', Prefix: '/data/' } };
  }

  test('a gateway that would rename a file into a directory is not asked to', async () => {
    const store = await gateway((op) => (op === 'RENAME' ? json({ boolean: true }) : statusOf('DIRECTORY')));
    expect(await errorKindOf((await openAsDestination(store, { needsSwap: true })).publish(name, signal))).toBe(
      'conflict',
    );
    expect(store.requests.filter(({ method }) => method !== 'GET')).toEqual([]);
  });

  test.each([{ status: 302 }, { status: 307 }, { status: 204 }, { status: 200 }, json({})])(
    'the reply %j does not mean that a file is absent',
    async (reply) => {
      const source = await openAsSource(await gateway(() => reply));
      expect(await errorKindOf(source.stat('file', signal))).toMatch(/^(io|unavailable)$/);
    },
  );

  test('a redirect is no rename', async () => {
    const store = await gateway((op) => (op === 'RENAME' ? { status: 302 } : statusOf('FILE')));
    await expect((await openAsDestination(store)).publish(name, signal)).rejects.toThrow('HTTP 302');
  });

  test.each([
    [redirect(307, '/?second'), { body: 'abc' }, 'no error'],
    [redirect(307, '/?second'), redirect(307, '/?third'), 'io'],
    [redirect(302, '/?login'), { body: 'abc' }, 'io'],
    [{ status: 307, body: 'abc' }, undefined, 'io'],
  ])('only a 200 after a 307 is content (%#)', async (first, second, kind) => {
    const store = await gateway((op) => (op === 'OPEN' ? first : op === undefined ? second : statusOf('FILE')));
    expect(await errorKindOf(contentOf(await openAsSource(store), name))).toBe(kind);
  });

  test.each([
    ['Quota/a', 'IOException', 'Cannot read /data/Quota/a', 'io'],
    ['QuotaExceeded/a', 'IOException', 'Cannot read /data/QuotaExceeded', 'io'],
    ['it is not a directory', 'AccessControlException', 'Denied: inode=/data/it is not a directory', 'denied'],
    ['a', 'DSQuotaExceededException', 'The DiskSpace quota of /data is exceeded', 'full'],
  ])('the path %j does not change the kind of an error', async (path, exception, message, kind) => {
    const source = await openAsSource(await gateway(() => remoteException(exception, message)));
    expect(await errorKindOf(source.stat(path, signal))).toBe(kind);
  });

  test('a server that is busy is asked more than three times', async () => {
    const statAfter = async (busy) => {
      const replies = [busy, busy, busy, statusOf('FILE')];
      return (
        await (
          await openAsSource(await gateway(() => replies.shift() ?? { body: '{"XAttrs":[]}' }))
        ).stat('file', signal)
      ).kind;
    };
    const kinds = await Promise.all(
      [{ status: 429 }, { status: 503 }, remoteException('RetriableException', 'wait')].map(statAfter),
    );
    expect(kinds).toEqual(['file', 'file', 'file']);
  });
});
