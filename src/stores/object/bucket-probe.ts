// A run's first contact with a destination bucket.

import { FerryError, hasKind, messageOf } from '../../model/ferry-error.ts';
import type { JobSettings } from '../../model/job.ts';
import { endpointOwnerOf } from '../../model/location.ts';
import type { ProbeResult } from '../contract/store.ts';
import { ignoreUnlessTransient, storeError, type Operation } from '../net/errors.ts';
import { textPathOf } from '../net/names.ts';
import { temporaryFileName } from '../temporary-name.ts';
import type { Bucket } from './bucket.ts';
import { BY_CRC32C, checksCrc32c } from './crc32c-parts.ts';
import type { Fields, Relay, StorageOptions } from './dialect.ts';
import { StoragePolicy } from './storage-policy.ts';
import { TEST_CONTENT, TEST_CONTENT_MD5, withTestObject } from './test-object.ts';

const TEST_TIME_US = 1_600_000_001_999_999;

export async function probeBucket(
  bucket: Bucket,
  settings: JobSettings,
  tag: string,
  signal: AbortSignal,
): Promise<ProbeResult> {
  await bucket.check(signal);
  const operation = bucket.operation('write', temporaryFileName(tag));
  if (settings.migrateVersions && !(await bucket.isVersioned(signal)))
    throw storeError(
      'unsupported',
      'migrateVersions needs a bucket with versioning enabled',
      bucket.operation('write', ''),
    );
  const policy = new StoragePolicy(bucket, settings);
  const { profile, warnings } = await probeUpload(bucket, await policy.forCopy(undefined), operation, signal);
  await abortLeftUploads(bucket, operation, signal).catch(ignoreUnlessTransient);
  if (await keepsMetadata(bucket, await policy.forOwnFile(), operation, signal)) return { profile, warnings };
  const loss = "the store drops the metadata of objects, which holds each file's time, mode and owner";
  if (settings.auditMode !== 'simple' && settings.isAuditAfterImport)
    throw new FerryError('unsupported', `${loss}; set auditMode=simple to copy without it`);
  return { profile, warnings: [...warnings, loss] };
}

/** Tests the permission to write with uploads that are never completed, so no object appears. */
function probeUpload(
  bucket: Bucket,
  storage: StorageOptions,
  operation: Operation,
  signal: AbortSignal,
): Promise<ProbeResult> {
  const { dialect } = bucket;
  const headers = dialect.uploadHeaders({}, 0, storage, false);
  return bucket.control(operation, signal, async (control, relay, key) => {
    const warnings = new Set<string>();
    const abort = async (id: string): Promise<void> =>
      control
        .abort?.(relay, key, id)
        .catch((error: unknown) => void warnings.add(`unfinished uploads cannot be removed: ${messageOf(error)}`));

    const replies: Fields[] = [];
    const watchingRelay: Relay = async (request) => {
      const reply = await relay(request);
      replies.push(reply.headers);
      return reply;
    };
    const id = await control.startUpload(watchingRelay, key, headers);
    const partHeaders = { ...dialect.partHeaders?.(storage), 'content-md5': TEST_CONTENT_MD5.toString('base64') };
    const request = { method: 'PUT', key, query: dialect.partQuery(id, 1), headers: partHeaders, body: TEST_CONTENT };
    // With a KMS key, a part needs the permission to decrypt, which a job of small files can do without.
    const part = await watchingRelay(request)
      .catch((error: unknown) => {
        if (!hasKind(error, 'denied') || bucket.location.type === 'azure') throw error;
        warnings.add(`large files cannot be uploaded: ${messageOf(error)}`);
        return { headers: {} };
      })
      .finally(() => abort(id));
    if (storage.encryption?.kmsKeyId !== undefined) requireKmsKey(bucket, replies);
    const { md5, crc64 } = bucket.checksumsOf(part.headers);
    // Azure's encryption has no bearing on its MD5s.
    const reportsChecksums =
      bucket.location.type === 'azure' || crc64 !== undefined || md5 === TEST_CONTENT_MD5.toString('hex');

    // This is an upload of its own, because Garage 2.2 crashes at a part that lacks the checksum which its upload names.
    const idByCrc32c = dialect.mayCheckCrc32c
      ? await control.startUpload(relay, key, { ...headers, ...BY_CRC32C }).catch(() => undefined)
      : undefined;
    const isByCrc32c =
      idByCrc32c !== undefined &&
      (await checksCrc32c(bucket, idByCrc32c, operation, signal).finally(() => abort(idByCrc32c)));
    return { profile: { checksCrc32c: isByCrc32c, reportsChecksums }, warnings: [...warnings] };
  });
}

/** A private server may ignore the headers for KMS, and keep the content in the clear. */
function requireKmsKey(bucket: Bucket, replies: readonly Fields[]): void {
  const isConfirmed = replies.some((reply) =>
    Object.entries(reply).some(([name, value]) =>
      name.endsWith('server-side-encryption') ? /kms/i.test(value) : name === 'x-ms-encryption-scope',
    ),
  );
  const provider = endpointOwnerOf(bucket.location);
  if (!isConfirmed && !['s3', 'oss', 'azure', 'gcs'].includes(provider ?? ''))
    throw new FerryError('unsupported', 'the store does not confirm that it encrypts with destKmsKeyId');
}

/** An earlier probe that was cut short may have left uploads. */
function abortLeftUploads(bucket: Bucket, operation: Operation, signal: AbortSignal): Promise<void> {
  return bucket.control(operation, signal, async (control, relay, key) => {
    for (const id of (await control.listUploads?.(relay, key)) ?? []) await control.abort?.(relay, key, id);
  });
}

/**
 * This takes a visible object. So it is not tested at the providers' own endpoints, which all keep metadata, or where the
 * object might stay. `KeptHeaders` notices a loss there at the first copy.
 */
async function keepsMetadata(
  bucket: Bucket,
  storage: StorageOptions,
  operation: Operation,
  signal: AbortSignal,
): Promise<boolean> {
  if (isProvidersOwn(bucket)) return true;
  try {
    if (await bucket.isVersioned(signal).catch(ignoreUnlessTransient)) return true;
    await bucket.relay(operation, signal)({ method: 'DELETE', key: textPathOf(operation) });
  } catch (error) {
    if (hasKind(error, 'denied', 'unsupported')) return true;
    if (!hasKind(error, 'not-found')) throw error;
  }
  const headers = bucket.dialect.uploadHeaders({}, TEST_TIME_US, storage, true);
  const reply = await withTestObject(bucket, operation, headers, signal, () =>
    bucket.head(operation, signal).catch(ignoreUnlessTransient),
  );
  return reply === undefined || bucket.statusIn(reply).mtimeUs === TEST_TIME_US;
}

function isProvidersOwn({ location }: Bucket): boolean {
  return location.customDomain === true || endpointOwnerOf(location) !== undefined;
}
