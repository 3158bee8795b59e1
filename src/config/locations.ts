// Reads the keys of a job file that say where its source and its destination are.

import { posix } from 'node:path';
import { usageError } from '../model/ferry-error.ts';
import type { JobSettings } from '../model/job.ts';
import {
  formatAddress,
  storeKey,
  typeOf,
  type DestinationLocation,
  type HttpListLocation,
  type Location,
} from '../model/location.ts';
import { isFileServerName } from '../model/store-types.ts';
import { bucketIn, cosAppIdIn } from './bucket-locations.ts';
import type { Caller } from './caller.ts';
import type { JOB_KEYS, JobFile } from './keys.ts';
import { expandMacros } from './schedule/macros.ts';
import { fileServerIn, hdfsIn } from './server-locations.ts';
import { SideKeys } from './side-keys.ts';
import type { Side } from './store-keys.ts';

export function sourceOf(file: JobFile, caller: Caller): Location | undefined {
  const type = file.required('srcType', 'set it to local, hdfs, s3 or another store');
  if (type === undefined) return undefined;
  return type === 'http' ? httpListOf(file, caller) : locationOf(file, caller, 'src', type);
}

export function destinationOf(file: JobFile, caller: Caller): DestinationLocation | undefined {
  const { destType, destBucket } = file.values;
  if (destType === undefined && file.mayBeMistyped('destType') && destBucket !== undefined) return undefined;
  return locationOf(file, caller, 'dest', destType ?? (destBucket === undefined ? 'local' : 'oss')) as
    DestinationLocation | undefined;
}

/** The reverse of `sourceOf` and `destinationOf`: returns the keys that would give this location. */
export function keysOf(side: Side, location: Location): Record<string, unknown> {
  const fields = {
    ...(location.type === 'hdfs'
      ? {
          domain: location.nameNodes.map(formatAddress).join(),
          accessKey: location.user,
          hadoopConfDir: location.hadoop?.directory,
        }
      : location),
    ...('credentials' in location && location.credentials),
    ...('connectionOptions' in location && location.connectionOptions),
  };
  const sided = Object.entries({ ...fields, type: typeOf(location), prefix: location.prefix });
  return {
    ...(location.type === 'http' && location),
    ...Object.fromEntries(
      sided.map(([name, value]) => [side + name[0]?.toUpperCase() + name.slice(1), value === '' ? undefined : value]),
    ),
  };
}

function locationOf(
  file: JobFile,
  caller: Caller,
  side: Side,
  type: NonNullable<JobFile['values']['destType']>,
): Location | undefined {
  const keys = new SideKeys(file, side, caller);
  const prefixKey = `${side}Prefix` as const;
  if (type === 'local') {
    keys.refuseUnsupported(type);
    return withPrefix({ type }, requiredFolder(file, prefixKey, caller.directory));
  }
  if (type === 'hdfs') return withPrefix(hdfsIn(keys), hdfsFolder(file, prefixKey));
  if (isFileServerName(type)) return withPrefix(fileServerIn(keys, type), requiredFolder(file, prefixKey, ''));
  return withPrefix(bucketIn(keys, type), objectKeyPrefix(keys, prefixKey));
}

function withPrefix(store: Pick<Location, 'type'> | undefined, prefix: string | undefined): Location | undefined {
  return store === undefined || prefix === undefined ? undefined : ({ ...store, prefix } as Location);
}

function httpListOf(file: JobFile, caller: Caller): HttpListLocation | undefined {
  const { httpPrefixColumn, relativePathColumn, srcPrefix: prefix = '' } = file.values;
  const keys = new SideKeys(file, 'src', caller);
  keys.refuseUnsupported('http', 'Proxy', 'MaxConnections');
  const path = file.required('httpListFilePath', 'name the list of URLs');
  if (httpPrefixColumn === relativePathColumn) file.refuse('relativePathColumn', 'is the same as httpPrefixColumn');
  if (path === undefined) return undefined;
  const httpListFilePath = posix.resolve(caller.directory, path);
  return {
    type: 'http',
    prefix,
    httpListFilePath,
    httpPrefixColumn,
    relativePathColumn,
    connectionOptions: keys.connectionOptions(),
  };
}

function objectKeyPrefix(keys: SideKeys, name: `${Side}Prefix`): string | undefined {
  const { file } = keys;
  // ossimport starts a prefix in COS with a `/` that is no part of any key.
  const typed = (file.values[name] ?? '').replace(/^\//, cosAppIdIn(keys) === undefined ? '/' : '');
  return file.check(name, () => {
    checkPath(typed);
    if (typed.startsWith('/')) file.warn(name, "is taken literally, and a bucket's keys seldom start with /");
    else if (typed !== '' && !typed.endsWith('/'))
      file.warn(name, `is taken literally: it has no final /, so ${typed} + x is ${typed}x`);
    return typed;
  });
}

/** Returns the overflow folders. It also refuses any two folders of the job of which one lies inside the other. */
export function overflowOf(
  file: JobFile,
  caller: Caller,
  source?: Location,
  destination?: DestinationLocation,
): Pick<JobSettings, 'srcOverflowPrefix' | 'destOverflowPrefix'> {
  const storeOf = (location: Location): string => storeKey({ ...location, typeName: location.type } as Location);
  // A job that copies one file lists nothing below its folder, so only that folder itself is in the way.
  const overlaps = (a: string, b: string): boolean =>
    file.values.srcFile === undefined ? a.startsWith(b) || b.startsWith(a) : a === b;
  const earlier: { store: string; prefix: string }[] = [];
  const foldersOf = (side: Side, location: Location | undefined): string[] => {
    const key = `${side}OverflowPrefix` as const;
    const overflow = (file.values[key] ?? []).flatMap(
      (typed) => resolveFolder(file, key, typed, caller.directory) ?? [],
    );
    if (location === undefined) return overflow;
    if (overflow.length > 0 && location.type !== 'local') file.refuse(key, `is for ${side}Type=local`);
    const store = storeOf(location);
    for (const [index, prefix] of [location.prefix, ...overflow].entries()) {
      const other = earlier.find((each) => each.store === store && overlaps(each.prefix, prefix));
      if (other !== undefined) {
        const message = `${prefix || 'the bucket'} and ${other.prefix || 'the bucket'} lie one inside the other; choose a separate folder`;
        file.refuse(index === 0 ? `${side}Prefix` : key, message);
      }
      earlier.push({ store, prefix });
    }
    return overflow;
  };
  const srcOverflowPrefix = foldersOf('src', source);
  return {
    srcOverflowPrefix: srcOverflowPrefix.length === 0 ? undefined : srcOverflowPrefix,
    destOverflowPrefix: foldersOf('dest', destination),
  };
}

/** Below `/.reserved/raw/`, HDFS serves encrypted files as ciphertext, and keeps their keys in attributes. */
function hdfsFolder(file: JobFile, name: `${Side}Prefix`): string | undefined {
  const prefix = requiredFolder(file, name, '/');
  if (prefix?.startsWith('/.reserved/'))
    file.refuse(
      name,
      "below /.reserved/, an encrypted file would be copied without its key; give the folder's own path",
    );
  return prefix;
}

function requiredFolder(file: JobFile, name: 'srcPrefix' | 'destPrefix', base: string): string | undefined {
  const typed = file.required(name, 'give a folder');
  return typed === undefined ? undefined : resolveFolder(file, name, typed, base);
}

/** A relative path starts at `base`. If `base` is empty, the path stays relative. */
function resolveFolder(file: JobFile, name: keyof typeof JOB_KEYS, typed: string, base: string): string | undefined {
  return file.check(name, () => {
    checkPath(typed);
    if (/^~(\/|$)/.test(typed)) throw usageError('~ means nothing in a job file; write the path out');
    const prefix = posix.join(base === '' ? typed : posix.resolve(base, typed), '/');
    if (/^[a-z]:[/\\]/i.test(typed)) file.warn(name, `looks like a Windows path; here it means ${prefix}`);
    return prefix;
  });
}

function checkPath(typed: string): void {
  expandMacros(typed, 0, 'UTC');
  if (/^\w{2,}:\/\//.test(typed)) throw usageError('give only the path here, with no scheme or host');
  if (/\p{Cc}/u.test(typed)) throw usageError('the path holds a control character');
}
