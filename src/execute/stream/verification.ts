import { FerryError } from '../../model/ferry-error.ts';
import { differingHeader } from '../../model/headers.ts';
import type { AuditMode, JobSettings } from '../../model/job.ts';
import type { Verification } from '../../model/outcome.ts';
import { compareTimes, formatTime } from '../../model/time.ts';
import type { SourceFile, WriteResult, FileWriter } from '../../stores/contract.ts';
import type { Stores } from '../../stores/open.ts';
import { CRC32C } from '../../util/crc.ts';
import type { TransferContext } from '../context.ts';
import type { Digest } from './digest.ts';

export function coarserPrecisionUs({ source, destination }: Stores): number {
  return Math.max(source.capabilities.timePrecisionUs, destination.capabilities.timePrecisionUs);
}

/** Checks what a store says of a finished temporary against its source, and says how. Throws `corrupt` if they differ. */
export function auditStored(
  context: TransferContext,
  file: Pick<SourceFile, 'sizeBytes' | 'mtimeUs' | 'headers'>,
  digest: Digest,
  stored: WriteResult,
): Verification {
  const mode = modeFor(context.settings, file.mtimeUs);
  if (stored.sizeBytes !== file.sizeBytes) throw mismatch(`has ${stored.sizeBytes} bytes, not ${file.sizeBytes}`);
  if (digest.crc64 !== undefined && (stored.crc64 ?? digest.crc64) !== digest.crc64)
    throw mismatch('has another CRC64');
  if (mode === 'simple') return stored.verifiedChecksum ?? 'size';

  if (compareTimes(stored.mtimeUs, file.mtimeUs, coarserPrecisionUs(context)) !== 0) {
    const [kept, wanted] = [stored, file].map(({ mtimeUs }) => formatTime(mtimeUs));
    throw mismatch(`has the time ${kept}, not ${wanted}; auditMode=simple does not check times`);
  }
  const header = differingHeader(file.headers, stored.headers);
  if (header !== undefined) throw mismatch(`has another ${header}; auditMode=simple does not check headers`);
  return stored.verifiedChecksum ?? 'size+time';
}

/** The same, and it reads the temporary back where the audit mode asks for proof and the store gave none. */
export async function audit(
  context: TransferContext,
  file: SourceFile,
  digest: Digest,
  temporary: FileWriter,
  stored: WriteResult,
): Promise<Verification> {
  const verification = auditStored(context, file, digest, stored);
  if (stored.verifiedChecksum !== undefined || modeFor(context.settings, file.mtimeUs) !== 'detailed')
    return verification;

  let crc32c = 0;
  for await (const chunk of temporary.readBack(context.signal)) {
    crc32c = CRC32C.of(chunk, crc32c);
    if (context.yielder.isDue) await context.yielder.yieldNow();
  }
  if (crc32c !== digest.crc32c) throw mismatch('reads back with another checksum than was written');
  return 'read-back';
}

/** Throws `corrupt` unless what was read has the checksums that its store keeps. */
export function checkRead(file: SourceFile, digest: Digest): void {
  for (const algorithm of ['md5', 'crc64'] as const) {
    const [kept, read] = [file[algorithm], digest[algorithm]];
    if (kept === undefined || read === undefined || kept === read) continue;
    const detail = `what was read has the ${algorithm.toUpperCase()} ${read}, but the source says ${kept}`;
    throw new FerryError('corrupt', detail, { retryable: true, invalidatesCopy: true });
  }
}

export function modeFor(settings: JobSettings, mtimeUs: number): AuditMode {
  const { jobType, auditMode, isAuditAfterImport, lastModify } = settings;
  // The other two keys say what is checked after a copy, and an audit job makes none.
  if (jobType === 'audit') return auditMode;
  const isTooNew = lastModify > 0 && Math.floor(mtimeUs / 1e6) > lastModify;
  return isAuditAfterImport && !isTooNew ? auditMode : 'simple';
}

function mismatch(detail: string): FerryError {
  return new FerryError('corrupt', `the audit failed: the copy ${detail}`, { retryable: true, invalidatesCopy: true });
}
