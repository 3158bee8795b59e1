// The second hop of WebHDFS, with stand-ins for two NameNodes and a DataNode.

import dns from 'node:dns';
import { expect, onTestFinished, test, vi } from 'vitest';
import { folderEnd, folderWith, forThisTest } from '../support/ends.ts';
import { copier } from '../support/engine.ts';
import { httpProxy } from '../support/http-proxy.ts';

const json = (value, status = 200) => ({ status, body: JSON.stringify(value) });
const refusal = (exception, status = 403) => json({ RemoteException: { exception, message: '' } }, status);

function parsed({ url }) {
  const { pathname, searchParams } = new URL(url, 'http://host');
  return {
    name: pathname.split('/').at(-1),
    ...Object.fromEntries(searchParams),
    op: searchParams.get('op').toUpperCase(),
  };
}

/** As in Hadoop, a standby redirects reads and writes, and it is the DataNode that learns of its state. */
async function cluster(files = {}) {
  const state = { files, active: 0, host: '127.0.0.1', kept: (body) => body, lengthOf: (content) => content.length };
  const dataNode = await forThisTest(
    httpProxy(0, (request) => {
      const { name, op, nameNode, offset } = parsed(request);
      if (state.isDataNodeBroken || Number(nameNode) !== state.active) return refusal('StandbyException');
      if (op === 'OPEN') return { body: files[name].slice(offset) };
      files[name] = state.kept(String(request.body));
      return { status: 201 };
    }),
  );
  const answer = (at) => (request) => {
    const { name, op, destination } = parsed(request);
    const location = `http://${dataNode.address.replace('127.0.0.1', state.host)}${request.url}&nameNode=${at}`;
    if (op === 'OPEN' || op === 'CREATE') return { status: 307, headers: { location } };
    if (at !== state.active) return refusal('StandbyException');
    if (op === 'GET_BLOCK_LOCATIONS') return refusal('IllegalArgumentException', 400);
    if (op === 'RENAME') files[destination.split('/').at(-1)] = files[name];
    if (op === 'RENAME' || op === 'DELETE') delete files[name];
    if (op !== 'GETFILESTATUS') return json({ boolean: true });
    if (name !== 'data' && !(name in files)) return refusal('FileNotFoundException', 404);
    const [type, length] = name === 'data' ? ['DIRECTORY', 0] : ['FILE', state.lengthOf(files[name])];
    return json({ FileStatus: { type, length, modificationTime: 1, permission: '644' } });
  };
  const nameNodes = await Promise.all([0, 1].map((at) => forThisTest(httpProxy(0, answer(at)))));
  const Domain = nameNodes.map(({ address }) => `webhdfs://${address}`).join();
  return Object.assign(state, { nameNodes, keys: { Type: 'hdfs', Domain, AccessKey: 'me', Prefix: '/data/' } });
}

const writingTo = (hdfs) => copier(folderWith({ file: 'content' }), hdfs, { auditMode: 'simple' });

test("a DataNode's standby error has a write made again through the other NameNode, which gets no content", async () => {
  const hdfs = await cluster();
  const { copy } = await writingTo(hdfs);
  hdfs.active = 1;
  expect(await copy('file')).toMatchObject({ status: 'done', tries: 2 });
  expect(hdfs.files).toEqual({ file: 'content' });
  const firstHops = hdfs.nameNodes[1].requests.filter(({ url }) => url.includes('op=CREATE'));
  expect(firstHops.map(({ headers }) => headers['transfer-encoding'] ?? headers['content-length'])).toEqual(['0']);
});

test('a 201 for a file that is shorter than what was sent is no success', async () => {
  const hdfs = await cluster({ file: 'old' });
  const { copy } = await writingTo(hdfs);
  hdfs.kept = (body) => body.slice(1);
  expect(await copy('file')).toMatchObject({ status: 'failed', reason: expect.stringContaining('6 bytes, not 7') });
  expect(hdfs.files).toEqual({ file: 'old' });
});

test('a file whose status says 0 bytes, and that has more, is not copied as empty', async () => {
  const hdfs = Object.assign(await cluster({ open: 'begun', empty: '' }), { lengthOf: () => 0 });
  const { copy } = await copier(hdfs, folderEnd());
  expect(await copy('open')).toMatchObject({
    status: 'failed',
    reason: expect.stringContaining('still being written'),
  });
  expect(await copy('empty')).toMatchObject({ status: 'done' });
});

test.each(['read', 'write'])('a DataNode whose name does not resolve interrupts a %s, and is named', async (way) => {
  const hdfs = await cluster({ file: 'old' });
  const { copy } = await (way === 'read' ? copier(hdfs, folderEnd()) : writingTo(hdfs));
  const { lookup } = dns;
  const spy = vi
    .spyOn(dns, 'lookup')
    .mockImplementation((host, options, done) =>
      host === '127.0.0.1'
        ? lookup(host, options, done)
        : setImmediate(done, Object.assign(new Error('not found'), { code: 'ENOTFOUND' })),
    );
  onTestFinished(() => spy.mockRestore());
  hdfs.host = 'dn1.invalid';
  await expect(copy('file')).rejects.toMatchObject({
    kind: 'unavailable',
    message: expect.stringMatching(/DataNode dn1\.invalid:\d+ is unknown.*HostMap/),
  });
});

test('a file with "host name" in its name fails alone when its DataNode refuses it', async () => {
  const hdfs = await cluster({ 'host%20name': 'content' });
  const { copy } = await copier(hdfs, folderEnd());
  hdfs.isDataNodeBroken = true;
  expect(await copy('host name')).toMatchObject({ status: 'failed', reason: expect.stringContaining('standby') });
});
