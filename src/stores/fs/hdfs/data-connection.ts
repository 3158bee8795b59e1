import type { Address } from '../../../model/location.ts';
import { MIB } from '../../../model/units.ts';
import { CRC32C } from '../../../util/crc.ts';
import { decode, encodeDelimited, type LocatedBlock } from './messages.ts';
import type { PacketCheck, PacketChecker } from './packet-checker.ts';
import { Wire } from './wire.ts';

/** Version 28 of the transfer protocol, and the operation that reads a block. */
const READ_BLOCK = Buffer.of(0, 28, 0x51);
/** A delimited status of `CHECKSUM_OK`, after which the DataNode takes another request. */
const ACKNOWLEDGEMENT = Buffer.of(2, 0x08, 6);
const SUCCESS = 0;
/** Hadoop's own limit on a packet. */
const MAX_PACKET_BYTES = 16 * MIB;

export interface Piece {
  readonly data: Buffer;
  /** Where checking the data has yielded it. */
  readonly crc32c?: number;
}

/** A connection to a DataNode, which reads one range of a block after another. No unchecked byte leaves it. */
export class DataConnection {
  readonly #wire: Wire;
  readonly #checker: PacketChecker;
  #check: PacketCheck | undefined;
  /** Places in the block: where the next packet must start, and the bytes that are still wanted. */
  #packetOffset = 0;
  #wantedFrom = 0;
  #wantedTo = 0;
  #owesAcknowledgement = false;

  constructor(address: Address, checker: PacketChecker) {
    this.#wire = new Wire(address);
    this.#checker = checker;
  }

  get isDrained(): boolean {
    return this.#wantedFrom === this.#wantedTo;
  }

  async request({ block, token }: LocatedBlock, offset: number, length: number): Promise<void> {
    const request = encodeDelimited('ReadRequest', {
      header: { access: { block, token }, client: 'ferry' },
      offset,
      length,
    });
    // The last read's acknowledgement travels with this request, which saves both ends a wake-up for each small file.
    this.#wire.write(this.#owesAcknowledgement ? [ACKNOWLEDGEMENT, READ_BLOCK, request] : [READ_BLOCK, request]);
    this.#owesAcknowledgement = false;
    const { status, start, message } = decode('ReadReply', await this.#wire.exact(await this.#readLength()));
    if (status !== SUCCESS || start === null)
      throw new Error(message.split('\n', 1)[0] || `it answered status ${status}`);
    this.#check = this.#checker.checkFor(start.checksum.type, start.checksum.chunkBytes);
    // The DataNode starts at the edge of a chunk.
    this.#packetOffset = start.offset.toNumber();
    if (this.#packetOffset > offset) throw new Error('it sent another range than was asked for');
    this.#wantedFrom = offset;
    this.#wantedTo = offset + length;
  }

  /** The next piece of the range, which is valid until the next call. */
  async next(): Promise<Piece> {
    const start = this.#packetOffset;
    const packet = await this.#readPacket();
    const { data } = packet;
    if (data.length === 0) throw new Error('its replica is shorter than the block');
    const from = Math.min(this.#wantedFrom - start, data.length);
    const piece = data.subarray(from, this.#wantedTo - start);
    this.#wantedFrom += piece.length;
    return piece.length === data.length ? packet : { data: piece };
  }

  /** Reads the empty packet that ends a range, which readies the connection for another. */
  async finish(): Promise<void> {
    if ((await this.#readPacket()).data.length > 0) throw new Error('it sent more than was asked for');
    this.#owesAcknowledgement = true;
  }

  close(reason?: Error): void {
    if (this.#owesAcknowledgement) this.#wire.write([ACKNOWLEDGEMENT]);
    this.#owesAcknowledgement = false;
    this.#wire.close(reason);
  }

  async #readPacket(): Promise<Piece> {
    const lengths = await this.#wire.exact(6);
    // The first length counts its own four bytes, the checksums and the data, but not the header.
    const payloadBytes = lengths.readUInt32BE(0) - 4;
    const headerBytes = lengths.readUInt16BE(4);
    if (payloadBytes < 0 || payloadBytes > MAX_PACKET_BYTES) throw new Error('it sent a packet of an impossible size');
    const packet = await this.#wire.exact(headerBytes + payloadBytes);
    const { offset, dataBytes } = decode('PacketHeader', packet.subarray(0, headerBytes));
    if (dataBytes < 0 || dataBytes > payloadBytes || offset.toNumber() !== this.#packetOffset) {
      throw new Error('it sent a packet out of place');
    }
    const data = packet.subarray(packet.length - dataBytes);
    const crc =
      dataBytes === 0 ? 0 : this.#check?.verified(packet.subarray(headerBytes, packet.length - dataBytes), data);
    if (crc === undefined) throw new Error(`checksum mismatch near byte ${this.#packetOffset} of the block`);
    this.#packetOffset += dataBytes;
    return { data, crc32c: this.#check?.crc === CRC32C ? crc : undefined };
  }

  async #readLength(): Promise<number> {
    let length = 0;
    for (let shift = 0; shift <= 14; shift += 7) {
      const byte = (await this.#wire.exact(1)).readUInt8();
      length |= (byte & 127) << shift;
      if (byte < 128) return length;
    }
    throw new Error('it does not speak the plain transfer protocol; does the cluster encrypt its transfers?');
  }
}
