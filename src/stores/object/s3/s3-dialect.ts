import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { Hash } from '@smithy/hash-node';
import { SignatureV4 } from '@smithy/signature-v4';
import { readProfile } from '../../../config/credentials-file.ts';
import { serviceOf, type BucketLocation, type Credentials } from '../../../model/location.ts';
import { KS3_REGIONS } from '../../../model/store-types.ts';
import { MIB } from '../../../model/units.ts';
import { resolveCredentials } from '../../net/credentials.ts';
import { encodePath, NO_COMPRESSION } from '../../net/http-client.ts';
import type { Dialect, Fields, StorageOptions } from '../dialect.ts';
import { conditionOn, formatSeconds, md5InEtag, metadataPrefixer, encodeHeaders } from '../object-headers.ts';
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
import { GOOGLE_DIALECT } from './google.ts';

const HEADER_PREFIX = 'x-amz-';

export async function s3Dialect(location: BucketLocation): Promise<Dialect> {
  const service = serviceOf(location);
  const address = addressResolver(location);
  const credentials = credentialsOf(location);
  const { instanceRole, anonymous, roleArn, accessKey = '', secretKey, sessionToken } = credentials;
  // Credentials never come from the environment, and from the metadata service only if the job asks for that.
  const isFixed = anonymous || (!instanceRole && roleArn === undefined && secretKey !== undefined);
  const login = isFixed
    ? undefined
    : new RenewingLogin((await import('./aws-login.ts')).awsLoginSource(location, credentials));
  const signer = new SignatureV4({
    service: 's3',
    region: (service === 'ks3' && KS3_REGIONS[location.region]) || location.region,
    credentials: login ? () => login.get() : { accessKeyId: accessKey, secretAccessKey: secretKey ?? '', sessionToken },
    sha256: Hash.bind(null, 'sha256'),
    uriEscapePath: false,
  });
  const payer = location.connectionOptions.requesterPays && { 'x-amz-request-payer': 'requester' };
  const prefixed = metadataPrefixer(HEADER_PREFIX);
  // COS does not allow `_` in a header's name.
  const wireNameOf = service === 'cos' ? (name: string) => prefixed(name).replaceAll('_', '-') : prefixed;
  return {
    limits: { leastPartBytes: 5 * MIB, maxParts: 10_000 },
    maxCopyBytes: MAX_COPY_BYTES,
    headerPrefix: HEADER_PREFIX,
    mayCheckCrc32c: service === 's3',
    readHeaders: NO_COMPRESSION,
    tagging: { query: { tagging: '' }, root: 'Tagging', countHeader: 'x-amz-tagging-count' },
    login,

    async sign(request, signingDate) {
      const { origin, method, path, host, pathname } = address(request);
      if (anonymous) return { origin, method, path, headers: { ...request.headers, ...payer } };
      // The signed checksum header protects the body. Many stores reject the SDK's trailing checksums.
      const allHeaders = { ...request.headers, ...payer, host, 'x-amz-content-sha256': 'UNSIGNED-PAYLOAD' };
      // The signer would encode a value that is not ASCII differently from how it is sent. Google's front end, and many a
      // proxy, rewrites Accept-Encoding.
      const unsignableHeaders = new Set(['accept-encoding']);
      for (const [name, value] of Object.entries(allHeaders)) if (/[^\t -~]/.test(value)) unsignableHeaders.add(name);
      const unsigned = {
        method,
        protocol: '',
        hostname: host,
        path: pathname,
        query: request.query,
        headers: allHeaders,
      };
      const { headers } = await signer.sign(unsigned, { signingDate, unsignableHeaders });
      return { origin, method, path, headers };
    },

    ...S3_QUERIES,
    conditionOn: service === 's3' ? conditionOn : () => ({}),

    copiesParts: true,
    copySourceHeaders: (source) => copySourceHeadersFor(HEADER_PREFIX, source, encodePath(source.key)),
    sameStorageHeaders: (original) => sameStorageHeadersFor(HEADER_PREFIX, original),
    replacingHeaders: () => ({ 'x-amz-metadata-directive': 'REPLACE', 'x-amz-tagging-directive': 'REPLACE' }),

    uploadHeaders: (headers, mtimeUs, storage) => ({
      ...encodeHeaders(headers, formatSeconds(mtimeUs), wireNameOf),
      ...storageHeadersFor(storage),
    }),

    storageClassOf: (reply) => reply['x-amz-storage-class'],
    archiveStateOf: (reply) =>
      ARCHIVE_CLASSES.test(reply['x-amz-storage-class'] ?? '') || 'x-amz-archive-status' in reply
        ? restoreStateIn(reply['x-amz-restore'])
        : undefined,
    // An object of Intelligent-Tiering goes back to its first tier, and so takes no number of days.
    restoreRequest: (reply, { days, tier }) =>
      restoreRequestFor(service === 'cos' ? 'CASJobParameters' : 'GlacierJobParameters', {
        days: 'x-amz-archive-status' in reply ? undefined : days,
        tier,
      }),

    checksumsOf(reply) {
      // The ETag of an object that is encrypted with a KMS or customer key only looks like an MD5. At OBS and COS, the
      // same holds for encryption with the store's own key.
      const isEtagOpaque = Object.entries(reply).some(
        ([name, value]) =>
          /server-side-encryption(-customer-algorithm)?$/.test(name) &&
          (value !== 'AES256' || name.includes('customer') || service !== 's3'),
      );
      return { md5: isEtagOpaque ? undefined : md5InEtag(reply.etag) };
    },

    control: async () => (await import('./s3-control.ts')).s3Control(service),
    ...(service === 'gcs' && GOOGLE_DIALECT),
  };
}

/** A profile that holds no key of its own is left for AWS's library, which also reads `~/.aws/config`. */
function credentialsOf({ credentials, typeName }: BucketLocation): Credentials {
  const { credentialsFile } = credentials;
  if (credentialsFile === undefined || typeName !== 's3') return resolveCredentials(credentials);
  const hasConfigBeside =
    basename(credentialsFile) === 'credentials' && existsSync(credentialsFile.replace(/credentials$/, 'config'));
  const profile = hasConfigBeside && !existsSync(credentialsFile) ? undefined : readProfile(credentials);
  const isForLibrary = profile?.isAwsLogin || (hasConfigBeside && profile?.secretKey === undefined);
  return isForLibrary ? credentials : resolveCredentials(credentials);
}

function storageHeadersFor({ storageClass, encryption }: StorageOptions): Fields {
  const kmsKeyId = encryption?.kmsKeyId;
  return {
    ...(storageClass && { 'x-amz-storage-class': storageClass.toUpperCase() }),
    ...(encryption && { 'x-amz-server-side-encryption': kmsKeyId === undefined ? 'AES256' : 'aws:kms' }),
    ...(kmsKeyId && { 'x-amz-server-side-encryption-aws-kms-key-id': kmsKeyId }),
  };
}
