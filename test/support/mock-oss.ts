// A mock of Alibaba's OSS, written from its API reference. It shares no code with ferry or with any SDK, and checks V4
// signatures itself. It accepts any object key, so tests also use it for keys that MinIO cannot hold.

import { createHash, createHmac, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';

const REGION = 'cn-test';
const STORED_HEADERS =
  /^(content-(type|encoding|language|disposition)|cache-control|expires|x-oss-(meta-.*|storage-class|server-side-encryption(-key-id)?|object-acl))$/;
const STORAGE_HEADERS = /^x-oss-(storage-class|server-side-encryption(-key-id)?|object-acl)$/;

const encode = (text) =>
  encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
const md5 = (bytes, encoding) => createHash('md5').update(bytes).digest(encoding);
const wholeSecond = () => new Date(new Date().setMilliseconds(0));
const byBytes = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b));
const xml = (name, fields) =>
  `<${name}>${Object.entries(fields)
    .flatMap(([tag, values]) =>
      [values ?? []]
        .flat()
        .map((value) =>
          typeof value === 'object'
            ? xml(tag, value)
            : `<${tag}>${String(value).replace(/[&<]/g, (mark) => `&#${mark.charCodeAt(0)};`)}</${tag}>`,
        ),
    )
    .join('')}</${name}>`;

const CRC_TABLE = Array.from({ length: 256 }, (_, byte) => {
  let value = BigInt(byte);
  for (let bit = 0; bit < 8; bit += 1) value = value & 1n ? (value >> 1n) ^ 0xc96c5795d7870f42n : value >> 1n;
  return [Number(value >> 32n) | 0, Number(value & 0xffffffffn) | 0];
});

function crc64(bytes) {
  let [high, low] = [-1, -1];
  for (let at = 0; at < bytes.length; at += 1) {
    const row = CRC_TABLE[(low ^ bytes[at]) & 255];
    low = ((low >>> 8) | (high << 24)) ^ row[1];
    high = (high >>> 8) ^ row[0];
  }
  return String((BigInt(~high >>> 0) << 32n) | BigInt(~low >>> 0));
}

export const errorReply = (status, Code) => ({ status, body: xml('Error', { Code, Message: Code }) });

export class MockOss {
  secret = 'stand-in-secret';
  token;
  /** Maps the id of each temporary key to `{ secret, token, expiresAtMs }`. */
  sessions = new Map();
  pageKeys = 1000;
  /** The server's clock is ahead of the real time by this much. */
  skewMs = 0;
  /**
   * Maps each bucket's name to `{ objects, uploads, isVersioned }`. An object is an array of its versions, oldest
   * first.
   */
  buckets = new Map();
  requests = [];
  /**
   * A test replaces this function to change replies. A reply is `{ status, headers, body }`. With `cutAt`, the
   * connection closes after that many bytes of the body. With `stalls` as well, it stays open and silent instead.
   */
  intercept = (_request, serve) => serve();
  #server = createServer((request, response) => this.#answer(request, response).catch(() => response.destroy()));

  async start() {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    return this;
  }

  stop() {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  get keys() {
    const Domain = `http://127.0.0.1:${this.#server.address().port}`;
    return { Type: 'oss', Domain, Region: REGION, AccessKey: 'id', SecretKey: this.secret, SessionToken: this.token };
  }

  makeBucket(isVersioned = false) {
    const name = `bucket-${this.buckets.size}`;
    this.buckets.set(name, { objects: new Map(), uploads: new Map(), isVersioned });
    return name;
  }

  /** Stores a new version of an object. Without `content`, it stores a delete marker. */
  put(name, key, content, headers = {}, etag = content && md5(content, 'hex').toUpperCase()) {
    const { objects, isVersioned } = this.buckets.get(name);
    const kept = Object.fromEntries(Object.entries(headers).filter(([header]) => STORED_HEADERS.test(header)));
    const version = {
      content,
      headers: kept,
      etag: `"${etag}"`,
      crc: content && crc64(content),
      at: wholeSecond(),
      id: isVersioned ? randomUUID() : undefined,
    };
    objects.set(key, [...((isVersioned && objects.get(key)) || []), version]);
    return version;
  }

  /** Returns the content of each key that no delete marker hides. */
  contents(name) {
    return Object.fromEntries(
      [...this.buckets.get(name).objects].flatMap(([key, versions]) =>
        versions.at(-1).content ? [[key, versions.at(-1).content]] : [],
      ),
    );
  }

  async #answer(incoming, response) {
    const [, bucket, path = '', search = ''] = /^(?:http:..[^/]+)?\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(incoming.url);
    const query = Object.fromEntries(
      search
        .split('&')
        .filter(Boolean)
        .map((pair) => `${pair}=`.split('=', 2).map(decodeURIComponent)),
    );
    const request = {
      method: incoming.method,
      bucket,
      key: decodeURIComponent(path),
      query,
      headers: incoming.headers,
      body: await buffer(incoming),
    };
    this.requests.push({ ...request, body: undefined, bytes: request.body.length });
    const reply = await this.intercept(request, () => this.#refuseLogin(request) ?? this.serve(request));
    const body = Buffer.from(reply.body ?? '');
    if (reply.cutAt === 0) return response.destroy();
    const date = new Date(Date.now() + this.skewMs).toUTCString();
    response.writeHead(reply.status ?? 200, {
      'content-length': body.length,
      'x-oss-request-id': 'id',
      date,
      ...JSON.parse(JSON.stringify(reply.headers ?? {})),
    });
    if (reply.cutAt === undefined) response.end(body);
    else response.write(body.subarray(0, reply.cutAt), () => reply.stalls || response.destroy());
  }

  #refuseLogin({ method, bucket, key, query, headers }) {
    const [, id, scope, additional = '', signature] =
      /^OSS4-HMAC-SHA256 Credential=([^/]+)\/([^,]+), ?(?:AdditionalHeaders=([^,]*), ?)?Signature=(\w+)$/.exec(
        headers.authorization,
      ) ?? [];
    const time = headers['x-oss-date'] ?? '';
    const login = id === 'id' ? this : this.sessions.get(id);
    if (login === undefined) return errorReply(403, 'InvalidAccessKeyId');
    if (headers['x-oss-security-token'] !== login.token || Date.now() > login.expiresAtMs)
      return errorReply(403, 'SecurityTokenExpired');
    const signedMs = Date.parse(time.replace(/(....)(..)(..T..)(..)/, '$1-$2-$3:$4:'));
    if (!(Math.abs(signedMs - Date.now() - this.skewMs) < 900_000)) return errorReply(403, 'RequestTimeTooSkewed');

    const isSigned = (name) =>
      /^(content-type|content-md5|x-oss-.*)$/.test(name) || additional.split(';').includes(name);
    const canonical = [
      method,
      encode(`/${bucket}/${key}`).replaceAll('%2F', '/'),
      Object.keys(query)
        .sort()
        .map((name) => encode(name) + (query[name] === '' ? '' : `=${encode(query[name])}`))
        .join('&'),
      Object.keys(headers)
        .filter(isSigned)
        .sort()
        .map((name) => `${name}:${headers[name]}\n`)
        .join(''),
      additional,
      headers['x-oss-content-sha256'],
    ].join('\n');
    const steps = [time.slice(0, 8), REGION, 'oss', 'aliyun_v4_request'];
    const toSign = [
      'OSS4-HMAC-SHA256',
      time,
      steps.join('/'),
      createHash('sha256').update(canonical).digest('hex'),
    ].join('\n');
    const wanted = [...steps, toSign].reduce(
      (secret, step) => createHmac('sha256', secret).update(step).digest(),
      `aliyun_v4${login.secret}`,
    );
    return scope === steps.join('/') && signature === wanted.toString('hex')
      ? undefined
      : errorReply(403, 'SignatureDoesNotMatch');
  }

  /** Answers a request without checking its credentials or its signature. */
  serve(request) {
    const { method, key, query, headers, body } = request;
    const bucket = this.buckets.get(request.bucket);
    if (bucket === undefined) return errorReply(404, 'NoSuchBucket');
    if ((headers['content-md5'] ?? md5(body, 'base64')) !== md5(body, 'base64'))
      return errorReply(400, 'InvalidDigest');
    if ('uploads' in query || 'uploadId' in query) return this.#multipart(bucket, request);
    if ('versioning' in query)
      return { body: xml('VersioningConfiguration', { Status: bucket.isVersioned ? 'Enabled' : undefined }) };
    if ('encryption' in query)
      return bucket.encryption === undefined
        ? errorReply(400, 'NoSuchServerSideEncryptionRule')
        : {
            body: xml('ServerSideEncryptionRule', {
              ApplyServerSideEncryptionByDefault: { SSEAlgorithm: bucket.encryption },
            }),
          };
    if (key === '') return this.#list(bucket, query);
    if (headers['x-oss-forbid-overwrite'] === 'true' && !bucket.isVersioned && bucket.objects.has(key))
      return errorReply(409, 'FileAlreadyExists');
    if (method === 'PUT' && 'x-oss-copy-source' in headers) return this.#copy(request);
    if (method === 'PUT' && !('tagging' in query))
      return { headers: headersOf(this.put(request.bucket, key, body, headers)) };
    if (method === 'DELETE') return this.#delete(bucket, request);

    const version = bucket.objects.get(key)?.findLast(({ id }) => (query.versionId ?? id) === id);
    if (!version?.content) return errorReply(404, 'NoSuchKey');
    const Grant = version.headers['x-oss-object-acl'] ?? 'default';
    if ('acl' in query) return { body: xml('AccessControlPolicy', { AccessControlList: { Grant } }) };
    if ('tagging' in query && method === 'PUT') version.tagging = String(body);
    if ('tagging' in query) return { body: version.tagging ?? xml('Tagging', { TagSet: '' }) };
    if ('restore' in query) {
      if (version.restoreRequest !== undefined) return errorReply(409, 'RestoreAlreadyInProgress');
      version.restoreRequest = String(body);
      return { status: 202 };
    }
    if (method === 'GET' && isFrozen(version)) return errorReply(403, 'InvalidObjectState');
    if ((headers['if-match'] ?? version.etag) !== version.etag) return errorReply(412, 'PreconditionFailed');
    const { content } = version;
    const all = {
      'content-type': 'application/octet-stream',
      ...version.headers,
      ...headersOf(version),
      'last-modified': version.at.toUTCString(),
      'x-oss-restore': restoreInfoOf(version),
      'x-oss-tagging-count': version.tagging?.match(/<Tag>/g)?.length,
    };
    const [, first, last] = /^bytes=(\d+)-(\d+)$/.exec(headers.range) ?? [];
    // The server ignores a range that does not fit the object, and sends the whole object.
    if (!(Number(last) < content.length)) return { headers: all, body: content };
    return {
      status: 206,
      headers: { ...all, 'content-range': `bytes ${first}-${last}/${content.length}` },
      body: content.subarray(Number(first), Number(last) + 1),
    };
  }

  /** The copy has the metadata of the original, unless that is replaced. Its storage class and encryption come from the request alone. */
  #copy({ bucket, key, headers }) {
    const original = this.#originalOf(headers);
    if (original.status !== undefined) return original;
    const pick = (from, isStorage) => Object.entries(from).filter(([name]) => STORAGE_HEADERS.test(name) === isStorage);
    const metadata = headers['x-oss-metadata-directive'] === 'REPLACE' ? headers : original.headers;
    const kept = Object.fromEntries([...pick(metadata, false), ...pick(headers, true)]);
    const copy = this.put(bucket, key, original.content, kept, original.etag.slice(1, -1));
    return { headers: headersOf(copy), body: xml('CopyObjectResult', { ETag: copy.etag }) };
  }

  /** Returns the version that a copy names, or an error reply. */
  #originalOf(headers) {
    const [, bucket, key, versionId] = /^\/([^/]+)\/([^?]*)(?:\?versionId=(.*))?$/.exec(headers['x-oss-copy-source']);
    const original = this.buckets
      .get(bucket)
      .objects.get(decodeURIComponent(key))
      ?.findLast(({ id }) => (versionId ?? id) === id);
    if (!original?.content) return errorReply(404, 'NoSuchKey');
    if (isFrozen(original)) return errorReply(403, 'InvalidObjectState');
    const isSame = (headers['x-oss-copy-source-if-match'] ?? original.etag) === original.etag;
    return isSame ? original : errorReply(412, 'PreconditionFailed');
  }

  #delete({ objects, isVersioned }, { bucket, key, query: { versionId } }) {
    if (isVersioned && versionId === undefined)
      return { status: 204, headers: { 'x-oss-version-id': this.put(bucket, key).id } };
    const rest = objects.get(key)?.filter(({ id }) => id !== versionId) ?? [];
    if (rest.length === 0) objects.delete(key);
    else objects.set(key, rest);
    return { status: 204 };
  }

  #list({ objects }, query) {
    const { prefix = '', delimiter } = query;
    const hasVersions = 'versions' in query;
    const encodeKey = query['encoding-type'] === 'url' ? encode : String;
    const rows = [];
    for (const key of [...objects.keys()].filter((each) => each.startsWith(prefix)).sort(byBytes)) {
      const versions = objects
        .get(key)
        .toReversed()
        .filter(({ content }, at) => hasVersions || (at === 0 && content));
      const end = delimiter ? key.indexOf(delimiter, prefix.length) + 1 : 0;
      if (end === 0) rows.push(...versions.map((version, at) => ({ key, version, isLatest: at === 0 })));
      else if (versions.length > 0 && rows.at(-1)?.key !== key.slice(0, end)) rows.push({ key: key.slice(0, end) });
    }
    const start = hasVersions
      ? rows.findIndex(
          ({ key, version }) =>
            key === query['key-marker'] && version?.id === (query['version-id-marker'] || undefined),
        ) + 1
      : Number(query['continuation-token']?.replace('a+/', '') || 0);
    const page = rows.slice(start, start + Math.min(this.pageKeys, Number(query['max-keys'] ?? 100)));
    const IsTruncated = start + page.length < rows.length;
    const listEntries = (isWanted) =>
      page
        .filter(({ version }) => version && isWanted(version))
        .map(({ key, version, version: { content, etag, at, id }, isLatest }) => ({
          Key: encodeKey(key),
          LastModified: at.toISOString(),
          ETag: etag,
          Type: 'Normal',
          Size: content?.length,
          StorageClass: version.headers['x-oss-storage-class'] ?? 'Standard',
          RestoreInfo: restoreInfoOf(version),
          ...(hasVersions && { VersionId: id, IsLatest: isLatest, Owner: { ID: '1', DisplayName: '1' } }),
        }));
    const CommonPrefixes = page.filter(({ version }) => !version).map(({ key }) => ({ Prefix: encodeKey(key) }));
    const common = {
      Name: 'bucket',
      Prefix: encodeKey(prefix),
      MaxKeys: this.pageKeys,
      Delimiter: encodeKey(delimiter ?? ''),
      EncodingType: query['encoding-type'],
      IsTruncated,
      CommonPrefixes,
    };
    if (!hasVersions)
      return {
        body: xml('ListBucketResult', {
          ...common,
          NextContinuationToken: IsTruncated ? encodeKey(`a+/${start + page.length}`) : undefined,
          Contents: listEntries(Boolean),
        }),
      };
    const next = IsTruncated && {
      NextKeyMarker: encodeKey(page.at(-1).key),
      NextVersionIdMarker: page.at(-1).version?.id ?? '',
    };
    const [Version, DeleteMarker] = [listEntries(({ content }) => content), listEntries(({ content }) => !content)];
    return {
      body: xml('ListVersionsResult', {
        ...common,
        KeyMarker: '',
        VersionIdMarker: '',
        ...next,
        Version,
        DeleteMarker,
      }),
    };
  }

  #multipart({ uploads }, { method, bucket, key, query, headers, body }) {
    if ('uploads' in query && method === 'GET') {
      const all = [...uploads]
        .filter(([, each]) => each.key.startsWith(query.prefix ?? ''))
        .map(([UploadId, each]) => ({ Key: each.key, UploadId, Initiated: wholeSecond().toISOString() }));
      const rest = all.slice(all.findIndex(({ UploadId }) => UploadId === query['upload-id-marker']) + 1);
      const Upload = rest.slice(0, this.pageKeys);
      return {
        body: xml('ListMultipartUploadsResult', {
          IsTruncated: Upload.length < rest.length,
          NextKeyMarker: Upload.at(-1)?.Key ?? '',
          NextUploadIdMarker: Upload.at(-1)?.UploadId ?? '',
          Upload,
        }),
      };
    }
    if ('uploads' in query) {
      const UploadId = randomUUID();
      uploads.set(UploadId, { key, headers, parts: [] });
      return { body: xml('InitiateMultipartUploadResult', { UploadId }) };
    }
    const upload = uploads.get(query.uploadId);
    if (upload?.key !== key) return errorReply(404, 'NoSuchUpload');
    if (method === 'DELETE') return uploads.delete(query.uploadId) && { status: 204 };
    if (method === 'PUT') {
      const original = 'x-oss-copy-source' in headers ? this.#originalOf(headers) : undefined;
      if (original?.status !== undefined) return original;
      const [first, last] = headers['x-oss-copy-source-range']?.match(/\d+/g).map(Number) ?? [];
      const content = original?.content.subarray(first, last + 1) ?? body;
      const part = { content, etag: `"${md5(content, 'hex').toUpperCase()}"`, crc: crc64(content) };
      upload.parts[Number(query.partNumber)] = part;
      return { headers: headersOf(part), body: original && xml('CopyPartResult', { ETag: part.etag }) };
    }
    if (method === 'GET') {
      const after = Number(query['part-number-marker'] || 0);
      const rest = upload.parts.flatMap(({ content, etag }, PartNumber) =>
        PartNumber > after
          ? { PartNumber, ETag: etag, Size: content.length, LastModified: wholeSecond().toISOString() }
          : [],
      );
      const Part = rest.slice(0, this.pageKeys);
      return {
        body: xml('ListPartsResult', {
          IsTruncated: Part.length < rest.length,
          NextPartNumberMarker: Part.at(-1)?.PartNumber ?? after,
          Part,
        }),
      };
    }
    const named = [...String(body).matchAll(/<PartNumber>(\d+)<\/PartNumber>\s*<ETag>"?(\w+)/g)];
    const parts = named.map(
      ([, number, etag]) => upload.parts[number]?.etag === `"${etag}"` && upload.parts[number].content,
    );
    if (parts.length === 0 || parts.includes(false)) return errorReply(400, 'InvalidPart');
    if (parts.slice(0, -1).some((part) => part.length < 102_400)) return errorReply(400, 'EntityTooSmall');
    uploads.delete(query.uploadId);
    const version = this.put(
      bucket,
      key,
      Buffer.concat(parts),
      upload.headers,
      `${md5(body, 'hex').toUpperCase()}-${parts.length}`,
    );
    return { headers: headersOf(version), body: xml('CompleteMultipartUploadResult', { ETag: version.etag }) };
  }
}

function headersOf({ etag, crc, id }) {
  return { etag, 'x-oss-hash-crc64ecma': crc, 'x-oss-version-id': id };
}

/** A test ends a restore by setting the version's `isRestored`. */
function isFrozen({ headers, isRestored }) {
  return /Archive/.test(headers['x-oss-storage-class']) && !isRestored;
}

function restoreInfoOf({ restoreRequest, isRestored }) {
  if (isRestored) return 'ongoing-request="false", expiry-date="Sun, 16 Apr 2117 08:12:33 GMT"';
  return restoreRequest === undefined ? undefined : 'ongoing-request="true"';
}
