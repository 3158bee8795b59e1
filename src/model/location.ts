// Where a job's two ends are.

export interface LocalLocation {
  readonly type: 'local';
  /** Absolute, and ends with `/`. */
  readonly prefix: string;
}

export interface Address {
  readonly host: string;
  readonly port: number;
}

/** A cluster that is read over its own protocol. */
export interface HdfsLocation {
  readonly type: 'hdfs';
  readonly prefix: string;
  readonly nameNodes: readonly Address[];
  readonly user: string;
}

/** Each field is named as its key is, less `src` or `dest`. None of it may reach a log or a report. */
export interface Credentials {
  readonly accessKey?: string;
  readonly secretKey?: string;
  readonly sessionToken?: string;
  readonly credentialsFile?: string;
  readonly profile?: string;
  readonly instanceRole?: boolean;
  readonly privateKeyFile?: string;
}

/** The way to a server. Its fields are named as those of a `Login` are. */
export interface ConnectionOptions {
  readonly hostKey?: string;
  readonly caFile?: string;
  /** It may hold a password. */
  readonly proxy?: string;
  readonly hostMap?: readonly string[];
  readonly charset?: string;
  readonly maxConnections?: number;
  readonly maxOpenFiles?: number;
}

interface Remote {
  /** The value of `srcType` or `destType`, which may name a preset. */
  readonly typeName: string;
  /** `SCHEME://HOST[:PORT]`. Several NameNodes are comma-separated. */
  readonly domain: string;
  readonly credentials: Credentials;
  readonly connectionOptions: ConnectionOptions;
}

export interface BucketLocation extends Remote {
  readonly type: 's3' | 'oss' | 'azure';
  /** The start of a key, taken literally. */
  readonly prefix: string;
  readonly bucket: string;
  readonly region: string;
  readonly pathStyle: boolean;
}

export interface ServerLocation extends Remote {
  readonly type: 'sftp' | 'ftp' | 'webhdfs';
  /** Ends with `/`. A relative one starts at the login's home. */
  readonly prefix: string;
}

/** Fields are named as their keys are. */
export interface HttpListLocation {
  readonly type: 'http';
  readonly prefix: string;
  readonly httpListFilePath: string;
  readonly httpPrefixColumn: number;
  readonly relativePathColumn: number;
  readonly connectionOptions: ConnectionOptions;
}

export type DestinationLocation = LocalLocation | BucketLocation | ServerLocation;
export type Location = DestinationLocation | HdfsLocation | HttpListLocation;

/** Starts a field of a login that a shared ledger holds encrypted, and that this machine could not open. */
export const ENCRYPTED_PREFIX = 'ferry-sealed-1:';

export function hasEncryptedCredentials(location: Location): boolean {
  return JSON.stringify(location).includes(`":"${ENCRYPTED_PREFIX}`);
}

export function isBucket(location: Location): location is BucketLocation {
  return 'bucket' in location;
}

/** As job files and logs name it. */
export function typeOf(location: Location): string {
  return 'typeName' in location ? location.typeName : location.type;
}

/** What tells a place from any other, and is fit to show: a new login leaves it the same. */
export function describeLocation(location: Location): Readonly<Record<string, string | readonly string[] | undefined>> {
  return {
    type: typeOf(location),
    nameNodes: location.type === 'hdfs' ? location.nameNodes.map(formatAddress) : undefined,
    domain: 'domain' in location ? location.domain : undefined,
    bucket: isBucket(location) ? location.bucket : undefined,
    list: location.type === 'http' ? location.httpListFilePath : undefined,
    prefix: location.prefix,
  };
}

/** Equal for two locations that name the same folder or prefix, whatever their logins. */
export function locationKey(location: Location): string {
  return JSON.stringify(describeLocation(location));
}

/** For people. */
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
