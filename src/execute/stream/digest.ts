import { createHash } from 'node:crypto';
import { CHUNK_BYTES } from '../context.ts';

export interface Md5 {
  update(data: Buffer): void;
  /** The state so far, in base64. Undefined for a file of one chunk, which is never resumed. */
  save(): string | undefined;
  hex(): string;
}

/** Node's own MD5 is the quicker to start, but cannot be saved in a checkpoint. */
export async function startMd5(sizeBytes: number, savedState: string | undefined): Promise<Md5> {
  if (sizeBytes > CHUNK_BYTES) return (await import('./resumable-md5.ts')).resumableMd5(savedState);
  const hash = createHash('md5');
  return { update: (data) => hash.update(data), save: () => undefined, hex: () => hash.digest('hex') };
}

/** Of all the bytes that were read from the source. */
export interface Digest {
  readonly crc32c: number;
  readonly md5?: string;
  readonly crc64?: string;
}

export function formatDigest({ crc32c, md5, crc64 }: Digest): string {
  if (md5 !== undefined) return `MD5:${md5}`;
  return crc64 === undefined ? `CRC32C:${crc32c.toString(16).padStart(8, '0')}` : `CRC64:${crc64}`;
}
