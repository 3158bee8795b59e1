// Tests FTP transfers in which the control connection or the data connection is silent. The tests advance a fake clock,
// so that they do not wait for real timeouts.

import { Socket } from 'node:net';
import tls from 'node:tls';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { startVsftpd } from '../../scripts/lab/servers.ts';
import { openCopyContext } from '../support/engine.ts';
import { ftpProxy } from '../support/ftp.ts';
import { serverForFile, stopAfterTest } from '../support/server-lifetime.ts';
import { until } from '../support/site.ts';
import { digestsOf, folderStore, folderWith } from '../support/test-stores.ts';
import { KIB, MIB } from '../support/trees.ts';

const vsftpd = serverForFile(startVsftpd);
const expectSame = async (source, copy) => expect(await digestsOf(copy)).toEqual(await digestsOf(source));

/**
 * Returns a test store behind an FTP proxy. A test may set `changes.command` and `changes.reply` later. `verbs` lists
 * the commands that the client has sent so far.
 */
async function behindProxy(files) {
  const changes = {};
  const verbs = [];
  const command = (line, answer) => {
    verbs.push(line.split(' ')[0]);
    return changes.command ? changes.command(line, answer) : line;
  };
  const reply = (line) => (changes.reply ? changes.reply(line) : line);
  const { address } = await stopAfterTest(ftpProxy(vsftpd.server.port, { command, reply }));
  return { ...folderWith(files, { ...vsftpd.server.keys, Domain: address }), changes, verbs };
}

/**
 * Installs fake timers, and returns a function that advances them. That function also fires the timeouts of sockets.
 */
function useFakeClock() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'], shouldAdvanceTime: true });
  const timeouts = vi.spyOn(Socket.prototype, 'setTimeout');
  onTestFinished(() => {
    vi.useRealTimers();
    timeouts.mockRestore();
  });
  return (ms) => {
    for (const socket of new Set(timeouts.mock.contexts))
      if (!socket.destroyed && socket.timeout > 0 && socket.timeout <= ms) socket.emit('timeout');
    vi.advanceTimersByTime(ms);
  };
}

describe.each(['up', 'down'])('a file on its way %s', (direction) => {
  async function setUpCopy(sizeBytes) {
    const advanceClock = useFakeClock();
    const server = await behindProxy(direction === 'up' ? {} : { file: sizeBytes });
    const stores = direction === 'up' ? [folderWith({ file: sizeBytes }), server] : [server, folderStore()];
    const context = await openCopyContext(...stores);
    server.verbs.length = 0;
    return {
      advanceClock,
      server,
      stores,
      context,
      transfers: () => server.verbs.filter((verb) => /STOR|RETR/.test(verb)).length,
    };
  }

  test('does not time out while it waits for the bandwidth limit', async () => {
    const { advanceClock, server, stores, context, transfers } = await setUpCopy(4 * MIB);
    const sockets = vi.spyOn(Socket.prototype, 'pipe');
    onTestFinished(() => sockets.mockRestore());
    let takes = 0;
    let hasBegun = false;
    server.changes.reply = (line) => {
      hasBegun ||= line.startsWith('150');
      return line;
    };
    const isStalled = () =>
      direction === 'up'
        ? hasBegun && Object.values(server.readFiles())[0]?.length === KIB
        : sockets.mock.contexts.some((socket) => socket.isPaused());
    context.byteLimiter = {
      isLimited: true,
      async take(bytes) {
        if ((takes += 1) === 2) await until('the transfer to stall', isStalled).then(() => advanceClock(600_000));
        return takes === 1 ? KIB : bytes;
      },
    };
    context.saveCheckpoint = async () => void server.verbs.push('checkpoint');
    expect(await context.copy('file')).toMatchObject({ status: 'done', tries: 1 });
    expect([transfers() > 0, server.verbs.filter((verb) => verb === 'USER').length]).toEqual([true, 1]);
    await expectSame(...stores);
  });

  test('arrives although a firewall has dropped its control connection, which was kept alive', async () => {
    const keepAlive = vi.spyOn(Socket.prototype, 'setKeepAlive');
    onTestFinished(() => keepAlive.mockRestore());
    const { advanceClock, server, stores, context, transfers } = await setUpCopy(100 * KIB);
    let isDropped = false;
    server.changes.reply = (line) => (line.startsWith('226') && !isDropped ? void (isDropped = true) : line);
    const outcome = context.copy('file');
    await until('the reply to be lost', () => isDropped);
    await until('a new login', () => server.verbs.filter((verb) => verb === 'USER').length > 1 || void advanceClock(0));
    expect(await outcome).toMatchObject({ status: 'done' });
    // Only the server's closing reply confirms an upload, so an upload is sent again and a download is not.
    expect(transfers()).toBe(direction === 'up' ? 2 : 1);
    expect(keepAlive).toHaveBeenCalledWith(true, 15_000);
    await expectSame(...stores);
  });
});

test('an upload over TLS 1.3 to a slow reader loses no bytes at its end', async () => {
  const settings = ['anon_max_rate=1000000', 'strict_ssl_read_eof=YES'];
  const { keys } = await stopAfterTest(startVsftpd({ hasTls: true, settings }));
  const connections = vi.spyOn(tls, 'connect');
  onTestFinished(() => connections.mockRestore());
  const stores = [folderWith({ file: 2 * MIB + 1 }), folderStore(keys)];
  const { copy } = await openCopyContext(...stores);
  expect(await copy('file')).toMatchObject({ status: 'done', tries: 1 });
  expect(connections.mock.results.map(({ value }) => value.getProtocol())).toContain('TLSv1.3');
  await expectSame(...stores);
});
