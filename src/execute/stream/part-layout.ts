// Decides how a large file is cut into parts, and how many of them move at once.

import { keepsHoles } from '../../model/job-policy.ts';
import type { JobSettings } from '../../model/job.ts';
import { MIB } from '../../model/units.ts';
import type { UploadLimits } from '../../stores/contract/destination.ts';
import type { SourceFile } from '../../stores/contract/source.ts';
import type { ShardContext } from '../context.ts';

const STAGED_DEFAULTS = { thresholdBytes: 128 * MIB, partBytes: 64 * MIB };
const UPLOAD_DEFAULTS = { thresholdBytes: 16 * MIB, partBytes: 8 * MIB, concurrency: 4 };
const MAX_CONCURRENCY = 16;
/** An upload's parts wait in memory, because each part's checksum is sent before its bytes. These two bound that memory. */
const MAX_UPLOAD_PART_BYTES = 256 * MIB;
const MAX_UPLOAD_BYTES_IN_FLIGHT = 512 * MIB;
/** The most that S3 takes in one request. For a larger file, checking the source's MD5 is not worth reading it in order. */
const MAX_MD5_BYTES = 5120 * MIB;

export interface PartLayout {
  readonly partBytes: number;
  readonly concurrency: number;
  /**
   * The writer buffers each part and sends it whole, with its checksum first. So only finished parts can be in a
   * checkpoint, and the writer applies the bandwidth limit itself.
   */
  readonly sendsWholeParts?: boolean;
  /** The file's holes are neither read nor written. */
  readonly skipsHoles?: boolean;
}

export function needsMd5(
  { recordsMd5, settings }: ShardContext,
  { md5, firstChecksum, sizeBytes }: SourceFile,
): boolean {
  if (recordsMd5 || firstChecksum?.startsWith('MD5:')) return true;
  return md5 !== undefined && (sizeBytes <= MAX_MD5_BYTES || settings.auditMode === 'detailed');
}

export function needsCrc64({ crc64, firstChecksum }: SourceFile): boolean {
  return crc64 !== undefined || firstChecksum?.startsWith('CRC64:') === true;
}

/** Unlike a CRC, an MD5 cannot be put together from the checksums of parts. */
export function isReadInOrder(context: ShardContext, file: SourceFile): boolean {
  return needsMd5(context, file) || file.isSequential === true;
}

export function stagedLayout(context: ShardContext, file: SourceFile): PartLayout {
  const { settings, source, destination } = context;
  // Only the CRC32C of a hole can be computed without its zeros.
  if (file.nextExtent !== undefined && keepsHoles(settings) && !needsMd5(context, file) && !needsCrc64(file))
    return { partBytes: file.sizeBytes, concurrency: 1, skipsHoles: true };
  const isLarge = file.sizeBytes > (settings.multipartUploadThreshold ?? STAGED_DEFAULTS.thresholdBytes);
  const isInParts = isLarge && !isReadInOrder(context, file) && !destination.capabilities.isSequential;
  const preferred = Math.max(source.capabilities.partConcurrency, destination.capabilities.partConcurrency ?? 1);
  const concurrency = isInParts ? Math.min(MAX_CONCURRENCY, settings.uploadThreadNumPerLargeFile ?? preferred) : 1;
  const partBytes =
    concurrency === 1 ? file.sizeBytes : (settings.multipartUploadPartSize ?? STAGED_DEFAULTS.partBytes);
  return { partBytes, concurrency };
}

/** The parts grow beyond the configured size if the store would not take so many of them. */
export function uploadLayout(settings: JobSettings, limits: UploadLimits, sizeBytes: number): PartLayout {
  const thresholdBytes = Math.min(
    MAX_UPLOAD_PART_BYTES,
    settings.multipartUploadThreshold ?? UPLOAD_DEFAULTS.thresholdBytes,
  );
  if (sizeBytes <= thresholdBytes) return { partBytes: sizeBytes, concurrency: 1 };

  const configuredBytes = Math.min(
    MAX_UPLOAD_PART_BYTES,
    settings.multipartUploadPartSize ?? UPLOAD_DEFAULTS.partBytes,
  );
  const wantedBytes = Math.max(limits.leastPartBytes, configuredBytes);
  // Some stores take only parts of whole MiB.
  const partBytes =
    wantedBytes * limits.maxParts >= sizeBytes ? wantedBytes : Math.ceil(sizeBytes / limits.maxParts / MIB) * MIB;
  const partsInMemory = Math.max(2, Math.floor(MAX_UPLOAD_BYTES_IN_FLIGHT / partBytes));
  const wantedConcurrency = settings.uploadThreadNumPerLargeFile ?? UPLOAD_DEFAULTS.concurrency;
  return { partBytes, concurrency: Math.min(MAX_CONCURRENCY, partsInMemory, wantedConcurrency) };
}
