// Verifies a new copy against its source, before the copy is committed.

import { FerryError } from '../../model/ferry-error.ts';
import { differingHeader } from '../../model/headers.ts';
import type { AuditMode, JobSettings } from '../../model/job.ts';
import type { Loss } from '../../model/metadata.ts';
import type { Verification } from '../../model/outcome.ts';
import { compareTimes, formatTime } from '../../model/time.ts';
import type { FileWriter, WriteResult } from '../../stores/contract/destination.ts';
import type { SourceFile } from '../../stores/contract/source.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import type { ShardContext } from '../context.ts';
import { crc32cAfter, requireFirstChecksum, type Digest } from './digest.ts';

type VerifiedFile = Pick<SourceFile, 'sizeBytes' | 'mtimeUs' | 'headers'>;

export function coarserPrecisionUs({ source, destination }: ShardContext): number {
  return Math.max(source.capabilities.timePrecisionUs, destination.capabilities.timePrecisionUs);
}

/** Throws unless the bytes that were read have the checksums that the source, or its manifest, keeps for them. */
export function verifySourceChecksums(file: SourceFile, digest: Digest): void {
  for (const algorithm of ['md5', 'crc64'] as const) {
    const expected = file[algorithm];
    const actual = digest[algorithm];
    if (expected === undefined || actual === undefined || expected === actual) continue;
    const detail = `what was read has the ${algorithm.toUpperCase()} ${actual}, but the source says ${expected}`;
    const remedy = "if the store's checksums are not those of the content, set srcTrustChecksums=false";
    throw new FerryError('corrupt', `${detail}; ${remedy}`, { retryable: true, invalidatesCopy: true });
  }
  requireFirstChecksum(file, digest);
}

/** Checks what the store says about a finished copy, and returns what that proves. Throws `corrupt` at a difference. */
export function verifyWriteResult(
  context: ShardContext,
  file: VerifiedFile,
  digest: Digest,
  written: WriteResult,
): Verification {
  if (written.sizeBytes !== file.sizeBytes)
    throw mismatchError(`has ${written.sizeBytes} bytes, not ${file.sizeBytes}`);
  if (digest.crc64 !== undefined && (written.crc64 ?? digest.crc64) !== digest.crc64)
    throw mismatchError('has another CRC64');
  if (verificationModeFor(context.settings, file.mtimeUs) === 'simple') return written.verifiedChecksum ?? 'size';

  if (!hasItsTime(context, file, written)) {
    // The probe has found that this server cannot set times, and `notKept` counts them.
    if (context.settings.destination.type !== 'local' && context.profiles.destinations[0]?.keepsTimes === false)
      return 'size';
    const times = `${formatTime(written.mtimeUs)}, not ${formatTime(file.mtimeUs)}`;
    throw mismatchError(`has the time ${times}; auditMode=simple does not check times`);
  }
  const header = differingHeader(file.headers, written.headers);
  if (header !== undefined) throw mismatchError(`has another ${header}; auditMode=simple does not check headers`);
  return written.verifiedChecksum ?? 'size+time';
}

/** What a verified copy lacks, besides the metadata that `MetadataRecorder` counts. */
export function lossesOf(context: ShardContext, file: VerifiedFile, written: WriteResult): Loss[] {
  const losses: Loss[] = hasItsTime(context, file, written) ? [] : ['times'];
  if (differingHeader(file.headers, written.headers) !== undefined) losses.push('headers');
  return losses;
}

function hasItsTime(context: ShardContext, file: VerifiedFile, written: WriteResult): boolean {
  return compareTimes(written.mtimeUs, file.mtimeUs, coarserPrecisionUs(context)) === 0;
}

interface FinishedCopy {
  readonly writer: FileWriter;
  readonly written: WriteResult;
  readonly isResumed: boolean;
}

/**
 * Does `verifyWriteResult`. It also reads the copy back if that may hold other bytes than were read, or with
 * `auditMode=detailed` unless the store verified a checksum.
 */
export async function verifyCopy(
  context: ShardContext,
  file: SourceFile,
  digest: Digest,
  { writer, written, isResumed }: FinishedCopy,
): Promise<Verification> {
  const verification = verifyWriteResult(context, file, digest, written);
  const needsReadBack = written.verifiedChecksum === undefined && isDetailed(context.settings, file.mtimeUs);
  // A store that only appends keeps what the last attempt wrote past its checkpoint. The source's checksum has not seen that.
  const hasUncheckedBytes =
    isResumed && context.destination.capabilities.isSequential === true && (file.md5 ?? file.crc64) !== undefined;
  if (!needsReadBack && !written.hasHoles && !hasUncheckedBytes) return verification;
  let crc32c = 0;
  for await (const chunk of writer.readBack(file.isRemoved ? NEVER_ABORTED : context.signal)) {
    crc32c = crc32cAfter(crc32c, chunk);
    if (context.yielder.isDue) await context.yielder.yieldNow();
  }
  if (crc32c !== digest.crc32c) throw mismatchError('reads back with another checksum than was written');
  return 'read-back';
}

/** Whether the copy of a file with this time must be read back, unless its store verifies a checksum. */
export function isDetailed(settings: JobSettings, mtimeUs: number): boolean {
  return verificationModeFor(settings, mtimeUs) === 'detailed';
}

function verificationModeFor({ auditMode, isAuditAfterImport, lastModify }: JobSettings, mtimeUs: number): AuditMode {
  const isTooNew = lastModify > 0 && Math.floor(mtimeUs / 1e6) > lastModify;
  return isAuditAfterImport && !isTooNew ? auditMode : 'simple';
}

function mismatchError(detail: string): FerryError {
  return new FerryError('corrupt', `verification failed: the copy ${detail}`, {
    retryable: true,
    invalidatesCopy: true,
  });
}
