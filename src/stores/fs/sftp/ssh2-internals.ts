// The private parts of ssh2 that ferry uses. Its public API does not show a server's extensions or request limits,
// cannot enlarge a channel's window, sends each request in a packet of its own, and copies the data of each write twice.

import type { SFTPWrapper } from 'ssh2';
import { KIB } from '../../../model/units.ts';
import { requireInternals } from '../../net/library-internals.ts';
import { PacketJoiner } from './packet-joiner.ts';

export type OpenSshExtension = 'fsync' | 'posix-rename' | 'statvfs' | 'lsetstat';

interface PrivateParts {
  readonly _extensions: Readonly<Record<string, string>>;
  readonly _maxReadLen: number;
  readonly _maxWriteLen: number;
  /** The id of the latest request of any kind. */
  _writeReqid: number;
  readonly _requests: Record<number, { cb: WriteCallback }>;
  /** The requests that wait for room in the window. */
  readonly _buffer: readonly Buffer[];
  readonly _protocol: {
    channelWindowAdjust(channelId: number, bytes: number): void;
    channelData(channelId: number, data: Buffer): void;
  };
  readonly outgoing: { readonly id: number; readonly packetSize: number; readonly state: string; window: number };
}

type WriteCallback = (error?: Error | null) => void;

const SSH_FXP_WRITE = 6;
/** A write request's length, type, id, handle length, offset and data length. */
const WRITE_FIELDS_BYTES = 4 + 1 + 4 + 4 + 8 + 4;
/** Holds a write request's fields and the start of its data, until ssh2 has copied them. */
const firstPacket = Buffer.allocUnsafeSlow(32 * KIB);

export class SftpInternals {
  readonly #channel: SFTPWrapper & PrivateParts;
  readonly #packetBytes: number;
  readonly #joiner: PacketJoiner;

  /** Throws if a part is missing. Without `_extensions`, for example, no server would seem to support fsync. */
  constructor(sftp: SFTPWrapper) {
    const channel = sftp as Partial<PrivateParts>;
    requireInternals('ssh2', {
      _extensions: [channel._extensions, 'object'],
      _maxReadLen: [channel._maxReadLen, 'number'],
      _maxWriteLen: [channel._maxWriteLen, 'number'],
      '_protocol.channelWindowAdjust': [channel._protocol?.channelWindowAdjust, 'function'],
      _writeReqid: [channel._writeReqid, 'number'],
      _requests: [channel._requests, 'object'],
      _buffer: [channel._buffer, 'object'],
      '_protocol.channelData': [channel._protocol?.channelData, 'function'],
      'outgoing.packetSize': [channel.outgoing?.packetSize, 'number'],
      'outgoing.window': [channel.outgoing?.window, 'number'],
      'outgoing.id': [channel.outgoing?.id, 'number'],
    });
    this.#channel = sftp as SFTPWrapper & PrivateParts;
    const { _protocol: protocol, outgoing } = this.#channel;
    this.#packetBytes = Math.min(outgoing.packetSize, firstPacket.length);
    // The connection has no other channel.
    this.#joiner = new PacketJoiner(this.#packetBytes, protocol.channelData.bind(protocol, outgoing.id));
    protocol.channelData = (_channelId, data) => this.#joiner.send(data);
  }

  /** The most data that ssh2 puts in one read or write request. It splits larger ones and sends them one by one. */
  get maxRequestBytes(): number {
    return Math.min(this.#channel._maxReadLen, this.#channel._maxWriteLen);
  }

  hasExtension(extension: OpenSshExtension): boolean {
    return this.#channel._extensions[`${extension}@openssh.com`] !== undefined;
  }

  /** Lets the server send this many more bytes before it must wait for an acknowledgement. */
  enlargeWindow(bytes: number): void {
    this.#channel._protocol.channelWindowAdjust(this.#channel.outgoing.id, bytes);
  }

  /**
   * Sends one write request of at most `maxRequestBytes`. The data is copied before this returns, straight into SSH
   * packets. ssh2's own `write` first copies it into a new buffer, which only a request that must wait needs.
   */
  write(handle: Buffer, data: Buffer, offsetBytes: number, done: WriteCallback): void {
    const channel = this.#channel;
    const { outgoing } = channel;
    const headerBytes = WRITE_FIELDS_BYTES + handle.length;
    const requestBytes = headerBytes + data.length;
    const packetBytes = this.#packetBytes;
    const mustWait = outgoing.state !== 'open' || channel._buffer.length > 0 || outgoing.window <= requestBytes;
    if (mustWait || headerBytes > packetBytes) return channel.write(handle, data, 0, data.length, offsetBytes, done);

    const id = (channel._writeReqid + 1) >>> 0;
    channel._writeReqid = id;
    channel._requests[id] = { cb: done };
    outgoing.window -= requestBytes;

    let end = firstPacket.writeUInt32BE(requestBytes - 4);
    end = firstPacket.writeUInt8(SSH_FXP_WRITE, end);
    end = firstPacket.writeUInt32BE(id, end);
    end = firstPacket.writeUInt32BE(handle.length, end);
    end += handle.copy(firstPacket, end);
    end = firstPacket.writeBigUInt64BE(BigInt(offsetBytes), end);
    end = firstPacket.writeUInt32BE(data.length, end);
    const firstDataBytes = data.copy(firstPacket, end, 0, packetBytes - end);
    channel._protocol.channelData(outgoing.id, firstPacket.subarray(0, end + firstDataBytes));
    for (let start = firstDataBytes; start < data.length; start += packetBytes)
      channel._protocol.channelData(outgoing.id, data.subarray(start, start + packetBytes));
  }

  close(): void {
    this.#joiner.close();
  }
}
