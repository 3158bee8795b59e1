import Client from 'ali-oss';
import type { BucketLocation } from '../../../model/location.ts';
import { KIB } from '../../../model/units.ts';
import { resolveCredentials } from '../../net/credentials.ts';
import type { Fields, Dialect } from '../dialect.ts';
import { formatSeconds, prefixedMeta, wireHeaders } from '../object-headers.ts';
import { addresser, QUERIES } from '../s3-protocol.ts';
import { OssInternals } from './ali-oss-internals.ts';
import { ossControl } from './oss-control.ts';

const HEADER_PREFIX = 'x-oss-';
const STORAGE_CLASSES = ['Standard', 'IA', 'Archive', 'ColdArchive', 'DeepColdArchive'];

export function ossDialect(location: BucketLocation): Dialect {
  const address = addresser(location);
  const { accessKey = '', secretKey = '', sessionToken } = resolveCredentials(location.credentials);
  // The library only signs and parses, so the bucket that it is told of goes nowhere.
  const client = new Client({
    accessKeyId: accessKey,
    accessKeySecret: secretKey,
    region: `oss-${location.region}`,
    bucket: 'unused',
  });
  const library = new OssInternals(client);
  return {
    limits: { leastPartBytes: 100 * KIB, maxParts: 10_000 },
    headerPrefix: HEADER_PREFIX,

    sign(call, now) {
      const { origin, method, path } = address(call);
      const headers: Record<string, string> = {
        ...call.headers,
        'x-oss-date': now.toISOString().replace(/[-:]|\.\d+/g, ''),
        'x-oss-content-sha256': 'UNSIGNED-PAYLOAD',
        ...(sessionToken && { 'x-oss-security-token': sessionToken }),
      };
      const queries = Object.fromEntries(
        Object.entries(call.query ?? {}).map(([name, value]) => [name, value || null]),
      );
      const authorization = library.sign(method, { headers, queries }, location.bucket, call.key);
      return { origin, method, path, headers: { ...headers, authorization } };
    },

    ...QUERIES,
    conditionOn: (etag): Fields => (etag === undefined ? { 'x-oss-forbid-overwrite': 'true' } : {}),

    storingHeaders: (headers, mtimeUs, { storageClass, isServerSideEncryption }) => ({
      // A name may not hold `_`.
      ...wireHeaders(headers, formatSeconds(mtimeUs), (name) => prefixedMeta(HEADER_PREFIX)(name).replaceAll('_', '-')),
      ...(storageClass && {
        'x-oss-storage-class':
          STORAGE_CLASSES.find((known) => known.toLowerCase() === storageClass.toLowerCase()) ?? storageClass,
      }),
      ...(isServerSideEncryption && { 'x-oss-server-side-encryption': 'AES256' }),
    }),

    checksumsOf(reply) {
      const decimal = reply['x-oss-hash-crc64ecma'];
      return { crc64: decimal && /^\d+$/.test(decimal) ? BigInt(decimal).toString(16).padStart(16, '0') : undefined };
    },

    objectionTo: (key) => (/^[/\\]/.test(key) ? 'a key in OSS cannot start with / or \\' : undefined),
    control: async () => ossControl(library),
  };
}
