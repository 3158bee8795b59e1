import { createHash } from 'node:crypto';
import { CHUNK_BYTES } from '../context.ts';
import type { Md5 } from './resumable-md5.ts';

/** Small files use Node's own MD5, which is quicker to start but cannot be saved in a checkpoint. */
export async function startMd5(sizeBytes: number, savedState: string | undefined): Promise<Md5> {
  if (sizeBytes > CHUNK_BYTES) return (await import('./resumable-md5.ts')).resumableMd5(savedState);
  const hash = createHash('md5');
  return { update: (data) => hash.update(data), save: () => undefined, hex: () => hash.digest('hex') };
}

/** The checksums of all the bytes that were read from the source. */
export interface Digest {
  readonly crc32c: number;
  readonly md5?: string;
  readonly crc64?: string;
}

/** The checksum for an outcome: the strongest one that was computed, as `ALGORITHM:HEX`. */
export function formatDigest({ crc32c, md5, crc64 }: Digest): string {
  if (md5 !== undefined) return `MD5:${md5}`;
  return crc64 === undefined ? `CRC32C:${crc32c.toString(16).padStart(8, '0')}` : `CRC64:${crc64}`;
}
