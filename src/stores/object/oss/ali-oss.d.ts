// Types for the public methods of ali-oss that ferry uses. The package has none of its own.

declare module 'ali-oss' {
  type Fields = Record<string, string>;

  export default class Client {
    constructor(options: { accessKeyId: string; accessKeySecret: string; region: string; bucket: string });
    getBucketVersioning(bucket: string): Promise<{ versionStatus?: string }>;
    initMultipartUpload(key: string): Promise<{ uploadId: string }>;
    listParts(
      key: string,
      uploadId: string,
      query: Fields,
    ): Promise<{ parts: Fields | Fields[]; isTruncated: string; nextPartNumberMarker: string }>;
    completeMultipartUpload(key: string, uploadId: string, parts: { number: number; etag: string }[]): Promise<unknown>;
    abortMultipartUpload(key: string, uploadId: string): Promise<unknown>;
    listUploads(query: Fields): Promise<{
      uploads: { name: string; uploadId: string }[];
      isTruncated: boolean;
      nextKeyMarker: string;
      nextUploadIdMarker: string;
    }>;
  }
}
