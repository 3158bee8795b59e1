// The host names of the providers' endpoints, and how ossimport's job files name them.

import { KS3_REGIONS, providerOf, type ProviderName } from '../model/store-types.ts';

/** The names that COS gave its regions at first. */
const OLD_COS_REGIONS: Readonly<Record<string, string>> = {
  sh: 'ap-shanghai',
  'cn-east': 'ap-shanghai',
  gz: 'ap-guangzhou',
  'cn-south': 'ap-guangzhou',
  tj: 'ap-beijing-1',
  'cn-north': 'ap-beijing-1',
  bj: 'ap-beijing',
  cd: 'ap-chengdu',
  'cn-southwest': 'ap-chengdu',
  sgp: 'ap-singapore',
  sg: 'ap-singapore',
  hk: 'ap-hongkong',
  ca: 'na-toronto',
  ger: 'eu-frankfurt',
};

/** The ids that Qiniu's own API gives its regions. */
const QINIU_REGIONS: Readonly<Record<string, string>> = {
  z0: 'cn-east-1',
  z1: 'cn-north-1',
  z2: 'cn-south-1',
  na0: 'us-north-1',
  as0: 'ap-southeast-1',
};
const QINIU_DOWNLOAD_HOST = /\.(?:qiniudn\.com|clouddn\.com|qiniucdn\.com|qnssl\.com|qbox\.me)$/;

/** Returns undefined if the host name needs a region or an account, and that is not given. */
export function defaultHostOf(name: ProviderName, typedRegion?: string, account?: string): string | undefined {
  const { host, defaultRegion } = providerOf(name);
  const region = typedRegion ?? defaultRegion;
  if ((host.includes('REGION') && region === undefined) || (host.includes('ACCOUNT') && account === undefined))
    return undefined;
  const ks3Region = name === 'ks3' && Object.keys(KS3_REGIONS).find((each) => KS3_REGIONS[each] === region);
  const filled = host.replace('REGION', () => ks3Region || (region ?? '')).replace('ACCOUNT', () => account ?? '');
  if (name === 's3' && region?.startsWith('cn-')) return `${filled}.cn`;
  return name === 's3' && region?.startsWith('eusc-') ? filled.replace(/com$/, 'eu') : filled;
}

export function currentRegionOf(name: ProviderName, typedRegion: string): string {
  const oldNames = name === 'cos' ? OLD_COS_REGIONS : name === 'qiniu' ? QINIU_REGIONS : {};
  return Object.hasOwn(oldNames, typedRegion) ? (oldNames[typedRegion] as string) : typedRegion.replace(/^oss-/, '');
}

/**
 * ossimport uses each provider's own API, so its `srcDomain` is not always the endpoint that ferry needs. Returns the host
 * of that endpoint, undefined if `typed` is not in one of ossimport's forms, and null if the region or the account is missing.
 */
export function hostForOssimport(
  name: ProviderName,
  typed: string,
  { region, account }: { region?: string; account?: string },
): string | null | undefined {
  const host = typed.toLowerCase().replace(/^https?:\/\/|\/+$/g, '');
  if (name === 'azure' && /^core\.[a-z.]+$/.test(host)) return account === undefined ? null : `${account}.blob.${host}`;
  if (name === 'cos' && (Object.hasOwn(OLD_COS_REGIONS, host) || /^(?:ap|na|eu|sa|me)-[a-z\d-]+$/.test(host)))
    return defaultHostOf(name, region ?? currentRegionOf(name, host));
  if (name === 'qiniu' && QINIU_DOWNLOAD_HOST.test(host)) {
    const id = /\.(z[0-2]|na0|as0)\./.exec(host)?.[1];
    return defaultHostOf(name, region ?? (id && QINIU_REGIONS[id])) ?? null;
  }
  if (name === 'youpai' && /^v\d\.api\.upyun\.com$/.test(host)) return defaultHostOf(name);
  if (name === 'bos' && /^[a-z]+\.bcebos\.com$/.test(host)) return `s3.${host}`;
  return undefined;
}
