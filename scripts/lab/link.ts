import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { Transform } from 'node:stream';
import { LOOPBACK } from './loopback.ts';

const IN_FLIGHT_CHUNKS = 1024;

/** A TCP proxy to a port on loopback. It can add latency, count the bytes and cut the connections. */
export class Link {
  bytes = 0;
  /** The bytes that each connection has carried, in the order in which the connections were opened. */
  readonly bytesEach: number[] = [];
  mostConnections = 0;
  /** All connections are cut each time that this many more bytes have passed. */
  cutEveryBytes = Infinity;
  cuts = 0;
  readonly #clients = new Set<Socket>();
  readonly #server = createServer({ noDelay: true, allowHalfOpen: true });

  static async to(port: number, roundTripMs = 0): Promise<Link> {
    const link = new Link();
    link.#server.on('connection', (client) => link.#relay(client, port, roundTripMs / 2));
    await once(link.#server.listen(0, LOOPBACK), 'listening');
    return link;
  }

  get port(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  get address(): string {
    return `${LOOPBACK}:${this.port}`;
  }

  close(): void {
    this.#server.close();
    for (const client of this.#clients) client.destroy();
  }

  #relay(client: Socket, port: number, delayMs: number): void {
    const server = connect({ port, host: LOOPBACK, noDelay: true, allowHalfOpen: true });
    const index = this.bytesEach.length;
    this.bytesEach.push(0);
    this.#clients.add(client);
    this.mostConnections = Math.max(this.mostConnections, this.#clients.size);
    client
      .on('end', () => this.#clients.delete(client))
      .on('close', () => {
        if (this.#clients.delete(client)) server.destroy();
      });
    for (const [from, to] of [
      [client, server],
      [server, client],
    ] as const) {
      from.on('error', () => to.destroy()).on('data', (chunk) => this.#count(index, chunk.length));
      (delayMs === 0 ? from : from.pipe(delayed(delayMs))).pipe(to);
    }
  }

  #count(index: number, bytes: number): void {
    this.bytesEach[index]! += bytes;
    this.bytes += bytes;
    if (this.bytes < (this.cuts + 1) * this.cutEveryBytes) return;
    this.cuts += 1;
    for (const client of this.#clients) client.resetAndDestroy();
  }
}

/**
 * Returns a stream that delays each chunk. The order is kept, because timers of equal length fire in the order in which
 * they were set.
 */
function delayed(delayMs: number): Transform {
  return new Transform({
    highWaterMark: IN_FLIGHT_CHUNKS,
    objectMode: true,
    transform(chunk: Buffer, _encoding, done) {
      setTimeout(() => this.push(chunk), delayMs);
      done();
    },
    flush: (done) => void setTimeout(done, delayMs),
  });
}
