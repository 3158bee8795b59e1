import { Hash } from '@smithy/hash-node';
import { SignatureV4 } from '@smithy/signature-v4';
import { FerryError, messageOf } from '../../model/ferry-error.ts';
import type { BucketLocation, Login } from '../../model/location.ts';
import { MIB } from '../../model/units.ts';
import { addresser, formatSeconds, md5InEtag, prefixedMeta, wireHeaders } from '../bucket/object-headers.ts';
import type { Service } from '../bucket/service.ts';
import { filledLogin } from '../net/logins.ts';

const HEADER_PREFIX = 'x-amz-';
const RENEWAL_MS = 300_000;

interface Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
  readonly expiration?: Date;
}

export function s3Service(location: BucketLocation): Service {
  const address = addresser(location);
  const credentials = credentialsOf(filledLogin(location.login));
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

    async sign(call, signingDate) {
      const { origin, method, path, host, pathname } = address(call);
      // Content-MD5 is signed, and speaks for the body. Many stores refuse the SDK's trailing checksums.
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

    peekQuery: (prefix) => ({ 'list-type': '2', 'max-keys': '1', 'encoding-type': 'url', ...(prefix && { prefix }) }),
    partQuery: (uploadId, number) => ({ partNumber: String(number), uploadId }),

    storingHeaders: (headers, mtimeUs, { storageClass, isServerSideEncryption }) => ({
      ...wireHeaders(headers, formatSeconds(mtimeUs), prefixedMeta(HEADER_PREFIX)),
      ...(storageClass && { 'x-amz-storage-class': storageClass.toUpperCase() }),
      ...(isServerSideEncryption && { 'x-amz-server-side-encryption': 'AES256' }),
    }),

    checksumsOf(reply) {
      // Under any key but the store's own, an ETag only looks like an MD5.
      const isOpaque =
        (reply['x-amz-server-side-encryption'] ?? 'AES256') !== 'AES256' ||
        'x-amz-server-side-encryption-customer-algorithm' in reply;
      return { md5: isOpaque ? undefined : md5InEtag(reply.etag) };
    },

    control: async () => (await import('./s3-control.ts')).s3Control(),
  };
}

/** Nothing is looked for in the environment, or asked of a metadata service, unless the job says so. */
function credentialsOf({
  instanceRole,
  accessKey = '',
  secretKey = '',
  sessionToken,
}: Login): Credentials | (() => Promise<Credentials>) {
  if (!instanceRole) return { accessKeyId: accessKey, secretAccessKey: secretKey, sessionToken };
  let known: Promise<Credentials> | undefined;
  let renewAtMs = 0;
  const fetchNew = async (): Promise<Credentials> => {
    renewAtMs = Date.now() + RENEWAL_MS / 5;
    try {
      const fetched = await (
        await import('@smithy/credential-provider-imds')
      ).fromInstanceMetadata({ maxRetries: 2 })();
      renewAtMs = Math.max(renewAtMs, (fetched.expiration?.getTime() ?? 0) - RENEWAL_MS);
      return fetched;
    } catch (error) {
      throw new FerryError('unavailable', `the instance's metadata service gives no login: ${messageOf(error)}`, {
        cause: error,
      });
    }
  };
  return () => (known === undefined || Date.now() >= renewAtMs ? (known = fetchNew()) : known);
}
