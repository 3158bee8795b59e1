import { isDeepStrictEqual } from 'node:util';
import { lookup } from 'mrmime';
import { hasKind } from '../../model/ferry-error.ts';
import { METADATA_PREFIX, type ObjectHeaders, type Tags } from '../../model/headers.ts';
import type { JobSettings } from '../../model/job.ts';
import type { TargetMetadata } from '../../model/metadata.ts';
import type { TrashedFile } from '../../model/outcome.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import type { StoreProfile } from '../../model/store-profile.ts';
import type {
  DestinationCapabilities,
  FileWriter,
  ObjectDestination,
  SavedUpload,
  ServerCopyOptions,
  UploadLimits,
  UploadOptions,
  WriteResult,
} from '../contract/destination.ts';
import type { SourceFile } from '../contract/source.ts';
import type { FileStat, ProbeResult, VersionHistory } from '../contract/store.ts';
import { changedError, storeError, type Operation } from '../net/errors.ts';
import { probeBucket } from './bucket-probe.ts';
import type { Bucket } from './bucket.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import { KeptHeaders } from './kept-headers.ts';
import { KeyFoldingGuard } from './key-folding.ts';
import { replaceHeaders } from './object-copy.ts';
import { COPY_OF, LEFT_OUT, metadataOf } from './object-headers.ts';
import { ObjectMover } from './object-mover.ts';
import { BUCKET_CONCURRENCY } from './object-source.ts';
import { objectMetadataFor, withPosixHeaders } from './posix-headers.ts';
import { RangeLister } from './range-lister.ts';
import { ServerCopier } from './server-copy.ts';
import { StoragePolicy } from './storage-policy.ts';
import { setTags } from './tags.ts';
import { abortRecorded, findUpload, startUpload } from './upload-records.ts';
import { PartBuffers, MultipartUpload, WholeUpload, type UploadTarget } from './uploads.ts';

/** A bucket with Object Lock takes no upload without a checksum. */
const EMPTY_MD5 = { 'content-md5': '1B2M2Y8AsgTpgAmY7PhCfg==' };

export class BucketDestination implements ObjectDestination {
  readonly kind = 'object';
  readonly capabilities: DestinationCapabilities;
  readonly uploadLimits: UploadLimits;
  readonly #bucket: Bucket;
  readonly #mover: ObjectMover;
  readonly #settings: JobSettings;
  readonly #checksCrc32c: boolean;
  readonly #storage: StoragePolicy;
  readonly #folding: KeyFoldingGuard;
  readonly #ranges: RangeLister;
  readonly #buffers = new PartBuffers();
  readonly #keptHeaders = new KeptHeaders();
  readonly #serverCopier = new ServerCopier();

  constructor(bucket: Bucket, settings: JobSettings, profile: StoreProfile) {
    this.capabilities = { timePrecisionUs: 1, concurrency: BUCKET_CONCURRENCY };
    this.uploadLimits = bucket.dialect.limits;
    this.#bucket = bucket;
    this.#storage = new StoragePolicy(bucket, settings);
    this.#mover = new ObjectMover(bucket, this.#storage);
    this.#folding = new KeyFoldingGuard(bucket, this.#storage);
    this.#ranges = new RangeLister(bucket, settings.migrateVersions);
    this.#settings = settings;
    this.#checksCrc32c = profile.checksCrc32c === true;
  }

  probe(tag: string, signal: AbortSignal): Promise<ProbeResult> {
    return probeBucket(this.#bucket, this.#settings, tag, signal);
  }

  check(signal: AbortSignal): Promise<void> {
    return this.#bucket.check(signal);
  }

  /** A key that the store would fold shows another key's object, which no policy must take for this path's copy. */
  async stat(path: RelativePath, signal: AbortSignal): Promise<FileStat | undefined> {
    const found = await this.#bucket.statObject(path, signal);
    if (found !== undefined) await this.#folding.requireKept(path, this.#bucket.operation('write', path));
    return found;
  }

  /** An archived object cannot be changed, and the credentials may not allow it. The object then stays as it is. */
  async setFileMetadata(
    path: RelativePath,
    file: FileStat,
    target: TargetMetadata,
    signal: AbortSignal,
  ): Promise<FileStat> {
    const bucket = this.#bucket;
    const headers = withPosixHeaders(file.headers ?? {}, objectMetadataFor(target), file.kind === 'symlink');
    if (isDeepStrictEqual(headers, file.headers)) return file;
    const operation = bucket.operation('set the metadata of', path);
    const original = await bucket.head(operation, signal);
    if (original === undefined || bucket.statusIn(original).identity !== file.identity) throw changedError(operation);
    // A new version of each object that has no mode yet would double the size of a bucket with versioning.
    const isVersioned = (original[`${bucket.dialect.headerPrefix}version-id`] ?? 'null') !== 'null';
    if (isVersioned && file.metadata === undefined && this.#settings.preserve.length === 0) return file;
    await replaceHeaders(bucket, { from: operation, to: operation, original, headers, signal }).catch(
      (error: unknown) => {
        if (!hasKind(error, 'denied', 'unsupported', 'archived')) throw error;
      },
    );
    const changed = await this.stat(path, signal);
    if (changed?.sizeBytes !== file.sizeBytes) throw changedError(operation);
    return changed;
  }

  async move(from: RelativePath, to: RelativePath, mayReplace: boolean, signal: AbortSignal): Promise<void> {
    await this.#folding.requireKept(to, this.#bucket.operation('write', to));
    return this.#mover.move(from, to, mayReplace, signal);
  }

  moveToTrash(path: RelativePath, runFolder: string, signal: AbortSignal): Promise<TrashedFile | undefined> {
    return this.#mover.moveToTrash(path, runFolder, signal);
  }

  removeDirectory(path: RelativePath, signal: AbortSignal): Promise<boolean> {
    return this.#mover.removeDirectory(path, signal);
  }

  async versionsOf(path: RelativePath, signal: AbortSignal): Promise<VersionHistory> {
    const history = await this.#bucket.historyOf(path, signal);
    const newest = history.versions.at(-1);
    const reply = newest && (await this.#bucket.head(this.#bucket.operation('look up', path), signal, newest.id));
    const { copyOf, leftOutVersions } = metadataOf(reply ?? {}, this.#bucket.dialect.headerPrefix);
    return { ...history, copyOf, leftOutVersions };
  }

  async putDeleteMarker(path: RelativePath, signal: AbortSignal): Promise<void> {
    const operation = this.#bucket.operation('put a delete marker over', path);
    await this.#folding.requireKept(path, operation);
    await this.#bucket.control(operation, signal, async (control, relay, key) => {
      // Without versioning, the same request would delete the object for good.
      if (!(await control.isVersioned?.(relay)))
        throw storeError('unavailable', "the bucket's versioning has been suspended", operation);
      await relay({ method: 'DELETE', key });
    });
  }

  prefetch(directories: readonly RelativePath[], signal: AbortSignal): Promise<void> {
    return this.#ranges.prefetch(directories, signal);
  }

  async putDirectoryMarker(path: RelativePath, mtimeUs: number, signal: AbortSignal): Promise<void> {
    const bucket = this.#bucket;
    const operation = bucket.operationIn('write', path);
    bucket.requireValidKey(operation);
    await this.#folding.requireKept(`${path}/`, operation);
    if (this.#ranges.take(path) !== undefined || (await bucket.hasKeysIn(path, this.#settings.migrateVersions, signal)))
      return;
    if (await bucket.hasFolderBlob(path, signal)) return;
    await this.#putEmpty(operation, {}, mtimeUs, signal).catch(async (error: unknown) => {
      // Data Lake storage takes no name that ends with `/`, and makes a directory of a blob that is marked as one.
      if (bucket.location.type !== 'azure' || !hasKind(error, 'invalid-name', 'unsupported')) throw error;
      if ((await bucket.statObject(path, signal)) !== undefined) throw error;
      await this.#putEmpty(
        bucket.operation('write', path),
        { [`${METADATA_PREFIX}hdi_isfolder`]: 'true' },
        mtimeUs,
        signal,
      );
    });
  }

  async beginUpload(path: RelativePath, upload: UploadOptions, signal: AbortSignal): Promise<FileWriter> {
    const target = await this.#targetOf(path, upload, signal);
    const { partBytes } = upload;
    if (partBytes >= upload.original.sizeBytes) return new WholeUpload(target);
    return new MultipartUpload(
      target,
      await startUpload(target, { partBytes, isByCrc32c: this.#checksCrc32c }),
      this.#buffers,
    );
  }

  async resumeUpload(
    { path, state }: SavedUpload,
    writtenBytes: number,
    upload: UploadOptions,
    signal: AbortSignal,
  ): Promise<FileWriter> {
    const target = await this.#targetOf(path, upload, signal);
    const found = await findUpload(target, state, upload);
    if (found === undefined || found.parts.size * upload.partBytes < writtenBytes)
      throw storeError('not-found', 'its upload is gone', target.operation);
    return new MultipartUpload(target, found, this.#buffers);
  }

  async copyObject(
    path: RelativePath,
    file: SourceFile,
    options: ServerCopyOptions,
    signal: AbortSignal,
  ): Promise<WriteResult | undefined> {
    return this.#serverCopier.copy(await this.#targetOf(path, options, signal), file, options);
  }

  setTags(path: RelativePath, versionId: string | undefined, tags: Tags, signal: AbortSignal): Promise<boolean> {
    const operation = this.#bucket.operation('set the tags of', path);
    // Naming a version takes a further permission, and only a job that writes several needs that.
    return setTags(
      { bucket: this.#bucket, operation, versionId: this.#settings.migrateVersions ? versionId : undefined },
      tags,
      signal,
    );
  }

  abortUpload({ path, state }: SavedUpload, signal: AbortSignal): Promise<void> {
    return abortRecorded(this.#bucket, this.#bucket.operation('give up the upload of', path), state, signal);
  }

  close(): void {
    this.#bucket.close();
  }

  async #putEmpty(operation: Operation, metadata: ObjectHeaders, mtimeUs: number, signal: AbortSignal): Promise<void> {
    const key = this.#bucket.requireValidKey(operation);
    const headers = this.#bucket.dialect.uploadHeaders(metadata, mtimeUs, await this.#storage.forOwnFile(), true);
    const send = this.#bucket.relay(operation, signal);
    await send({ method: 'PUT', key, headers: { ...headers, ...EMPTY_MD5 }, body: Buffer.alloc(0) });
  }

  async #targetOf(path: RelativePath, upload: UploadOptions, signal: AbortSignal): Promise<UploadTarget> {
    const bucket = this.#bucket;
    const { original, recordsMd5, leftOutVersions } = upload;
    const operation = bucket.operation('write', path);
    const key = bucket.requireValidKey(operation);
    await this.#folding.requireKept(path, operation);
    const storage = await this.#storage.forCopy(original.storageClass);
    const metadata = upload.metadata && objectMetadataFor(upload.metadata);
    const headers = {
      'content-type': lookup(key) ?? 'application/octet-stream',
      ...withPosixHeaders(original.headers ?? {}, metadata, upload.isLink),
    };
    const versionHeaders = this.#settings.migrateVersions && {
      [COPY_OF]: original.versionKey ?? '',
      ...(leftOutVersions && { [LEFT_OUT]: leftOutVersions.join(' ') }),
    };
    const headersOf: UploadTarget['headersOf'] = (wholeMd5) => {
      const md5 = recordsMd5 ? wholeMd5 || original.md5 : undefined;
      const all = { ...(md5 && { [`${METADATA_PREFIX}md5`]: md5 }), ...headers, ...versionHeaders };
      return bucket.dialect.uploadHeaders(all, original.mtimeUs, storage, wholeMd5 !== undefined);
    };
    const partHeaders = bucket.dialect.partHeaders?.(storage);
    return {
      bucket,
      operation,
      key,
      upload,
      // Once the source has removed the file, a pause must not cut off its only copy.
      get signal() {
        return original.isRemoved ? NEVER_ABORTED : signal;
      },
      metadata,
      headers,
      headersOf,
      partHeaders,
      keptHeaders: this.#keptHeaders,
    };
  }
}
