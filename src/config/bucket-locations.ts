// Reads the keys of a job file that say where a bucket is.

import { isIP } from 'node:net';
import { usageError } from '../model/ferry-error.ts';
import { addressOf, type BucketLocation } from '../model/location.ts';
import { providerAt, providerOf, type ProviderName } from '../model/store-types.ts';
import { originOf, parseAddress } from './addresses.ts';
import { currentRegionOf, defaultHostOf, hostForOssimport } from './bucket-endpoints.ts';
import { bucketCredentialsIn, LOGIN_KEYS } from './bucket-logins.ts';
import { readProfile } from './credentials-file.ts';
import type { SideKeys } from './side-keys.ts';

/** Ceph names a tenant's bucket `TENANT:BUCKET`. */
const BUCKET_NAME = /^(?:[\w-]*:)?[\w$][\w.-]{1,254}$/;

export function bucketIn(keys: SideKeys, typeName: ProviderName): Omit<BucketLocation, 'prefix'> | undefined {
  const provider = providerOf(typeName);
  const type = provider.dialect;
  const hasRequesterPays = type !== 'azure' && typeName !== 'gcs';
  keys.refuseUnsupported(
    typeName,
    'Proxy',
    'MaxConnections',
    'Anonymous',
    'CustomDomain',
    ...(hasRequesterPays ? (['RequesterPays'] as const) : []),
    ...(LOGIN_KEYS[typeName] ?? []),
  );
  const credentials = bucketCredentialsIn(keys, type);
  const bucket = bucketNameIn(keys, typeName);
  const typedRegion = keys.get('Region') && currentRegionOf(typeName, keys.get('Region') as string);
  const customDomain = keys.get('CustomDomain') || undefined;
  const isInProfile = type === 'azure' && keys.get('Domain') === undefined && credentials.credentialsFile !== undefined;
  const profile = isInProfile ? keys.check('CredentialsFile', () => readProfile(credentials)) : undefined;
  const account = credentials.accessKey ?? profile?.accessKey;
  const domain = customDomain
    ? keys.require('Domain', "give the bucket's own domain")
    : (profile?.endpoint ?? domainIn(keys, typeName, typedRegion, account));
  const url = domain && keys.check('Domain', () => parseAddress(domain, ['https', 'http'], true));
  if (!url || bucket === undefined) return undefined;

  const basePath = keys.check('Domain', () => basePathOf(url, bucket, type === 'azure' ? account : undefined));
  const region =
    typedRegion ??
    provider.region?.exec(url.hostname)?.[1] ??
    provider.defaultRegion ??
    (credentials.anonymous ? 'none' : keys.require('Region', 'the endpoint does not name it'));
  // A private server seldom has a host name for each bucket. A cloud often requires one, but its wildcard certificate does
  // not cover a bucket name that has dots.
  const isBucketInHostName = providerAt(url.hostname) !== undefined && !/[.:]/.test(bucket);
  const pathStyle = keys.get('PathStyle') ?? !(isBucketInHostName || customDomain);
  if (pathStyle && customDomain) keys.refuse('PathStyle', 'a custom domain names the bucket already; remove the key');
  if (!pathStyle && !customDomain && type !== 'azure' && isIP(addressOf(url, 0).host))
    keys.refuse('PathStyle', 'a bucket cannot be named before an IP address');
  if (!pathStyle && !customDomain && bucket.includes(':'))
    keys.refuse('PathStyle', "a host name cannot hold a tenant's bucket");
  if (region === undefined || basePath === undefined) return undefined;
  return {
    type,
    typeName,
    // Azure's endpoint for Data Lake storage has the same data as the one for blobs, behind another API.
    domain: (type === 'azure' ? originOf(url).replace('.dfs.core.', '.blob.core.') : originOf(url)) + basePath,
    bucket,
    region,
    pathStyle,
    customDomain,
    credentials,
    connectionOptions: keys.connectionOptions(),
  };
}

/** Returns the APPID of a source that is written in ossimport's manner for COS. Its other examples have `appId=0`. */
export function cosAppIdIn({ file, side }: SideKeys): string | undefined {
  const { srcType, appId = '0' } = file.values;
  return side === 'src' && srcType === 'cos' && appId !== '0' ? appId : undefined;
}

function bucketNameIn(keys: SideKeys, typeName: ProviderName): string | undefined {
  const bucket = keys.require('Bucket', 'name the bucket');
  if (bucket === undefined) return undefined;
  if (!BUCKET_NAME.test(bucket) || (bucket.includes(':') && typeName !== 's3'))
    keys.refuse('Bucket', 'give only its name; what follows a / goes in the prefix');
  const appId = cosAppIdIn(keys);
  if (appId !== undefined && !/^\d+$/.test(appId)) keys.file.refuse('appId', 'an APPID has only digits');
  return appId === undefined || bucket.endsWith(`-${appId}`) ? bucket : `${bucket}-${appId}`;
}

function domainIn(
  keys: SideKeys,
  typeName: ProviderName,
  region: string | undefined,
  account: string | undefined,
): string | undefined {
  const typed = keys.get('Domain');
  if (typed === undefined)
    return defaultHostOf(typeName, region, account) ?? keys.require('Domain', 'give the endpoint');

  const host = hostForOssimport(typeName, typed, { region, account });
  if (host === undefined) return typed;
  if (host === null) {
    const missing = typeName === 'azure' ? 'AccessKey to the account' : "Region to the bucket's region";
    keys.refuse('Domain', `${typed} is not an endpoint; set ${keys.side}${missing}, and ferry finds the endpoint`);
    return undefined;
  }
  const needsOtherKeys =
    typeName === 'youpai' ? ", which takes the operator's S3 keys in place of its name and password" : '';
  keys.warn('Domain', `is taken to mean the endpoint ${host}${needsOtherKeys}`);
  return host;
}

/** Returns the path that the endpoint lies under, without a final `/`, and without the Azure account that may end it. */
function basePathOf(url: URL, bucket: string, account: string | undefined): string {
  const segments = url.pathname.split('/').filter((segment) => segment !== '');
  if (account !== undefined && segments.at(-1) === account) segments.pop();
  if (segments.length > 0 && (providerAt(url.hostname) !== undefined || segments.includes(bucket)))
    throw usageError(`${JSON.stringify(url.href)} holds a path; that goes in the bucket or the prefix`);
  return segments.map((segment) => `/${segment}`).join('');
}
