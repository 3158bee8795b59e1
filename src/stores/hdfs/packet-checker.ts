import { CRC32, CRC32C, type Crc } from '../../checksums/crc.ts';

const CRC_TYPES: Readonly<Record<number, Crc>> = { 1: CRC32, 2: CRC32C };
const NO_CHECKSUM = 0;

export type PacketCheck = (checksums: Buffer, data: Buffer) => boolean;

/**
 * Checks a packet against the CRCs of its chunks. One native call for each 512-byte chunk would cost more than the
 * copy itself, so the chunks' CRCs are folded into the CRC that the whole packet must have.
 */
export class PacketChecker {
  readonly #checks = new Map<string, PacketCheck>();

  checkFor(type: number, chunkBytes: number): PacketCheck {
    const key = `${type}/${chunkBytes}`;
    const check = this.#checks.get(key) ?? makeCheck(type, chunkBytes);
    this.#checks.set(key, check);
    return check;
  }
}

function makeCheck(type: number, chunkBytes: number): PacketCheck {
  if (type === NO_CHECKSUM) return (checksums) => checksums.length === 0;
  const crc = CRC_TYPES[type];
  if (crc === undefined || chunkBytes === 0) throw new RangeError(`it uses an unknown kind of checksum (${type})`);
  const join = crc.joinerFor(chunkBytes);
  return (checksums, data) => {
    if (checksums.length !== 4 * Math.ceil(data.length / chunkBytes)) return false;
    const wholeChunks = Math.floor(data.length / chunkBytes);
    let expected = 0;
    for (let chunk = 0; chunk < wholeChunks; chunk += 1) expected = join(expected, checksums.readInt32BE(4 * chunk));
    const wholeBytes = wholeChunks * chunkBytes;
    if (wholeBytes === data.length) return crc.of(data) === expected >>> 0;
    return (
      crc.of(data.subarray(0, wholeBytes)) === expected >>> 0 &&
      crc.of(data.subarray(wholeBytes)) === checksums.readUInt32BE(4 * wholeChunks)
    );
  };
}
