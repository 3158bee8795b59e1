// Tests SFTP file handles and the requests in flight on them, with a mock server that keeps its files in memory.

import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { posix } from 'node:path';
import ssh2 from 'ssh2';
import { expect, onTestFinished, test } from 'vitest';
import { openCopyContext } from '../support/engine.ts';
import { entriesOf, openAsDestination, openAsSource, signal } from '../support/open-store.ts';
import { until } from '../support/site.ts';
import { folderStore } from '../support/test-stores.ts';
import { KIB, MIB, seededBytes } from '../support/trees.ts';

const [OK, EOF, NO_SUCH_FILE, FAILURE] = [0, 1, 2, 4];

/** Starts a mock SFTP server. `onData(answer, sftp)` decides when a READ or a WRITE is answered. */
async function serverWith(files, { maxHandles = Infinity, readBytes = Infinity, onData = (answer) => answer() } = {}) {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const hostKey = privateKey.export({ type: 'sec1', format: 'pem' });
  const seen = { channels: 0, handles: 0, refusals: 0 };
  const attributesOf = (name) => ({
    mode: name in files ? 0o100644 : 0o40755,
    size: files[name]?.length ?? 0,
    atime: 1,
    mtime: 1,
  });
  const serve = (sftp) => {
    seen.channels += 1;
    const unlisted = Object.keys(files);
    let handles = 0;
    const open = (id, path) => {
      if (handles === maxHandles) {
        seen.refusals += 1;
        return sftp.status(id, FAILURE);
      }
      handles += 1;
      seen.handles += 1;
      sftp.handle(id, Buffer.from(posix.basename(path)));
    };
    const stat = (id, path) =>
      path.includes('.ferry-') ? sftp.status(id, NO_SUCH_FILE) : sftp.attrs(id, attributesOf(posix.basename(path)));
    const requests = {
      OPEN: open,
      OPENDIR: open,
      STAT: stat,
      LSTAT: stat,
      CLOSE(id) {
        handles -= 1;
        seen.handles -= 1;
        sftp.status(id, OK);
      },
      READ: (id, name, offset, bytes) =>
        onData(() => sftp.data(id, files[name].subarray(offset, offset + Math.min(bytes, readBytes))), sftp),
      WRITE: (id) => onData(() => sftp.status(id, OK), sftp),
      READDIR(id) {
        const names = unlisted
          .splice(0, 98)
          .map((filename) => ({ filename, longname: '', attrs: attributesOf(filename) }));
        return names.length === 0 ? sftp.status(id, EOF) : sftp.name(id, names);
      },
    };
    for (const [request, answer] of Object.entries(requests)) sftp.on(request, answer);
  };
  const server = new ssh2.Server({ hostKeys: [hostKey] }, (client) =>
    client
      .setNoDelay(true)
      .on('error', () => {})
      .on('authentication', (request) => request.accept())
      .on('session', (accept) => accept().on('sftp', (begin) => serve(begin()))),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const key = ssh2.utils.parseKey(hostKey);
  const HostKey = `${key.type} ${key.getPublicSSH().toString('base64')}`;
  const Domain = `127.0.0.1:${server.address().port}`;
  return { seen, keys: { Type: 'sftp', Domain, AccessKey: 'me', SecretKey: 'hush', HostKey, Prefix: '/data/' } };
}

const filesOf = (count, sizeBytes) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`f${index}`, seededBytes(sizeBytes, String(index))]));

async function expectCopied(files, server, tries = 1, keys = {}) {
  const folder = folderStore();
  const { copy } = await openCopyContext(server, folder, keys);
  for (const outcome of await Promise.all(Object.keys(files).map(copy)))
    expect(outcome).toMatchObject({ status: 'done', tries });
  const copies = folder.readFiles();
  expect(Object.keys(files).filter((name) => !copies[name].equals(files[name]))).toEqual([]);
}

/**
 * Returns an `onData` that answers nothing until eight requests wait. From then on, it answers the requests that
 * arrived together in reverse order.
 */
function answerInReverse() {
  const waiting = [];
  const answerAll = () => waiting.splice(0).reduceRight((_, answer) => answer(), undefined);
  const state = {
    maxWaiting: 0,
    onData(answer) {
      state.maxWaiting = Math.max(state.maxWaiting, waiting.push(answer));
      if (state.maxWaiting >= 8) setImmediate(answerAll);
    },
  };
  return state;
}

test('reads are in flight together, and short answers out of order land in their places', async () => {
  const files = filesOf(1, MIB);
  await expectCopied(files, await serverWith(files, { readBytes: 20_000, onData: answerInReverse().onData }));
});

test.each(['reads', 'writes'])('the %s of a large file are in flight together, but not all of them', async (kind) => {
  const [content, waiting] = [Buffer.alloc(16 * MIB), []];
  let isHolding = true;
  const server = await serverWith(
    { file: content },
    { onData: (answer) => (isHolding ? waiting.push(answer) : answer()) },
  );
  const [source, destination] = [await openAsSource(server), await openAsDestination(server)];
  const stop = new AbortController();
  const transfer =
    kind === 'reads'
      ? (await source.open({ path: 'file' }, signal)).range(0, content.length, stop.signal).read(content)
      : (await destination.create({ path: 'copy', tag: 'tag' }, content.length, signal)).write(content, 0);
  transfer.catch(() => {});
  await until('eight requests', () => waiting.length >= 8);
  // The server answers this check only after it has received all earlier requests.
  await (kind === 'reads' ? source : destination).check(signal);
  expect(waiting.length * 32 * KIB).toBeLessThan(5 * MIB);
  isHolding = false;
  stop.abort();
});

test('many files share a few channels, and leave no handle open', async () => {
  const files = filesOf(50, 100);
  const server = await serverWith(files);
  await expectCopied(files, server);
  await until('the handles to close', () => server.seen.handles === 0);
  // Up to four of the channels were opened by the probe.
  expect(server.seen.channels).toBeLessThanOrEqual(8);
});

test('a server that allows one open file on a connection is never asked for two', async () => {
  const files = filesOf(20, 100);
  const server = await serverWith(files, { maxHandles: 1 });
  await expectCopied(files, server, 1, { srcMaxOpenFiles: 1 });
  expect(server.seen.refusals).toBe(0);
});

test('a channel that ends with reads pending, on a connection that stays, costs a try', async () => {
  const files = filesOf(1, 100 * KIB);
  let ended;
  const onData = (answer, sftp) => {
    if (ended === undefined) (ended = sftp).end();
    else if (ended !== sftp) answer();
  };
  await expectCopied(files, await serverWith(files, { onData }), 2);
});

test('a directory is read to its end, however few names each answer holds', async () => {
  expect(await entriesOf(await openAsSource(await serverWith(filesOf(450, 0))))).toHaveLength(450);
});
