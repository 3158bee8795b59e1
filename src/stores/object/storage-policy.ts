// Chooses the class and the encryption of new objects.

import { randomUUID } from 'node:crypto';
import { hasKind, messageOf } from '../../model/ferry-error.ts';
import type { JobSettings } from '../../model/job.ts';
import { isBucket, serviceOf } from '../../model/location.ts';
import { providerOf } from '../../model/store-types.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import { temporaryFileName } from '../temporary-name.ts';
import type { Bucket } from './bucket.ts';
import type { Relay, StorageOptions } from './dialect.ts';

export type StorageSettings = Partial<
  Pick<JobSettings, 'source' | 'storageClass' | 'isServerSideEncryption' | 'destKmsKeyId'>
>;

/** Each pattern matches the classes that a provider's `storageClasses` have at the same index. Any other class is standard. */
const CLASS_PATTERNS = [
  /^$/,
  /IA$|^(COOL|COLD|NEARLINE|COLDLINE|GLACIER_IR|LINE)$/i,
  /^(GLACIER|ARCHIVE)$/i,
  /^(DEEP_?|COLD|DEEPCOLD)ARCHIVE$/i,
];

export class StoragePolicy {
  readonly #bucket: Bucket;
  readonly #settings: StorageSettings;
  #hasOwnKey: Promise<boolean> | undefined;

  constructor(bucket: Bucket, settings: StorageSettings) {
    this.#bucket = bucket;
    this.#settings = settings;
  }

  /** `sourceClass` is the class of the object that is copied, if it has one. */
  async forCopy(sourceClass: string | undefined): Promise<StorageOptions> {
    return { ...(await this.forOwnFile()), storageClass: this.#classFor(sourceClass) };
  }

  /** A request that names AES256 would override the bucket's own KMS key, so such a bucket is sent no encryption. */
  async forOwnFile(): Promise<StorageOptions> {
    const { destKmsKeyId, isServerSideEncryption } = this.#settings;
    if (destKmsKeyId !== undefined) return { encryption: { kmsKeyId: destKmsKeyId } };
    // Azure and Google encrypt every object, and have no header for it.
    if (!isServerSideEncryption || ['azure', 'gcs'].includes(serviceOf(this.#bucket.location))) return {};
    this.#hasOwnKey ??= this.#encryptsWithOwnKey().catch((error: unknown) => {
      this.#hasOwnKey = undefined;
      throw error;
    });
    return (await this.#hasOwnKey) ? {} : { encryption: {} };
  }

  #classFor(sourceClass: string | undefined): string | undefined {
    const { source, storageClass } = this.#settings;
    if (storageClass?.toLowerCase() !== 'keep') return storageClass;
    if (source === undefined || !isBucket(source)) return undefined;
    const service = serviceOf(this.#bucket.location);
    if (serviceOf(source) === service && sourceClass !== undefined) return sourceClass;
    const index = CLASS_PATTERNS.findIndex((pattern) => pattern.test(sourceClass ?? ''));
    return providerOf(service).storageClasses[Math.max(0, index)];
  }

  /** Whether the bucket encrypts by default, with anything but AES256. */
  async #encryptsWithOwnKey(): Promise<boolean> {
    const operation = this.#bucket.operation('look up the encryption of', '');
    try {
      const { text } = await this.#bucket.relay(
        operation,
        NEVER_ABORTED,
      )({ method: 'GET', key: '', query: { encryption: '' } });
      return (/<SSEAlgorithm>([^<]+)</.exec(text)?.[1] ?? 'AES256') !== 'AES256';
    } catch (error) {
      // A bucket without a default answers with an error.
      if (!hasKind(error, 'denied', 'unsupported')) throw error;
      if (/ConfigurationNotFound|NoSuchServerSideEncryption/.test(messageOf(error))) return false;
      return (await this.#encryptionOfNewUpload().catch(asRequiredAes256)) !== 'AES256';
    }
  }

  /** A login that may not read the bucket's settings still learns them from the start of an upload. */
  #encryptionOfNewUpload(): Promise<string> {
    const operation = this.#bucket.operation('write', temporaryFileName(randomUUID()));
    return this.#bucket.control(operation, NEVER_ABORTED, async (control, relay, key) => {
      let encryption = 'AES256';
      const watchingRelay: Relay = async (request) => {
        const reply = await relay(request);
        encryption = reply.headers[`${this.#bucket.dialect.headerPrefix}server-side-encryption`] ?? encryption;
        return reply;
      };
      const id = await control.startUpload(watchingRelay, key, {});
      await control.abort?.(relay, key, id).catch(() => {});
      return encryption;
    });
  }
}

/** A common bucket policy refuses every upload that does not name AES256. */
function asRequiredAes256(error: unknown): string {
  if (hasKind(error, 'denied')) return 'AES256';
  throw error;
}
