import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { Transform } from 'node:stream';
import { LOOPBACK } from './loopback.ts';

const IN_FLIGHT_CHUNKS = 1024;

/** A way to a port on loopback that takes its time, counts its bytes, and can be cut. */
export class Link {
  bytes = 0;
  readonly bytesEach: number[] = [];
  mostConnections = 0;
  /** Every connection is cut each time that this many more bytes have passed. */
  cutEveryBytes = Infinity;
  cuts = 0;
  readonly #clients = new Set<Socket>();
  readonly #server = createServer({ noDelay: true, allowHalfOpen: true });

  static async to(port: number, roundTripMs = 0): Promise<Link> {
    const link = new Link();
    link.#server.on('connection', (client) => link.#carry(client, port, roundTripMs / 2));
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

  #carry(client: Socket, port: number, delayMs: number): void {
    const server = connect({ port, host: LOOPBACK, noDelay: true, allowHalfOpen: true });
    const at = this.bytesEach.push(0) - 1;
    this.mostConnections = Math.max(this.mostConnections, this.#clients.add(client).size);
    client
      .on('end', () => this.#clients.delete(client))
      .on('close', () => this.#clients.delete(client) && server.destroy());
    for (const [from, to] of [
      [client, server],
      [server, client],
    ] as const) {
      from.on('error', () => to.destroy()).on('data', (chunk) => this.#count(at, chunk.length));
      (delayMs === 0 ? from : from.pipe(delayed(delayMs))).pipe(to);
    }
  }

  #count(at: number, bytes: number): void {
    this.bytesEach[at]! += bytes;
    this.bytes += bytes;
    if (this.bytes < (this.cuts + 1) * this.cutEveryBytes) return;
    this.cuts += 1;
    for (const client of this.#clients) client.resetAndDestroy();
  }
}

/** Timers of one length fire in the order in which they were set. */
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
