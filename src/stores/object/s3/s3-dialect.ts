import { Hash } from '@smithy/hash-node';
import { SignatureV4 } from '@smithy/signature-v4';
import type { BucketLocation } from '../../../model/location.ts';
import { MIB } from '../../../model/units.ts';
import { resolveCredentials } from '../../net/credentials.ts';
import type { Dialect } from '../dialect.ts';
import { conditionOn, formatSeconds, md5InEtag, prefixedMeta, wireHeaders } from '../object-headers.ts';
import { addresser, QUERIES } from '../s3-protocol.ts';

const HEADER_PREFIX = 'x-amz-';

export async function s3Dialect(location: BucketLocation): Promise<Dialect> {
  const address = addresser(location);
  const { instanceRole, accessKey = '', secretKey = '', sessionToken } = resolveCredentials(location.credentials);
  // Nothing is looked for in the environment, or asked of a metadata service, unless the job says so.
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
    headerPrefix: HEADER_PREFIX,
    mayCheckCrc32c: location.typeName === 's3',

    async sign(call, signingDate) {
      const { origin, method, path, host, pathname } = address(call);
      // The checksum is signed, and speaks for the body. Many stores refuse the SDK's trailing checksums.
      const all = Object.entries({ ...call.headers, host, 'x-amz-content-sha256': 'UNSIGNED-PAYLOAD' });
      // The library would sign bytes that are not ASCII as other bytes than are sent.
      const unsignableHeaders = new Set(all.filter(([, value]) => /[^\t -~]/.test(value)).map(([name]) => name));
      const request = {
        method,
        protocol: '',
        hostname: host,
        path: pathname,
        query: call.query,
        headers: Object.fromEntries(all),
      };
      return {
        origin,
        method,
        path,
        headers: (await signer.sign(request, { signingDate, unsignableHeaders })).headers,
      };
    },

    ...QUERIES,
    conditionOn: location.typeName === 's3' ? conditionOn : () => ({}),

    storingHeaders: (headers, mtimeUs, { storageClass, isServerSideEncryption }) => ({
      ...wireHeaders(headers, formatSeconds(mtimeUs), prefixedMeta(HEADER_PREFIX)),
      ...(storageClass && { 'x-amz-storage-class': storageClass.toUpperCase() }),
      ...(isServerSideEncryption && { 'x-amz-server-side-encryption': 'AES256' }),
    }),

    checksumsOf(reply) {
      // Under any key but the store's own, an ETag only looks like an MD5. At OBS and COS, that holds under theirs too.
      const isOpaque = Object.entries(reply).some(
        ([name, value]) =>
          /server-side-encryption(-customer-algorithm)?$/.test(name) &&
          (value !== 'AES256' || name.includes('customer') || location.typeName !== 's3'),
      );
      return { md5: isOpaque ? undefined : md5InEtag(reply.etag) };
    },

    control: async () => (await import('./s3-control.ts')).s3Control(),
  };
}
