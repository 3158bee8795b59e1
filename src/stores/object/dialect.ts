// A dialect is what one kind of object store does differently from the others. The other files in this directory serve
// all kinds.

import type { ObjectHeaders } from '../../model/headers.ts';
import type { BucketLocation } from '../../model/location.ts';
import type { UploadLimits } from '../contract/destination.ts';
import type { ObjectOrigin, SourceFile } from '../contract/source.ts';
import type { HttpRequest, SendOptions } from '../net/http-client.ts';
import type { RenewingLogin } from './renewing-login.ts';

/** HTTP headers or query parameters, by name. */
export type Fields = Readonly<Record<string, string>>;

/** A request to a bucket, before it is addressed and signed. */
export interface BucketRequest extends SendOptions {
  readonly method: string;
  /** The key is empty in a request about the bucket itself. */
  readonly key: string;
  readonly query?: Fields;
  readonly headers?: Fields;
}

/** How a new object is stored. Where a field is absent, the bucket's own default applies. */
export interface StorageOptions {
  readonly storageClass?: string;
  /** Without a key, the store uses AES256 with a key of its own. */
  readonly encryption?: { readonly kmsKeyId?: string };
}

export interface RestoreOptions {
  readonly days: number;
  readonly tier: 'Expedited' | 'Standard' | 'Bulk';
}

export type CopySource = Pick<ObjectOrigin, 'bucket' | 'key' | 'versionId' | 'etag'>;

export interface Dialect {
  readonly limits: UploadLimits;
  /** A larger object is copied within the store in parts of this size. */
  readonly maxCopyBytes: number;
  /** The prefix of the store's own headers, such as `x-amz-`. */
  readonly headerPrefix: string;
  /** Some stores of this kind verify parts by their CRC32C. The probe finds out whether this one does. */
  readonly mayCheckCrc32c?: boolean;
  /** The headers of each request for content. They keep the store from changing how the content is encoded. */
  readonly readHeaders: Fields;
  /** The query that reads or sets an object's tags, the root element of their XML, and the header that counts them. */
  readonly tagging?: { readonly query: Fields; readonly root: string; readonly countHeader: string };
  /** It is absent if the credentials are fixed. */
  readonly login?: Pick<RenewingLogin<unknown>, 'renewAfterRefusal' | 'close'>;
  sign(request: BucketRequest, now: Date): Promise<HttpRequest> | HttpRequest;
  /** Returns the query of a listing of at most one key. */
  firstKeyQuery(prefix: string): Fields;
  partQuery(uploadId: string, partNumber: number): Fields;
  /**
   * Returns the headers that give an object its metadata. `isWhole` means that the same request carries all the
   * content.
   */
  uploadHeaders(headers: ObjectHeaders, mtimeUs: number, storage: StorageOptions, isWhole: boolean): Fields;
  /** The headers that each part of an upload needs, and each change of metadata. */
  partHeaders?(storage: StorageOptions): Fields;
  /** Adds to the headers of a reply those that the store gives under names of its own. */
  completeReply?(reply: Record<string, string>): void;
  storageClassOf(reply: Fields): string | undefined;
  /** Whether an object must be restored before it can be read, as far as the headers of its HEAD show. */
  archiveStateOf(reply: Fields): 'archived' | 'restoring' | undefined;
  restoreRequest(reply: Fields, options: RestoreOptions): Omit<BucketRequest, 'key'>;
  /** Reads the checksums of an object or a part from the headers of a reply. */
  checksumsOf(reply: Fields): Pick<SourceFile, 'md5' | 'crc64'>;
  /** Returns headers that allow a write only while the key has this ETag or, for undefined, has no object. */
  conditionOn(etag: string | undefined): Fields;
  /** Returns the headers that make a PUT copy this object, on the condition that it has not changed. */
  copySourceHeaders(source: CopySource): Promise<Fields> | Fields;
  /** Returns the headers that give a copy the class and the encryption of the object whose HEAD gave `original`. */
  sameStorageHeaders(original: Fields): Fields;
  /** Returns the further headers of a copy in one request that is to have the request's metadata, and no tags. */
  replacingHeaders(sourceMd5: string | undefined): Fields;
  /** A part of an upload can be a range of another object. */
  readonly copiesParts: boolean;
  /** The header that gives an object its ACL, in a store whose ACLs are single words. */
  readonly cannedAclHeader?: string;
  /** The query of a PUT that replaces an object's user metadata. Without it, the object is copied onto itself. */
  readonly metadataQuery?: Fields;
  /** Unset, it is 1,024. */
  readonly maxKeyBytes?: number;
  /** Returns the reason why the store would reject or alter the key, or undefined if the key is valid. */
  keyProblem?(key: string): string | undefined;
  /** Loads the vendor's SDK. It is loaded on demand, since a thread that copies only small files never needs it. */
  control(): Promise<ControlApi>;
}

/** Signs, sends and retries a request, such as one that an SDK has built, and resolves with the whole reply. */
export type Relay = (request: BucketRequest) => Promise<{ status: number; headers: Fields; text: string }>;

export interface ListedObject {
  readonly key: string;
  readonly sizeBytes: number;
  readonly modifiedMs: number;
  readonly etag: string;
  readonly versionId?: string;
  /** Only a listing of versions has this field. Such a listing gives each key's newest version first. */
  readonly isLatest?: boolean;
  readonly isDeleteMarker?: boolean;
  /** The object is an OSS symbolic link. Reading it returns its target, whose changes the listing does not show. */
  readonly isLink?: boolean;
  /** The object is an Azure blob that stands for the directory of its name. */
  readonly isFolder?: boolean;
  readonly isArchived?: boolean;
}

export interface ObjectListing {
  readonly objects: readonly ListedObject[];
  readonly prefixes: readonly string[];
  /** Whether the keys and prefixes are URL-encoded. */
  readonly isEncoded: boolean;
  /**
   * The cursor of the next page, or undefined on the last. Its field names are stored in the ledger and must not
   * change.
   */
  readonly next?: Fields;
}

/** Asks for one page of the keys that start with `prefix`. */
export interface ListRequest {
  readonly prefix: string;
  /** It is empty, or an earlier page's `next`. */
  readonly from: Fields;
  /** Without this, the keys that have a further `/` are rolled up into `prefixes`. */
  readonly isFlat?: boolean;
}

/** A part of a multipart upload that the store has received. */
export interface SentPart {
  readonly etag: string;
  /** The part's CRC32C in base64, if the upload is verified by CRC32C. */
  readonly crc32c?: string;
}

/**
 * The requests whose bodies are XML: listings, versioning and multipart uploads. The vendor's SDK builds each request
 * and parses its reply, and the relay sends it.
 */
export interface ControlApi {
  list(relay: Relay, request: ListRequest): Promise<ObjectListing>;
  listVersions?(relay: Relay, request: ListRequest): Promise<ObjectListing>;
  isVersioned?(relay: Relay): Promise<boolean>;
  /** Returns the key prefix of each lifecycle rule that deletes old versions. */
  prefixesWithExpiringVersions?(relay: Relay): Promise<string[]>;
  /** Starts a multipart upload and returns its id. */
  startUpload(relay: Relay, key: string, headers: Fields): Promise<string>;
  /** Returns the parts that the store has received, by part number. */
  listParts(relay: Relay, key: string, uploadId: string): Promise<Map<number, SentPart>>;
  complete(relay: Relay, key: string, uploadId: string, parts: readonly SentPart[], headers: Fields): Promise<void>;
  abort?(relay: Relay, key: string, uploadId: string): Promise<void>;
  /** Returns the ids of the key's unfinished uploads. */
  listUploads?(relay: Relay, key: string): Promise<string[]>;
}

/** Decodes a key or a marker from a listing. */
export function decodeKey(key: string, isEncoded: boolean): string {
  return isEncoded ? decodeURIComponent(key.replaceAll('+', ' ')) : key;
}

/** What a dialect's `open-dialect.ts` exports. */
export type DialectOpener = (location: BucketLocation) => Dialect | Promise<Dialect>;
