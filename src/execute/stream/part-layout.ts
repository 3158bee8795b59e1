import { MIB } from '../../model/units.ts';
import type { SourceFile, UploadLimits } from '../../stores/contract.ts';
import type { TransferContext } from '../context.ts';

const FILES = { thresholdBytes: 128 * MIB, partBytes: 64 * MIB };
const UPLOADS = { thresholdBytes: 16 * MIB, partBytes: 8 * MIB, concurrency: 4 };
const MAX_CONCURRENCY = 16;
/** An upload's parts wait in memory, since their checksums travel ahead of them. */
const MAX_UPLOAD_PART_BYTES = 256 * MIB;
const MAX_UPLOAD_BYTES_IN_FLIGHT = 512 * MIB;
/** The most that S3 takes in one request. Above it, an MD5 is not worth keeping a file on one connection. */
const MAX_MD5_BYTES = 5120 * MIB;

/** How a file is cut, and how many of its parts move at once. */
export interface Layout {
  readonly partBytes: number;
  readonly concurrency: number;
}

type Tuning = TransferContext['settings'];

export function needsMd5({ recordsMd5, settings }: TransferContext, { md5, sizeBytes }: SourceFile): boolean {
  return recordsMd5 || (md5 !== undefined && (sizeBytes <= MAX_MD5_BYTES || settings.auditMode === 'detailed'));
}

export function layoutOf(context: TransferContext, file: SourceFile): Layout {
  const { settings, source, destination } = context;
  const { upload, isSequential } = destination.capabilities;
  // An MD5 cannot be put together from parts.
  const isInOrder = needsMd5(context, file) || file.isSequential || isSequential;
  if (upload !== undefined) {
    const layout = uploadLayout(settings, upload, file.sizeBytes);
    return isInOrder ? { ...layout, concurrency: 1 } : layout;
  }
  const isWhole = isInOrder || file.sizeBytes <= (settings.multipartUploadThreshold ?? FILES.thresholdBytes);
  const best = Math.max(source.capabilities.partConcurrency, destination.capabilities.partConcurrency ?? 1);
  const concurrency = isWhole ? 1 : Math.min(MAX_CONCURRENCY, settings.uploadThreadNumPerLargeFile ?? best);
  return {
    concurrency,
    partBytes: concurrency === 1 ? file.sizeBytes : (settings.multipartUploadPartSize ?? FILES.partBytes),
  };
}

/** Parts grow where the store would not take so many. */
export function uploadLayout(settings: Tuning, limits: UploadLimits, sizeBytes: number): Layout {
  const bounded = (bytes: number): number => Math.min(MAX_UPLOAD_PART_BYTES, bytes);
  if (sizeBytes <= bounded(settings.multipartUploadThreshold ?? UPLOADS.thresholdBytes))
    return { partBytes: sizeBytes, concurrency: 1 };
  const wantedBytes = Math.max(limits.leastPartBytes, bounded(settings.multipartUploadPartSize ?? UPLOADS.partBytes));
  // Some stores take only whole MiB.
  const partBytes =
    wantedBytes * limits.maxParts >= sizeBytes ? wantedBytes : Math.ceil(sizeBytes / limits.maxParts / MIB) * MIB;
  const fitting = Math.max(2, Math.floor(MAX_UPLOAD_BYTES_IN_FLIGHT / partBytes));
  return {
    partBytes,
    concurrency: Math.min(MAX_CONCURRENCY, fitting, settings.uploadThreadNumPerLargeFile ?? UPLOADS.concurrency),
  };
}
