// The keys of a job file that say where its two ends are.

import { userInfo } from 'node:os';
import { posix } from 'node:path';
import type { DestinationLocation, SourceLocation } from '../model/job.ts';
import { expandMacros } from '../schedule/macros.ts';
import type { JOB_KEYS } from './keys.ts';
import { nameNodes } from './name-nodes.ts';
import type { SettingsFile } from './settings-file.ts';
import { credential, mistake, text } from './values.ts';

export type JobFile = SettingsFile<typeof JOB_KEYS>;

export interface Caller {
  /** Relative paths start here. */
  readonly directory: string;
  readonly environment: NodeJS.ProcessEnv;
  readonly overrides: readonly string[];
}

export function sourceOf(file: JobFile, caller: Caller): SourceLocation | undefined {
  const type = file.required('srcType', 'set it to local or hdfs');
  if (type === 'local') {
    const prefix = folder(file, 'srcPrefix', caller.directory);
    return prefix === undefined ? undefined : { type, prefix };
  }
  if (type !== 'hdfs') {
    if (type !== undefined) file.refuse('srcType', `this version of ferry cannot read ${type}; use local or hdfs`);
    return undefined;
  }
  const { srcAccessKey, srcSessionToken } = file.values;
  if (srcSessionToken !== undefined) {
    file.refuse('srcSessionToken', 'this version of ferry does not have delegation tokens; remove the key');
  }
  const domain = file.required('srcDomain', 'give the NameNode as hdfs://HOST:8020');
  const addresses = domain === undefined ? undefined : file.check('srcDomain', () => nameNodes(domain));
  const user = file.check('srcAccessKey', () =>
    credential(caller.environment, text(srcAccessKey ?? userInfo().username)),
  );
  const prefix = folder(file, 'srcPrefix', '/');
  if (addresses === undefined || user === undefined || prefix === undefined) return undefined;
  return { type, prefix, nameNodes: addresses, user };
}

export function destinationOf(file: JobFile, caller: Caller): DestinationLocation | undefined {
  const { destType, destBucket } = file.values;
  if (destType === undefined && destBucket !== undefined) {
    file.refuse(
      'destBucket',
      'means oss, to which this version of ferry cannot write; for a folder, set destType=local',
    );
    return undefined;
  }
  if (destType !== undefined && destType !== 'local') {
    file.refuse('destType', `this version of ferry cannot write to ${destType}; use local`);
    return undefined;
  }
  const prefix = folder(file, 'destPrefix', caller.directory);
  return prefix === undefined ? undefined : { type: 'local', prefix };
}

/** No two of a job's local folders may lie one inside the other. */
export function overflowOf(
  file: JobFile,
  caller: Caller,
  source?: SourceLocation,
  destination?: DestinationLocation,
): string[] {
  const overflow = (file.values.destOverflowPrefix ?? []).flatMap(
    (typed) => checkedFolder(file, 'destOverflowPrefix', typed, caller.directory) ?? [],
  );
  const taken = source?.type === 'local' ? [source.prefix] : [];
  for (const prefix of destination === undefined ? [] : [destination.prefix, ...overflow]) {
    const other = taken.find((each) => each.startsWith(prefix) || prefix.startsWith(each));
    const isFirst = taken.length === (source?.type === 'local' ? 1 : 0);
    if (other !== undefined) {
      const message = `${prefix} and ${other} lie one inside the other; choose a separate folder`;
      file.refuse(isFirst ? 'destPrefix' : 'destOverflowPrefix', message);
    }
    taken.push(prefix);
  }
  return overflow;
}

function folder(file: JobFile, name: 'srcPrefix' | 'destPrefix', base: string): string | undefined {
  const typed = file.required(name, 'give a folder');
  return typed === undefined ? undefined : checkedFolder(file, name, typed, base);
}

function checkedFolder(file: JobFile, name: keyof typeof JOB_KEYS, typed: string, base: string): string | undefined {
  return file.check(name, () => {
    expandMacros(typed, 0, 'UTC');
    if (/^~(\/|$)/.test(typed)) throw mistake('~ means nothing in a job file; write the path out');
    if (/^\w{2,}:\/\//.test(typed)) throw mistake('give only the path here, with no scheme or host');
    if (/\p{Cc}/u.test(typed)) throw mistake('the path holds a control character');
    const prefix = posix.join(posix.resolve(base, typed), '/');
    if (/^[a-z]:[/\\]/i.test(typed)) file.warn(name, `looks like a Windows path; here it means ${prefix}`);
    if (/\s#/.test(typed)) file.warn(name, `a # inside a value starts no comment; the folder is ${prefix}`);
    return prefix;
  });
}
