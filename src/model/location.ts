// The locations of a job's source and destination.

import {
  isFileServerName,
  providerAt,
  type DialectName,
  type FileServerName,
  type ProviderName,
} from './store-types.ts';

export interface LocalLocation {
  readonly type: 'local';
  /** The folder's absolute path, which ends with `/`. */
  readonly prefix: string;
}

export interface Address {
  readonly host: string;
  readonly port: number;
}

/** An HDFS cluster that is reached over its own RPC and block protocols, and not over WebHDFS. */
export interface HdfsLocation {
  readonly type: 'hdfs';
  readonly prefix: string;
  readonly nameNodes: readonly Address[];
  /** The user to act as, unless the cluster uses Kerberos. */
  readonly user: string;
  readonly credentials?: KerberosLogin;
  readonly connectionOptions?: ConnectionOptions;
  readonly hadoop?: HadoopSettings;
}

/** Hadoop's names for SASL's qualities of protection. The strongest comes first. */
export const PROTECTIONS = ['privacy', 'integrity', 'authentication'] as const;
export type Protection = (typeof PROTECTIONS)[number];

/** What ferry has read from a cluster's `core-site.xml` and `hdfs-site.xml`. */
export interface HadoopSettings {
  readonly directory: string;
  readonly usesKerberos: boolean;
  /** `SERVICE/HOST@REALM`, where the host may be `_HOST`. */
  readonly nameNodePrincipal?: string;
  /** Both lists have the preferred protection first. An empty one means that DataNodes expect no SASL. */
  readonly rpcProtection: readonly Protection[];
  readonly dataProtection: readonly Protection[];
  readonly usesDataNodeHostnames: boolean;
  readonly keyProvider?: string;
  /** The remaining fields shape new files. Where one is absent, the NameNode's default applies. */
  readonly replication?: number;
  readonly blockBytes?: number;
  readonly umask?: number;
}

export const SYSTEM_KRB5_CONFIG = '/etc/krb5.conf';

/** Each field has the name of its key. Without a keytab, the login comes from the ticket cache. */
export interface KerberosLogin {
  readonly keytab?: string;
  readonly principal?: string;
  readonly ticketCache?: string;
  readonly krb5Config?: string;
}

/** Each field has the name of its key, without `src` or `dest`. No field may appear in a log or a report. */
export interface Credentials extends KerberosLogin {
  readonly accessKey?: string;
  readonly secretKey?: string;
  readonly sessionToken?: string;
  readonly credentialsFile?: string;
  readonly profile?: string;
  readonly instanceRole?: boolean;
  readonly privateKeyFile?: string;
  readonly anonymous?: boolean;
  readonly roleArn?: string;
  readonly externalId?: string;
  readonly webIdentityTokenFile?: string;
  readonly oidcProviderArn?: string;
  readonly tenantId?: string;
  readonly clientId?: string;
  readonly clientSecret?: string;
  readonly loginDomain?: string;
}

/** How to connect to a server. Each field has the name of its key, without `src` or `dest`. */
export interface ConnectionOptions {
  readonly hostKey?: string;
  readonly caFile?: string;
  /** The proxy's URL, which may hold a password. */
  readonly proxy?: string;
  readonly hostMap?: readonly string[];
  readonly charset?: string;
  readonly maxConnections?: number;
  readonly maxOpenFiles?: number;
  readonly legacyAlgorithms?: boolean;
  readonly requesterPays?: boolean;
  /** Unset acts as `true`. */
  readonly trustChecksums?: boolean;
}

interface Remote {
  /** The value of `srcType` or `destType`. It differs from `type` for a provider such as `cos`, which speaks S3. */
  readonly typeName: string;
  /** `SCHEME://HOST[:PORT]`, and for a bucket's endpoint any path. Several NameNodes are comma-separated. */
  readonly domain: string;
  readonly credentials: Credentials;
  readonly connectionOptions: ConnectionOptions;
}

export interface BucketLocation extends Remote {
  readonly type: DialectName;
  /** The prefix of the object keys, taken literally. */
  readonly prefix: string;
  readonly bucket: string;
  readonly region: string;
  readonly pathStyle: boolean;
  /** The endpoint is the bucket's own name, so neither the host nor the path names the bucket. */
  readonly customDomain?: boolean;
}

export interface ServerLocation extends Remote {
  readonly type: FileServerName | 'webhdfs';
  /** The folder's path, which ends with `/`. A relative path starts at the user's home directory on the server. */
  readonly prefix: string;
}

/** A list of URLs. Each field has the name of its key. */
export interface HttpListLocation {
  readonly type: 'http';
  readonly prefix: string;
  readonly httpListFilePath: string;
  readonly httpPrefixColumn: number;
  readonly relativePathColumn: number;
  readonly connectionOptions: ConnectionOptions;
}

export type DestinationLocation = LocalLocation | BucketLocation | ServerLocation | HdfsLocation;
export type Location = DestinationLocation | HttpListLocation;

/**
 * The start of a value that a shared ledger holds encrypted. Outside the ledger, a value has it only if this machine's
 * `ledgerSecret` could not decrypt the value.
 */
export const ENCRYPTED_PREFIX = 'ferry-sealed-1:';

export function hasEncryptedValue(text: string): boolean {
  return text.startsWith(ENCRYPTED_PREFIX);
}

export function hasEncryptedCredentials(location: Location): boolean {
  return JSON.stringify(location).includes(`":"${ENCRYPTED_PREFIX}`);
}

export function isBucket(location: Location): location is BucketLocation {
  return 'bucket' in location;
}

/** The provider whose own endpoint the job names, or undefined for a private server. */
export function endpointOwnerOf({ domain }: BucketLocation): ProviderName | undefined {
  return providerAt(new URL(domain).hostname);
}

/** The service that holds the bucket. A job of the type `s3` may name the endpoint of another provider. */
export function serviceOf(location: BucketLocation): ProviderName {
  const { typeName } = location;
  const owner = typeName === 's3' ? endpointOwnerOf(location) : undefined;
  return owner === undefined || owner === 'oss' || owner === 'azure' ? (typeName as ProviderName) : owner;
}

/** The type of the store, as job files and logs name it. */
export function typeOf(location: Location): string {
  return 'typeName' in location ? location.typeName : location.type;
}

/** A bucket's address does not say which service holds it, so this adds the endpoint. */
export function formatLocationWithEndpoint(location: Location): string {
  return formatLocation(location) + (isBucket(location) ? ` at ${location.domain}` : '');
}

/** The part of `describeLocation` that says where the server is. */
export interface ServerAddress {
  readonly nameNodes?: readonly string[];
  readonly domain?: string;
}

export function serverAddressOf(location: Location): ServerAddress {
  return {
    nameNodes: location.type === 'hdfs' ? location.nameNodes.map(formatAddress) : undefined,
    domain: 'domain' in location ? location.domain : undefined,
  };
}

/** The fields that identify a location. They include no credentials, so they are safe to show. */
export function describeLocation(location: Location): Readonly<Record<string, string | readonly string[] | undefined>> {
  return {
    type: typeOf(location),
    ...serverAddressOf(location),
    bucket: isBucket(location) ? location.bucket : undefined,
    list: location.type === 'http' ? location.httpListFilePath : undefined,
    prefix: location.prefix,
  };
}

/** Two locations have the same key if they name the same folder or prefix, whatever their credentials are. */
export function locationKey(location: Location): string {
  return JSON.stringify(describeLocation(location));
}

/** Two locations have the same key if they are in the same store, whatever their prefixes are. */
export function storeKey(location: Location): string {
  return locationKey({ ...location, prefix: '' });
}

/** The user is part of a file server's identity, because each user may see other files under the same path. */
export function fileServerUserOf(location: Location): string | undefined {
  return isFileServerName(location.type) && 'domain' in location ? location.credentials.accessKey : undefined;
}

/** Formats a location for messages and reports. */
export function formatLocation(location: Location): string {
  if (location.type === 'http') return location.httpListFilePath;
  if (location.type === 'hdfs') return `hdfs://${location.nameNodes.map(formatAddress).join()}${location.prefix}`;
  if (isBucket(location)) return `${location.typeName}://${location.bucket}/${location.prefix}`;
  return location.type === 'local' ? location.prefix : `${location.domain}${location.prefix.replace(/^(?!\/)/, '/~/')}`;
}

export function formatAddress({ host, port }: Address): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}

export function addressOf(url: URL, defaultPort: number): Address {
  return { host: url.hostname.replace(/^\[|\]$/g, ''), port: url.port === '' ? defaultPort : Number(url.port) };
}
