import { isUtf8 } from 'node:buffer';
import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Server, type Socket } from 'node:net';
import { LOOPBACK } from '../lab/loopback.ts';

const SLOW_DOWN_BODY = '<Error><Code>SlowDown</Code></Error>';
const SLOW_DOWN_RESPONSE = `HTTP/1.1 503 Slow Down\r\nconnection: close\r\ncontent-length: ${SLOW_DOWN_BODY.length}\r\n\r\n${SLOW_DOWN_BODY}`;
const TAIL_BYTES = 64;

export type NetworkFault = 'cut' | 'stall' | 'truncate' | 'flip' | 'throttle';

/** A TCP proxy on loopback that injects faults into the traffic. It also proxies FTP's data connections. */
export class FaultProxy {
  /** The fault to inject. While it is undefined, the traffic passes unchanged. */
  fault: NetworkFault | undefined;
  /** The number of faults that have been injected so far. */
  faultCount = 0;
  readonly #servers = new Set<Server>();
  readonly #sockets = new Set<Socket>();
  #eligibleChunkCount = 0;

  /** Starts to forward connections to `port`, and resolves with the proxy's own port. */
  async forwardTo(port: number): Promise<number> {
    const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
      const upstream = connect({ port, host: LOOPBACK, noDelay: true, allowHalfOpen: true });
      for (const [from, to] of [
        [client, upstream],
        [upstream, client],
      ] as const) {
        from.on('error', () => {});
        this.#sockets.add(from);
        void this.#relay(from, to).catch(() => [from, to].forEach(reset));
        from.on('close', () => this.#sockets.delete(from));
      }
    });
    this.#servers.add(server);
    await once(server.listen(0, LOOPBACK), 'listening');
    return (server.address() as AddressInfo).port;
  }

  close(): void {
    for (const server of this.#servers) server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  async #relay(from: Socket, to: Socket): Promise<void> {
    for await (const chunk of from.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      const start = chunk.toString('latin1', 0, 80);
      const dataPort = /^229 .*\|(\d+)\|/.exec(start)?.[1];
      const fault = this.#faultFor(chunk, start);
      if (fault !== undefined) this.faultCount += 1;
      if (fault === 'cut') throw new Error('cut');
      if (fault === 'stall') return;
      if (fault === 'throttle') {
        from.end(SLOW_DOWN_RESPONSE).resume();
        to.destroy();
        return;
      }
      if (fault === 'truncate') {
        to.end(chunk.subarray(0, -1));
        from.destroy();
        return;
      }
      if (fault === 'flip') chunk[withoutPadding(chunk).length - 1]! ^= 1;
      const forwarded = dataPort === undefined ? chunk : `229 (|||${await this.forwardTo(Number(dataPort))}|)\r\n`;
      await new Promise<void>((resolve, reject) => to.write(forwarded, (error) => (error ? reject(error) : resolve())));
    }
    to.end();
  }

  /**
   * Returns the fault to inject into this chunk, if any. Only TLS could detect a change to a protocol's own messages,
   * so those are cut but not altered. File content is random, so it is recognised by not being valid UTF-8.
   */
  #faultFor(chunk: Buffer, start: string): NetworkFault | undefined {
    const { fault } = this;
    if (fault === 'throttle') return /^(GET|PUT|HEAD|POST|DELETE) \//.test(start) ? fault : undefined;
    const tail = withoutPadding(chunk).subarray(-TAIL_BYTES);
    const isFileContent = tail.length === TAIL_BYTES && !isUtf8(tail);
    if (fault === undefined || ((fault === 'flip' || fault === 'truncate') && !isFileContent)) return undefined;
    // A stall is injected only once: it costs half a minute, and a second one would test nothing new.
    if (fault === 'stall') {
      this.fault = undefined;
      return fault;
    }
    const isDue = this.#eligibleChunkCount % 3 === 0;
    this.#eligibleChunkCount += 1;
    return isDue ? fault : undefined;
  }
}

/** In a pack, zeros follow the content of each member. */
function withoutPadding(chunk: Buffer): Buffer {
  return chunk.subarray(0, chunk.findLastIndex((byte) => byte !== 0) + 1);
}

function reset(socket: Socket): void {
  if (socket.readyState === 'open') socket.resetAndDestroy();
  else socket.destroy();
}
