// The endpoints of each provider of object storage.

interface Provider {
  /** The endpoint's host name. `REGION` and `ACCOUNT` in it are placeholders. */
  readonly host: string;
  /** Finds the region in a host name. */
  readonly region?: RegExp;
  /** The region that requests are signed for if neither a key nor the endpoint names one. */
  readonly defaultRegion?: string;
}

const PROVIDERS = {
  s3: {
    host: 's3.REGION.amazonaws.com',
    region: /[.-]([a-z]{2}(?:-[a-z]+)+-\d+)\.(?:vpce\.)?amazonaws\./,
    defaultRegion: 'us-east-1',
  },
  oss: { host: 'oss-REGION.aliyuncs.com', region: /^oss-(?!accelerate)([a-z\d-]+?)(?:-internal|-zmf)?\./ },
  azure: { host: 'ACCOUNT.blob.core.windows.net', defaultRegion: '' },
  obs: { host: 'obs.REGION.myhuaweicloud.com', region: /^obs\.([a-z\d-]+)\./ },
  cos: { host: 'cos.REGION.myqcloud.com', region: /^cos(?:-internal)?\.([a-z\d-]+)\./ },
  bos: { host: 's3.REGION.bcebos.com', region: /^(?:s3\.)?([a-z\d-]+)\.bcebos\./ },
  ks3: { host: 'ks3-REGION.ksyuncs.com', region: /^ks3-([a-z\d-]+?)(?:-internal)?\./ },
  qiniu: { host: 's3.REGION.qiniucs.com', region: /^s3[.-]([a-z\d-]+)\.qiniucs\./ },
  youpai: { host: 's3.api.upyun.com', defaultRegion: 'us-east-1' },
} satisfies Record<string, Provider>;

export type ProviderName = keyof typeof PROVIDERS;
export const PROVIDER_NAMES = Object.keys(PROVIDERS) as ProviderName[];

export function providerOf(name: ProviderName): Provider {
  return PROVIDERS[name];
}

/**
 * Chooses the default of `PathStyle`. A private server seldom has a host name for each bucket, and a cloud often
 * requires one.
 */
export function isCloudHost(hostname: string): boolean {
  const domainOf = (host: string): string => host.split('.').at(-2) ?? '';
  return Object.values(PROVIDERS).some(({ host }) => hostname.includes(`.${domainOf(host)}.`));
}

/** The types of store that can be both a source and a destination. */
export const STORES = ['local', 'hdfs', 'sftp', 'ftp', ...PROVIDER_NAMES] as const;
