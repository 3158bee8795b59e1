// The keys of a job file that say where its two ends are.

import { posix } from 'node:path';
import { usageError } from '../model/ferry-error.ts';
import {
  formatAddress,
  isBucket,
  typeOf,
  type DestinationLocation,
  type HttpListLocation,
  type Location,
} from '../model/location.ts';
import type { Caller } from './caller.ts';
import type { JOB_KEYS, JobFile } from './keys.ts';
import { RemoteKeys } from './remote-locations.ts';
import { expandMacros } from './schedule/macros.ts';
import type { Side } from './store-keys.ts';

export type { Caller };

export function sourceOf(file: JobFile, caller: Caller): Location | undefined {
  const type = file.required('srcType', 'set it to local, hdfs, s3 or another store');
  return type === 'http' ? listOf(file, caller) : type && locationOf(file, caller, 'src', type);
}

export function destinationOf(file: JobFile, caller: Caller): DestinationLocation | undefined {
  const { destType, destBucket } = file.values;
  if (destType === undefined && file.isInDoubt('destType') && destBucket !== undefined) return undefined;
  return locationOf(file, caller, 'dest', destType ?? (destBucket === undefined ? 'local' : 'oss')) as
    DestinationLocation | undefined;
}

/** The keys that would give this location. */
export function keysOf(side: Side, location: Location): Record<string, unknown> {
  const fields =
    location.type === 'hdfs'
      ? { domain: location.nameNodes.map(formatAddress).join(), accessKey: location.user }
      : {
          ...location,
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
  const [keys, name] = [new RemoteKeys(file, side, caller), `${side}Prefix`] as const;
  if (type === 'local') keys.honour(type);
  const [store, prefix] =
    type === 'local'
      ? [{ type }, folder(file, name, caller.directory)]
      : type === 'hdfs'
        ? [keys.cluster(), folder(file, name, '/')]
        : type === 'sftp' || type === 'ftp'
          ? [keys.server(type), folder(file, name, '')]
          : [keys.bucket(type), keyPrefix(file, name)];
  return store === undefined || prefix === undefined ? undefined : ({ ...store, prefix } as Location);
}

function listOf(file: JobFile, caller: Caller): HttpListLocation | undefined {
  const { httpPrefixColumn, relativePathColumn, srcPrefix: prefix = '' } = file.values;
  const keys = new RemoteKeys(file, 'src', caller);
  keys.honour('http', 'Proxy', 'MaxConnections');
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
    connectionOptions: keys.route(),
  };
}

function keyPrefix(file: JobFile, name: `${Side}Prefix`): string | undefined {
  const typed = file.values[name] ?? '';
  return file.check(name, () => {
    checkPath(typed);
    if (typed.startsWith('/')) file.warn(name, "is taken literally, and a bucket's keys seldom start with /");
    else if (typed !== '' && !typed.endsWith('/'))
      file.warn(name, `is taken literally: it has no final /, so ${typed} + x is ${typed}x`);
    return typed;
  });
}

/** No two of a job's folders may lie one inside the other. */
export function overflowOf(
  file: JobFile,
  caller: Caller,
  source?: Location,
  destination?: DestinationLocation,
): string[] {
  const overflow = (file.values.destOverflowPrefix ?? []).flatMap(
    (typed) => checkedFolder(file, 'destOverflowPrefix', typed, caller.directory) ?? [],
  );
  if (overflow.length > 0 && destination !== undefined && destination.type !== 'local')
    file.refuse('destOverflowPrefix', 'is for destType=local');
  const storeOf = (end: Location): string =>
    JSON.stringify([end.type, 'domain' in end && end.domain, isBucket(end) && end.bucket]);
  const taken = source && destination && storeOf(source) === storeOf(destination) ? [source.prefix] : [];
  for (const [at, prefix] of (destination === undefined ? [] : [destination.prefix, ...overflow]).entries()) {
    const other = taken.find((each) => each.startsWith(prefix) || prefix.startsWith(each));
    if (other !== undefined) {
      const message = `${prefix || 'the bucket'} and ${other || 'the bucket'} lie one inside the other; choose a separate folder`;
      file.refuse(at === 0 ? 'destPrefix' : 'destOverflowPrefix', message);
    }
    taken.push(prefix);
  }
  return overflow;
}

function folder(file: JobFile, name: 'srcPrefix' | 'destPrefix', base: string): string | undefined {
  const typed = file.required(name, 'give a folder');
  return typed === undefined ? undefined : checkedFolder(file, name, typed, base);
}

/** With no `base`, a relative path stays so. */
function checkedFolder(file: JobFile, name: keyof typeof JOB_KEYS, typed: string, base: string): string | undefined {
  return file.check(name, () => {
    checkPath(typed);
    if (/^~(\/|$)/.test(typed)) throw usageError('~ means nothing in a job file; write the path out');
    const prefix = posix.join(base === '' ? typed : posix.resolve(base, typed), '/');
    if (/^[a-z]:[/\\]/i.test(typed)) file.warn(name, `looks like a Windows path; here it means ${prefix}`);
    if (/\s#/.test(typed)) file.warn(name, `a # inside a value starts no comment; the folder is ${prefix}`);
    return prefix;
  });
}

function checkPath(typed: string): void {
  expandMacros(typed, 0, 'UTC');
  if (/^\w{2,}:\/\//.test(typed)) throw usageError('give only the path here, with no scheme or host');
  if (/\p{Cc}/u.test(typed)) throw usageError('the path holds a control character');
}
