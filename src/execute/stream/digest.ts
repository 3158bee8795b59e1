import { createHash } from 'node:crypto';
import { FerryError } from '../../model/ferry-error.ts';
import type { Chunk } from '../../stores/contract/destination.ts';
import type { SourceFile } from '../../stores/contract/source.ts';
import { CRC32C } from '../../util/crc.ts';
import { CHUNK_BYTES } from '../context.ts';
import type { Md5 } from './resumable-md5.ts';

const EMPTY_CRC64 = '0'.repeat(16);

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

/** The checksum that a store reports for an object, in the form of `formatDigest`, or undefined if it reports none. */
export function formatReported({ md5, crc64 }: Pick<Digest, 'md5' | 'crc64'>): string | undefined {
  return (md5 ?? crc64) === undefined ? undefined : formatDigest({ crc32c: 0, md5, crc64 });
}

/** `checksum` is in the form of `formatDigest`. The digest must have been computed with its algorithm. */
export function matchesChecksum({ crc32c, md5, crc64 = EMPTY_CRC64 }: Digest, checksum: string): boolean {
  return checksum === formatDigest({ crc32c }) || checksum === `MD5:${md5}` || checksum === `CRC64:${crc64}`;
}

/**
 * Whether an edit of the file would change this checksum. A CRC32C may stay the same: some formats end each page with the
 * page's own CRC32C, and the CRC32C of such a file does not depend on what its pages hold.
 */
export function revealsEdits(checksum: string): boolean {
  return /^(MD5|CRC64):/.test(checksum);
}

/** Throws if a manifest has another checksum for the file. A second read may still show that the first went wrong. */
export function requireFirstChecksum({ firstChecksum }: SourceFile, digest: Digest): void {
  if (firstChecksum === undefined || matchesChecksum(digest, firstChecksum)) return;
  throw new FerryError('manifest', `it has another checksum than at its first source, where it had ${firstChecksum}`, {
    retryable: true,
    invalidatesCopy: true,
    side: 'source',
  });
}

/** Computes the digest of a file that is read from start to end in one go. */
export interface Digester {
  /** `update` takes holes too. */
  readonly takesHoles: boolean;
  update(chunk: Chunk): void;
  finish(): Digest;
}

/** It computes the CRC32C, and the algorithm of each of the checksums. */
export async function startDigester(checksums: readonly (string | undefined)[]): Promise<Digester> {
  const isWanted = (algorithm: string): boolean => checksums.some((checksum) => checksum?.startsWith(`${algorithm}:`));
  const md5 = isWanted('MD5') ? createHash('md5') : undefined;
  const CRC64 = isWanted('CRC64') ? (await import('../../util/crc64.ts')).CRC64 : undefined;
  let crc32c = 0;
  let crc64: string | undefined;
  return {
    takesHoles: md5 === undefined && CRC64 === undefined,
    update(chunk) {
      crc32c = crc32cAfter(crc32c, chunk);
      if (typeof chunk === 'number') return;
      crc64 = CRC64?.join(crc64, CRC64.of(chunk), chunk.length);
      md5?.update(chunk);
    },
    finish: () => ({ crc32c, crc64, md5: md5?.digest('hex') }),
  };
}

/** `checksums` are as in `startDigester`. */
export async function digestOf(content: Buffer, checksums: readonly (string | undefined)[]): Promise<Digest> {
  const digester = await startDigester(checksums);
  digester.update(content);
  return digester.finish();
}

/** Whether the content has the checksum that was recorded for it. Any content passes if that is empty, since none was recorded. */
export async function matchesRecordedChecksum(content: Buffer, checksum: string): Promise<boolean> {
  return checksum === '' || matchesChecksum(await digestOf(content, [checksum]), checksum);
}

export function crc32cAfter(crc32c: number, chunk: Chunk): number {
  return typeof chunk === 'number' ? CRC32C.afterZeros(crc32c, chunk) : CRC32C.of(chunk, crc32c);
}
