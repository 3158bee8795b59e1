// The names that some destinations cannot hold.

import { statfsSync } from 'node:fs';
import type { DestinationLocation } from '../../../model/location.ts';
import { typeOf } from '../../../model/location.ts';
import { isSafePath, nameOf, pathFrom, type RelativePath } from '../../../model/relative-path.ts';
import { BUCKET_KINDS, storeKindOf, type StoreKind } from '../../../model/store-types.ts';
import { nearestExistingFolder } from '../../../stores/fs/local/probe.ts';
import { isText } from '../../../stores/net/names.ts';
import { hasFixedModes } from '../../../system/file-system-types.ts';

/** A `windows` destination is a mount of SMB, FAT or exFAT. */
type Holder = StoreKind | 'windows';

export interface NameRule {
  readonly title: string;
  readonly refusedBy: readonly Holder[];
  /** The same in words. */
  readonly refusers: string;
  /** A rule without this is about two names, and the walk checks it. `prefixBytes` is the length of `destPrefix`. */
  readonly isBroken?: (path: RelativePath, prefixBytes: number) => boolean;
}

const FILE_SYSTEMS: readonly Holder[] = ['local', 'windows', 'hdfs', 'sftp', 'ftp'];
const MAX_NAME_BYTES = 255;
const MAX_KEY_BYTES = 1024;

export const TWINS: NameRule = {
  title: 'Names that differ from another only in letter case or Unicode form',
  refusedBy: ['windows'],
  refusers: 'SMB shares, and most servers on Windows or macOS,',
};

const RULES: readonly NameRule[] = [
  {
    title: 'Names that are not UTF-8',
    refusedBy: [...BUCKET_KINDS, 'hdfs', 'sftp', 'windows'],
    refusers: 'Buckets, HDFS, SFTP and SMB shares',
    isBroken: (path) => /[\x80-\xff]/.test(path) && !isText(path),
  },
  {
    title: `Paths with a name of over ${MAX_NAME_BYTES} bytes`,
    refusedBy: FILE_SYSTEMS,
    refusers: 'File systems',
    isBroken: (path) => path.length > MAX_NAME_BYTES && path.split('/').some((name) => name.length > MAX_NAME_BYTES),
  },
  {
    title: 'Keys with a name that is empty, . or ..',
    refusedBy: [...FILE_SYSTEMS, 'azure'],
    refusers: 'File systems and Azure',
    isBroken: (path) => !isSafePath(path),
  },
  {
    title: `Paths that make a key of over ${MAX_KEY_BYTES} bytes`,
    refusedBy: ['s3', 'oss'],
    refusers: 'Buckets',
    isBroken: (path, prefixBytes) => prefixBytes + path.length > MAX_KEY_BYTES,
  },
  {
    title: 'Paths with a colon',
    refusedBy: ['hdfs'],
    refusers: 'HDFS clusters',
    isBroken: (path) => path.includes(':'),
  },
  {
    title: 'Paths with a control character or a final blank',
    refusedBy: ['ftp'],
    refusers: 'FTP servers',
    isBroken: (path) => /[^ -~\x80-\xff]| $/.test(path),
  },
  {
    title: 'Paths with a backslash, or a name that ends with a dot',
    refusedBy: ['azure'],
    refusers: 'Azure containers',
    isBroken: (path) => /\\|\.(\/|$)/.test(path),
  },
  {
    title: 'Names that Windows forbids',
    refusedBy: ['windows'],
    refusers: 'SMB shares',
    isBroken: (path) =>
      /[<>:"|?*\\]|[^ -\xff]|[. ](\/|$)/.test(path) || /^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/i.test(nameOf(path)),
  },
  TWINS,
];

/** Without a destination, all rules apply. Nothing shows whether a file server ignores letter case, so it may. */
export function nameRulesFor(destination: DestinationLocation | undefined): { rules: NameRule[]; prefixBytes: number } {
  if (destination === undefined) return { rules: [...RULES], prefixBytes: 0 };
  const isWindows =
    destination.type === 'local' && hasFixedModes(statfsSync(nearestExistingFolder(destination.prefix)).type);
  const holder = isWindows ? 'windows' : storeKindOf(typeOf(destination));
  const mayFold = holder === 'sftp' || holder === 'ftp';
  const rules = RULES.filter((rule) => rule.refusedBy.includes(holder) || (rule === TWINS && mayFold));
  return { rules, prefixBytes: pathFrom(destination.prefix).length };
}
