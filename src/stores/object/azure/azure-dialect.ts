import {
  ContainerSASPermissions,
  generateBlobSASQueryParameters,
  StorageSharedKeyCredential,
} from '@azure/storage-blob';
import { METADATA_PREFIX } from '../../../model/headers.ts';
import type { BucketLocation } from '../../../model/location.ts';
import { isSafePath, pathFrom } from '../../../model/relative-path.ts';
import { nearestCalendarUs } from '../../../model/time.ts';
import { resolveCredentials } from '../../net/credentials.ts';
import { encodePath, encodeQuery, NO_COMPRESSION } from '../../net/http-client.ts';
import type { Dialect, Fields, StorageOptions } from '../dialect.ts';
import { conditionOn, encodeHeaders } from '../object-headers.ts';
import { RenewingLogin } from '../renewing-login.ts';
import { azureControl, blockId } from './azure-control.ts';

const API_VERSION = '2021-12-02';
/** An expiration policy refuses a SAS without a start. This one starts early, since the service's clocks differ. */
const SAS_VALIDITY_MS = { before: 900_000, after: 2_700_000 };
const MAX_NAME_CHARACTERS = 1024;

export async function azureDialect(location: BucketLocation): Promise<Dialect> {
  const { domain, bucket, pathStyle, credentials } = location;
  const {
    accessKey: account = '',
    secretKey,
    sessionToken = '',
    instanceRole,
    clientId,
  } = resolveCredentials(credentials);
  const { origin, pathname: basePath } = new URL(domain);
  const accountPath = basePath.replace(/\/$/, '') + (pathStyle && account !== '' ? `/${account}` : '');
  const hasKey = secretKey !== undefined || sessionToken !== '';
  const login =
    instanceRole || (clientId !== undefined && !hasKey)
      ? new RenewingLogin((await import('./azure-login.ts')).azureLoginSource(location))
      : undefined;
  const sharedKey = secretKey === undefined ? undefined : new StorageSharedKeyCredential(account, secretKey);
  // An account key is used to sign a short-lived SAS token, so that both kinds of credentials share one code path.
  const sasToken = (containerName: string, now: Date): string => {
    if (sharedKey === undefined) return sessionToken.replace(/^\?/, '');
    const grant = {
      containerName,
      permissions: ContainerSASPermissions.parse('rcwdlt'),
      version: API_VERSION,
      startsOn: new Date(now.getTime() - SAS_VALIDITY_MS.before),
      expiresOn: new Date(now.getTime() + SAS_VALIDITY_MS.after),
    };
    return generateBlobSASQueryParameters(grant, sharedKey).toString();
  };
  const pathOf = (container: string, key: string, query: Fields | undefined, now: Date): string => {
    const search = [encodeQuery(query).slice(1), sasToken(container, now)].filter(Boolean).join('&');
    return `${accountPath}/${container}${key && `/${encodePath(key)}`}${search && `?${search}`}`;
  };
  return {
    limits: { leastPartBytes: 1, maxParts: 50_000 },
    maxCopyBytes: Infinity,
    headerPrefix: 'x-ms-',
    readHeaders: NO_COMPRESSION,
    tagging: { query: { comp: 'tags' }, root: 'Tags', countHeader: 'x-ms-tag-count' },
    login,

    async sign({ method, key, query, headers }, now) {
      const bearer = login && { authorization: `Bearer ${await login.get()}`, 'x-ms-date': now.toUTCString() };
      return {
        origin,
        method,
        path: pathOf(bucket, key, query, now),
        headers: { ...headers, ...bearer, 'x-ms-version': API_VERSION },
      };
    },

    firstKeyQuery: (prefix) => ({ restype: 'container', comp: 'list', maxresults: '1', ...(prefix && { prefix }) }),
    conditionOn,
    metadataQuery: { comp: 'metadata' },
    partQuery: (uploadId, partNumber) => ({ comp: 'block', blockid: blockId(uploadId, partNumber) }),

    copiesParts: false,
    copySourceHeaders: async (source) => ({
      'x-ms-copy-source': origin + pathOf(source.bucket, source.key, {}, new Date()),
      ...(source.etag && { 'x-ms-source-if-match': source.etag }),
      ...(login && { 'x-ms-copy-source-authorization': `Bearer ${await login.get()}` }),
    }),
    sameStorageHeaders: (original): Fields =>
      original['x-ms-access-tier'] === undefined || original['x-ms-access-tier-inferred'] === 'true'
        ? {}
        : { 'x-ms-access-tier': original['x-ms-access-tier'] },
    // With `x-ms-blob-type`, the request is Put Blob From URL, which reads the source and checks its MD5.
    replacingHeaders: (sourceMd5) => ({
      'x-ms-copy-source-blob-properties': 'false',
      ...(sourceMd5 && { 'x-ms-source-content-md5': Buffer.from(sourceMd5, 'hex').toString('base64') }),
    }),

    uploadHeaders: (headers, mtimeUs, { storageClass, encryption }, isWhole) => ({
      ...encodeHeaders(headers, formatTime(mtimeUs), headerNameOf),
      ...(storageClass && { 'x-ms-access-tier': storageClass[0]?.toUpperCase() + storageClass.slice(1).toLowerCase() }),
      ...scopeHeaders({ encryption }),
      ...(isWhole && { 'x-ms-blob-type': 'BlockBlob' }),
    }),
    partHeaders: scopeHeaders,

    storageClassOf: (reply) => reply['x-ms-access-tier'],
    archiveStateOf(reply) {
      if (reply['x-ms-access-tier'] !== 'Archive') return undefined;
      return 'x-ms-archive-status' in reply ? 'restoring' : 'archived';
    },
    // Azure makes no temporary copy. The blob leaves the archive for good, and `Hot` has no fee for deleting it early.
    restoreRequest: (_reply, { tier }) => ({
      method: 'PUT',
      query: { comp: 'tier' },
      headers: { 'x-ms-access-tier': 'Hot', 'x-ms-rehydrate-priority': tier === 'Expedited' ? 'High' : 'Standard' },
      body: Buffer.alloc(0),
    }),

    checksumsOf: (reply) => ({
      md5: reply['content-md5'] ? Buffer.from(reply['content-md5'], 'base64').toString('hex') : undefined,
    }),

    keyProblem(key) {
      if (key.length > MAX_NAME_CHARACTERS) return `a name in Azure has at most ${MAX_NAME_CHARACTERS} characters`;
      // Azure would store such a key under a different name.
      const isAltered = /\\|\.(\/|$)/.test(key) || !isSafePath(pathFrom(key.replace(/\/$/, '')));
      return isAltered ? 'Azure keeps no name that is empty, ends with a dot or holds a \\' : undefined;
    },
    maxKeyBytes: Infinity,

    control: async () => azureControl(),
  };
}

/** Azure encrypts every blob, so only an encryption scope needs a header. */
function scopeHeaders({ encryption }: StorageOptions): Fields {
  return encryption?.kmsKeyId === undefined ? {} : { 'x-ms-encryption-scope': encryption.kmsKeyId };
}

/** Returns Azure's name for a header. A metadata name must be an identifier, and a blob has no `Expires` header. */
function headerNameOf(name: string): string | undefined {
  if (name.startsWith(METADATA_PREFIX))
    return `x-ms-meta-${name.slice(METADATA_PREFIX.length).replace(/\W|^(?=\d)/g, '_')}`;
  return name === 'expires' ? undefined : `x-ms-blob-${name}`;
}

/** Formats a time according to RFC 3339, as rclone does for Azure. */
function formatTime(anyTimeUs: number): string {
  const timeUs = nearestCalendarUs(anyTimeUs);
  const wholeMs = Math.floor(timeUs / 1000);
  return new Date(wholeMs).toISOString().replace('Z', `${String(timeUs - wholeMs * 1000).padStart(3, '0')}Z`);
}
