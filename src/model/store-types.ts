// The table of stores. A new file server or provider of buckets is one line here, and at most one folder in `stores/`.
// The job file, `copy`, the dashboard and the code that opens stores all read this table.

import { FEATURES, type Feature } from './metadata.ts';

interface FileServer {
  /** The schemes that its address may have. */
  readonly schemes: readonly string[];
  /** What it can keep of a file besides its content and its time. */
  readonly features: readonly Feature[];
  /** It can be used without a user and a password. */
  readonly allowsAnonymous?: boolean;
  /** The keys that it takes and other file servers refuse, without `src` or `dest`. */
  readonly ownKeys: readonly string[];
}

/** The key is the value of `srcType`. Its code is in `stores/fs/KEY/`, whose `open-server.ts` exports `openServer`. */
export const FILE_SERVERS = {
  sftp: { schemes: ['sftp'], features: ['mode', 'owner', 'setid', 'symlink'], ownKeys: ['LegacyAlgorithms'] },
  ftp: { schemes: ['ftp', 'ftps'], features: [], allowsAnonymous: true, ownKeys: ['Charset', 'Anonymous'] },
} as const satisfies Record<string, FileServer>;

/** The storage classes that most providers have, from the quickest to the cheapest. */
export type StorageClasses = readonly [standard: string, infrequent: string, archive: string, deepArchive: string];

interface Provider {
  /** Its code is in `stores/object/DIALECT/`, whose `open-dialect.ts` exports `openDialect`. */
  readonly dialect: string;
  /** The endpoint's host name. `REGION` and `ACCOUNT` in it are placeholders. */
  readonly host: string;
  /** Matches the host name of each of the provider's own endpoints. */
  readonly ownHosts: RegExp;
  /** Finds the region in a host name. */
  readonly region?: RegExp;
  /** The region that requests are signed for if neither a key nor the endpoint names one. */
  readonly defaultRegion?: string;
  readonly storageClasses: StorageClasses;
}

const S3_CLASSES = ['STANDARD', 'STANDARD_IA', 'GLACIER', 'DEEP_ARCHIVE'] as const;

/** The providers of buckets. The key is the value of `srcType`. */
export const PROVIDERS = {
  s3: {
    dialect: 's3',
    host: 's3.REGION.amazonaws.com',
    // A load balancer or a virtual machine has a name below amazonaws.com too, and anyone's server behind it.
    ownHosts: /^(?!.*\.(?:elb|compute(?:-1)?|execute-api)\.)(?:.*\.)?s3[\w.-]*\.amazonaws\.(?:com|com\.cn|eu)$/,
    region: /[.-]((?:eusc-)?[a-z]{2}(?:-[a-z]+)+-\d+)\.(?:vpce\.)?amazonaws\./,
    defaultRegion: 'us-east-1',
    storageClasses: S3_CLASSES,
  },
  oss: {
    dialect: 'oss',
    host: 'oss-REGION.aliyuncs.com',
    ownHosts: /\.aliyuncs\.com$/,
    region: /^oss-(?!accelerate)([a-z\d-]+?)(?:-internal|-zmf)?\./,
    storageClasses: ['Standard', 'IA', 'Archive', 'ColdArchive'],
  },
  azure: {
    dialect: 'azure',
    host: 'ACCOUNT.blob.core.windows.net',
    ownHosts: /\.(?:core\.(?:windows\.net|chinacloudapi\.cn|usgovcloudapi\.net)|storage\.azure\.net)$/,
    defaultRegion: '',
    storageClasses: ['Hot', 'Cool', 'Archive', 'Archive'],
  },
  gcs: {
    dialect: 's3',
    host: 'storage.googleapis.com',
    ownHosts: /(?:^|\.)storage[\w.-]*\.googleapis\.com$/,
    defaultRegion: 'auto',
    storageClasses: ['STANDARD', 'NEARLINE', 'ARCHIVE', 'ARCHIVE'],
  },
  obs: {
    dialect: 's3',
    host: 'obs.REGION.myhuaweicloud.com',
    ownHosts: /\.myhuaweicloud\.(?:com|eu)$/,
    region: /^obs\.([a-z\d-]+)\./,
    storageClasses: S3_CLASSES,
  },
  cos: {
    dialect: 's3',
    host: 'cos.REGION.myqcloud.com',
    ownHosts: /\.(?:myqcloud\.com|tencentcos\.cn)$/,
    region: /^cos(?:-internal)?\.([a-z\d-]+)\./,
    storageClasses: ['STANDARD', 'STANDARD_IA', 'ARCHIVE', 'DEEP_ARCHIVE'],
  },
  bos: {
    dialect: 's3',
    host: 's3.REGION.bcebos.com',
    ownHosts: /\.bcebos\.com$/,
    region: /^(?:s3\.)?([a-z\d-]+)\.bcebos\./,
    storageClasses: ['STANDARD', 'STANDARD_IA', 'GLACIER', 'GLACIER'],
  },
  ks3: {
    dialect: 's3',
    host: 'ks3-REGION.ksyuncs.com',
    ownHosts: /\.ksyun(?:cs)?\.com$/,
    region: /^ks3-([a-z\d-]+?)(?:-internal)?\./,
    storageClasses: ['STANDARD', 'STANDARD_IA', 'ARCHIVE', 'ARCHIVE'],
  },
  qiniu: {
    dialect: 's3',
    host: 's3.REGION.qiniucs.com',
    ownHosts: /\.qiniucs\.com$/,
    region: /^s3[.-]([a-z\d-]+)\.qiniucs\./,
    storageClasses: ['STANDARD', 'LINE', 'GLACIER', 'DEEP_ARCHIVE'],
  },
  youpai: {
    dialect: 's3',
    host: 's3.api.upyun.com',
    ownHosts: /\.upyun\.com$/,
    defaultRegion: 'us-east-1',
    storageClasses: ['STANDARD', 'STANDARD', 'STANDARD', 'STANDARD'],
  },
} as const satisfies Record<string, Provider>;

/** KS3 signs requests for another name of a region than the one in its endpoint. */
export const KS3_REGIONS: Readonly<Record<string, string>> = {
  'cn-beijing': 'BEIJING',
  'cn-shanghai': 'SHANGHAI',
  'cn-guangzhou': 'GUANGZHOU',
  'cn-qingdao': 'QINGDAO',
  'cn-hk-1': 'HONGKONG',
  'jr-beijing': 'JR_BEIJING',
  'jr-shanghai': 'JR_SHANGHAI',
  rus: 'RUSSIA',
  sgp: 'SINGAPORE',
};

export type FileServerName = keyof typeof FILE_SERVERS;
export type ProviderName = keyof typeof PROVIDERS;
export type DialectName = (typeof PROVIDERS)[ProviderName]['dialect'];

export const FILE_SERVER_NAMES = Object.keys(FILE_SERVERS) as FileServerName[];
export const PROVIDER_NAMES = Object.keys(PROVIDERS) as ProviderName[];

/** The types of store that can be both a source and a destination. */
export const STORES = ['local', 'hdfs', ...FILE_SERVER_NAMES, ...PROVIDER_NAMES] as const;

/** Stores of one kind take the same keys. */
export type StoreKind = 'local' | 'hdfs' | 'http' | FileServerName | DialectName;

export const BUCKET_KINDS: readonly StoreKind[] = [...new Set(Object.values(PROVIDERS).map(({ dialect }) => dialect))];

/** `type` is a value of `srcType` or `destType`. */
export function storeKindOf(type: string): StoreKind {
  return Object.hasOwn(PROVIDERS, type) ? PROVIDERS[type as ProviderName].dialect : (type as StoreKind);
}

export function isFileServerName(name: string): name is FileServerName {
  return Object.hasOwn(FILE_SERVERS, name);
}

export function fileServerOf(name: FileServerName): FileServer {
  return FILE_SERVERS[name];
}

export function providerOf(name: ProviderName): Provider & { readonly dialect: DialectName } {
  return PROVIDERS[name];
}

/** Returns the provider whose own endpoint has this host name, or undefined for a private server. */
export function providerAt(hostname: string): ProviderName | undefined {
  return PROVIDER_NAMES.find((name) => PROVIDERS[name].ownHosts.test(hostname));
}

/** HDFS knows users and groups by name. The other stores that have owners know them by number. */
export function hasOwnerNames(type: string): boolean {
  return type === 'hdfs' || type === 'webhdfs';
}

/** `type` is that of a `Location`. A bucket holds its features in the metadata of its objects. */
export function featuresOf(type: string): readonly Feature[] {
  if (type === 'local') return FEATURES;
  if (hasOwnerNames(type)) return ['mode', 'owner', 'acl', 'xattr'];
  if (isFileServerName(type)) return fileServerOf(type).features;
  return type === 'http' ? [] : ['mode', 'owner', 'setid', 'symlink'];
}
