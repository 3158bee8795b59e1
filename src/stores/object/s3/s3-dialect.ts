import { Hash } from '@smithy/hash-node';
import { SignatureV4 } from '@smithy/signature-v4';
import type { BucketLocation } from '../../../model/location.ts';
import { MIB } from '../../../model/units.ts';
import { resolveCredentials } from '../../net/credentials.ts';
import { encodePath } from '../../net/http-client.ts';
import type { Dialect } from '../dialect.ts';
import { conditionOn, formatSeconds, md5InEtag, metadataPrefixer, encodeHeaders } from '../object-headers.ts';
import { addressResolver, copyHeadersFor, MAX_COPY_BYTES, S3_QUERIES } from '../s3-protocol.ts';

const HEADER_PREFIX = 'x-amz-';

export async function s3Dialect(location: BucketLocation): Promise<Dialect> {
  const address = addressResolver(location);
  const { instanceRole, accessKey = '', secretKey = '', sessionToken } = resolveCredentials(location.credentials);
  // Credentials never come from the environment, and from the metadata service only if the job asks for that.
  const credentials = instanceRole
    ? (await import('./instance-role.ts')).instanceRole()
    : { accessKeyId: accessKey, secretAccessKey: secretKey, sessionToken };
  const signer = new SignatureV4({
    service: 's3',
    region: location.region,
    credentials,
    sha256: Hash.bind(null, 'sha256'),
    uriEscapePath: false,
  });
  return {
    limits: { leastPartBytes: 5 * MIB, maxParts: 10_000 },
    maxCopyBytes: MAX_COPY_BYTES,
    headerPrefix: HEADER_PREFIX,
    mayCheckCrc32c: location.typeName === 's3',

    async sign(request, signingDate) {
      const { origin, method, path, host, pathname } = address(request);
      // The signed checksum header protects the body. Many stores reject the SDK's trailing checksums.
      const headerEntries = Object.entries({ ...request.headers, host, 'x-amz-content-sha256': 'UNSIGNED-PAYLOAD' });
      // The signer would encode a value that is not ASCII differently from how it is sent.
      const unsignableHeaders = new Set(
        headerEntries.filter(([, value]) => /[^\t -~]/.test(value)).map(([name]) => name),
      );
      const unsigned = {
        method,
        protocol: '',
        hostname: host,
        path: pathname,
        query: request.query,
        headers: Object.fromEntries(headerEntries),
      };
      const { headers } = await signer.sign(unsigned, { signingDate, unsignableHeaders });
      return { origin, method, path, headers };
    },

    ...S3_QUERIES,
    conditionOn: location.typeName === 's3' ? conditionOn : () => ({}),

    copyHeaders: (key, original) => copyHeadersFor(HEADER_PREFIX, `/${location.bucket}/${encodePath(key)}`, original),

    uploadHeaders: (headers, mtimeUs, { storageClass, isServerSideEncryption }) => ({
      ...encodeHeaders(headers, formatSeconds(mtimeUs), metadataPrefixer(HEADER_PREFIX)),
      ...(storageClass && { 'x-amz-storage-class': storageClass.toUpperCase() }),
      ...(isServerSideEncryption && { 'x-amz-server-side-encryption': 'AES256' }),
    }),

    checksumsOf(reply) {
      // The ETag of an object that is encrypted with a KMS or customer key only looks like an MD5. At OBS and COS, the
      // same holds for encryption with the store's own key.
      const isEtagOpaque = Object.entries(reply).some(
        ([name, value]) =>
          /server-side-encryption(-customer-algorithm)?$/.test(name) &&
          (value !== 'AES256' || name.includes('customer') || location.typeName !== 's3'),
      );
      return { md5: isEtagOpaque ? undefined : md5InEtag(reply.etag) };
    },

    control: async () => (await import('./s3-control.ts')).s3Control(),
  };
}
