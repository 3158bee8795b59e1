import Client from 'ali-oss';
import type { BucketLocation } from '../../../model/location.ts';
import { KIB } from '../../../model/units.ts';
import { resolveCredentials } from '../../net/credentials.ts';
import { NO_COMPRESSION } from '../../net/http-client.ts';
import type { Fields, Dialect } from '../dialect.ts';
import { formatSeconds, metadataPrefixer, encodeHeaders } from '../object-headers.ts';
import { RenewingLogin } from '../renewing-login.ts';
import {
  addressResolver,
  ARCHIVE_CLASSES,
  copySourceHeadersFor,
  MAX_COPY_BYTES,
  restoreRequestFor,
  restoreStateIn,
  S3_QUERIES,
  sameStorageHeadersFor,
} from '../s3-protocol.ts';
import type { AlibabaCredentials } from './alibaba-login.ts';
import { OssInternals } from './ali-oss-internals.ts';
import { ossControl } from './oss-control.ts';

const HEADER_PREFIX = 'x-oss-';
const STORAGE_CLASSES = ['Standard', 'IA', 'Archive', 'ColdArchive', 'DeepColdArchive'];

export async function ossDialect(location: BucketLocation): Promise<Dialect> {
  const address = addressResolver(location);
  const credentials = resolveCredentials(location.credentials);
  const { accessKey = 'none', secretKey = 'none', sessionToken, anonymous, instanceRole, roleArn } = credentials;
  const fixed: AlibabaCredentials = { accessKeyId: accessKey, accessKeySecret: secretKey, securityToken: sessionToken };
  const login =
    instanceRole || roleArn !== undefined
      ? new RenewingLogin((await import('./alibaba-login.ts')).alibabaLoginSource(location, credentials))
      : undefined;
  // The library only signs and parses, and sends nothing, so this bucket name is never used.
  const libraryFor = ({ accessKeyId, accessKeySecret }: AlibabaCredentials): OssInternals =>
    new OssInternals(new Client({ accessKeyId, accessKeySecret, region: `oss-${location.region}`, bucket: 'unused' }));
  let signer = { credentials: fixed, library: libraryFor(fixed) };
  const payer = location.connectionOptions.requesterPays && { 'x-oss-request-payer': 'requester' };
  return {
    limits: { leastPartBytes: 100 * KIB, maxParts: 10_000 },
    maxCopyBytes: MAX_COPY_BYTES,
    headerPrefix: HEADER_PREFIX,
    readHeaders: NO_COMPRESSION,
    tagging: { query: { tagging: '' }, root: 'Tagging', countHeader: 'x-oss-tagging-count' },
    login,

    async sign(request, now) {
      const { origin, method, path } = address(request);
      if (anonymous) return { origin, method, path, headers: { ...request.headers, ...payer } };
      const current = login === undefined ? fixed : await login.get();
      if (current !== signer.credentials) signer = { credentials: current, library: libraryFor(current) };
      const headers: Record<string, string> = {
        ...request.headers,
        'x-oss-date': now.toISOString().replace(/[-:]|\.\d+/g, ''),
        'x-oss-content-sha256': 'UNSIGNED-PAYLOAD',
        ...(current.securityToken && { 'x-oss-security-token': current.securityToken }),
        ...payer,
      };
      const queries = Object.fromEntries(
        Object.entries(request.query ?? {}).map(([name, value]) => [name, value || null]),
      );
      const authorization = signer.library.sign(method, { headers, queries }, location.bucket, request.key);
      return { origin, method, path, headers: { ...headers, authorization } };
    },

    ...S3_QUERIES,
    conditionOn: (etag): Fields => (etag === undefined ? { 'x-oss-forbid-overwrite': 'true' } : {}),

    cannedAclHeader: `${HEADER_PREFIX}object-acl`,
    copiesParts: true,
    copySourceHeaders: (source) => copySourceHeadersFor(HEADER_PREFIX, source, encodeURIComponent(source.key)),
    sameStorageHeaders: (original) => sameStorageHeadersFor(HEADER_PREFIX, original),
    replacingHeaders: () => ({ 'x-oss-metadata-directive': 'REPLACE', 'x-oss-tagging-directive': 'Replace' }),

    uploadHeaders: (headers, mtimeUs, { storageClass, encryption }) => ({
      // OSS does not allow `_` in a header's name.
      ...encodeHeaders(headers, formatSeconds(mtimeUs), (name) =>
        metadataPrefixer(HEADER_PREFIX)(name).replaceAll('_', '-'),
      ),
      ...(storageClass && {
        'x-oss-storage-class':
          STORAGE_CLASSES.find((known) => known.toLowerCase() === storageClass.toLowerCase()) ?? storageClass,
      }),
      ...(encryption && { 'x-oss-server-side-encryption': encryption.kmsKeyId === undefined ? 'AES256' : 'KMS' }),
      ...(encryption?.kmsKeyId && { 'x-oss-server-side-encryption-key-id': encryption.kmsKeyId }),
    }),

    storageClassOf: (reply) => reply['x-oss-storage-class'],
    archiveStateOf: (reply) =>
      ARCHIVE_CLASSES.test(reply['x-oss-storage-class'] ?? '') ? restoreStateIn(reply['x-oss-restore']) : undefined,
    // Only the cold classes have tiers, and `Archive` is restored for a week at most.
    restoreRequest: (reply, { days, tier }) =>
      restoreRequestFor(
        'JobParameters',
        reply['x-oss-storage-class'] === 'Archive' ? { days: Math.min(7, days) } : { days, tier },
      ),

    checksumsOf(reply) {
      const decimal = reply['x-oss-hash-crc64ecma'];
      return { crc64: decimal && /^\d+$/.test(decimal) ? BigInt(decimal).toString(16).padStart(16, '0') : undefined };
    },

    keyProblem: (key) => (/^[/\\]/.test(key) ? 'a key in OSS cannot start with / or \\' : undefined),
    control: async () => ossControl(signer.library),
  };
}
