import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { createInterface } from 'node:readline';

/**
 * Starts a proxy for an FTP server's control connection. `command(line, answer)` and `reply(line)` return the line to
 * forward, or undefined to drop it. `answer(line)` replies to the client directly.
 */
export async function ftpProxy(port, { command = (line) => line, reply = (line) => line }) {
  const sockets = [];
  const server = createServer((client) => {
    const upstream = connect(port, '127.0.0.1');
    const send = (to) => (line) => line !== undefined && void to.write(`${line}\r\n`, 'latin1');
    for (const [from, to, change] of [
      [client, upstream, command],
      [upstream, client, reply],
    ]) {
      sockets.push(
        from
          .setNoDelay()
          .setEncoding('latin1')
          .on('error', () => {})
          .on('close', () => to.end()),
      );
      createInterface({ input: from, crlfDelay: Infinity })
        .on('error', () => {})
        .on('line', (line) => send(to)(change(line, send(from))));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  return { stop, address: `127.0.0.1:${server.address().port}` };
}
