// The part of ali-oss that ferry uses. The package has no types.

declare module 'ali-oss' {
  type Fields = Record<string, string>;

  /** What its methods hand to `request`. */
  export interface Parameters {
    method: string;
    subres?: string | Fields;
    query?: Fields;
    content?: string;
  }

  export default class Client {
    constructor(options: { accessKeyId: string; accessKeySecret: string; region: string; bucket: string });
    authorizationV4(
      method: string,
      request: { headers: Fields; queries: Record<string, string | null> },
      bucket: string,
      key: string,
    ): string;
    request(parameters: Parameters): Promise<object>;
    parseXML(text: string): Promise<unknown>;
    getBucketVersioning(bucket: string): Promise<{ versionStatus?: string }>;
    initMultipartUpload(key: string): Promise<{ uploadId: string }>;
    listParts(
      key: string,
      uploadId: string,
      query: Fields,
    ): Promise<{ parts: Fields | Fields[]; isTruncated: string; nextPartNumberMarker: string }>;
    completeMultipartUpload(key: string, uploadId: string, parts: { number: number; etag: string }[]): Promise<unknown>;
    abortMultipartUpload(key: string, uploadId: string): Promise<unknown>;
    listUploads(query: Fields): Promise<{ uploads: { name: string; uploadId: string }[] }>;
  }
}
