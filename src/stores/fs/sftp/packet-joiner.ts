import { KIB } from '../../../model/units.ts';

/** Joining larger data would cost more in copying than it saves. */
const MAX_JOINED_BYTES = 8 * KIB;

/**
 * Joins the small requests of one turn of the event loop into one SSH packet. ssh2 would encrypt and frame each by itself, and
 * the server would have to undo that. An SFTP channel is a stream of bytes, so packets need not end where requests do.
 */
export class PacketJoiner {
  readonly #sendPacket: (data: Buffer) => void;
  readonly #packet: Buffer;
  #filledBytes = 0;
  #isClosed = false;

  /** `sendPacket` must copy the data before it returns. */
  constructor(maxPacketBytes: number, sendPacket: (data: Buffer) => void) {
    this.#packet = Buffer.allocUnsafeSlow(maxPacketBytes);
    this.#sendPacket = sendPacket;
  }

  /** The data is copied before this returns. */
  send(data: Buffer): void {
    const isLarge = data.length > Math.min(MAX_JOINED_BYTES, this.#packet.length);
    if (isLarge || this.#filledBytes + data.length > this.#packet.length) this.#flush();
    if (isLarge) return this.#sendPacket(data);
    if (this.#filledBytes === 0) setImmediate(() => this.#flush());
    this.#filledBytes += data.copy(this.#packet, this.#filledBytes);
  }

  /** Drops what is waiting. ssh2 throws if it is given data after its connection has ended. */
  close(): void {
    this.#isClosed = true;
  }

  #flush(): void {
    if (this.#filledBytes > 0 && !this.#isClosed) this.#sendPacket(this.#packet.subarray(0, this.#filledBytes));
    this.#filledBytes = 0;
  }
}
