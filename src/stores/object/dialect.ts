// What sets one object store apart from another. The rest of this folder is the same for all.

import type { ObjectHeaders } from '../../model/headers.ts';
import type { JobSettings } from '../../model/job.ts';
import type { SourceFile, UploadLimits } from '../contract.ts';
import type { HttpRequest, Sending } from '../net/http-client.ts';

export type Fields = Readonly<Record<string, string>>;

/** A request, before it is addressed and signed. */
export interface Call extends Sending {
  readonly method: string;
  /** Empty for the bucket itself. */
  readonly key: string;
  readonly query?: Fields;
  readonly headers?: Fields;
}

export type Storage = Pick<JobSettings, 'storageClass' | 'isServerSideEncryption'>;

export interface Dialect {
  readonly limits: UploadLimits;
  /** The start of its own headers, such as `x-amz-`. */
  readonly headerPrefix: string;
  /** Some stores of this kind check parts by their CRC32C. */
  readonly mayCheckCrc32c?: boolean;
  sign(call: Call, now: Date): Promise<HttpRequest> | HttpRequest;
  /** Lists at most one key. */
  peekQuery(prefix: string): Fields;
  partQuery(uploadId: string, number: number): Fields;
  /** For the request that gives an object its headers. */
  storingHeaders(headers: ObjectHeaders, mtimeUs: number, storage: Storage, isWhole: boolean): Fields;
  /** Of an object or a part, from the headers of a reply about it. */
  checksumsOf(reply: Fields): Pick<SourceFile, 'md5' | 'crc64'>;
  /** Headers that let a write through only while the key has this ETag, or with undefined no object. */
  conditionOn(etag: string | undefined): Fields;
  /** Why it would not keep a key as it is. */
  objectionTo?(key: string): string | undefined;
  /** Loads the vendor's library, which a thread that only moves small files never needs. */
  control(): Promise<Control>;
}

/** Carries out a call that a library has made up, and resolves with the whole reply. */
export type Relay = (call: Call) => Promise<{ status: number; headers: Fields; text: string }>;

export interface Listed {
  readonly key: string;
  readonly sizeBytes: number;
  readonly modifiedMs: number;
  readonly etag: string;
  readonly versionId?: string;
  /** In a listing of versions, which gives each key's newest first. */
  readonly isLatest?: boolean;
  readonly isDeleteMarker?: boolean;
  /** It reads as its target, whose changes no listing of the link shows. */
  readonly isLink?: boolean;
}

export interface Listing {
  readonly objects: readonly Listed[];
  readonly prefixes: readonly string[];
  /** Keys and prefixes are URL-encoded. */
  readonly isEncoded: boolean;
  /** Present unless this page is the last. */
  readonly next?: Fields;
}

/** What a store says of a part that it has. */
export interface SentPart {
  readonly etag: string;
  /** In base64, where that is what the upload is checked by. */
  readonly crc32c?: string;
}

/** All that is said in XML. */
export interface Control {
  /** One level of keys. `from` is empty, or an earlier page's `next`. */
  list(relay: Relay, prefix: string, from: Fields): Promise<Listing>;
  listVersions?(relay: Relay, prefix: string, from: Fields): Promise<Listing>;
  isVersioned?(relay: Relay): Promise<boolean>;
  begin(relay: Relay, key: string, headers: Fields): Promise<string>;
  /** Each part that has arrived, by number. */
  parts(relay: Relay, key: string, uploadId: string): Promise<Map<number, SentPart>>;
  complete(relay: Relay, key: string, uploadId: string, parts: readonly SentPart[], headers: Fields): Promise<void>;
  abort?(relay: Relay, key: string, uploadId: string): Promise<void>;
  /** The ids of a key's unfinished uploads. */
  uploadsOf?(relay: Relay, key: string): Promise<string[]>;
}

/** A key or a marker from a listing that may have encoded it. */
export function decodedKey(key: string, isEncoded: boolean): string {
  return isEncoded ? decodeURIComponent(key.replaceAll('+', ' ')) : key;
}
