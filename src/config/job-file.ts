import { userInfo } from 'node:os';
import { posix } from 'node:path';
import type { DestinationLocation, JobSettings, SourceLocation } from '../model/job.ts';
import { JOB_KEYS } from './keys.ts';
import { nameNodes } from './name-nodes.ts';
import { SettingsFile } from './settings-file.ts';
import { credential, mistake, text } from './values.ts';

type JobFile = SettingsFile<typeof JOB_KEYS>;

export interface Caller {
  /** Relative paths start here. */
  readonly directory: string;
  readonly environment: NodeJS.ProcessEnv;
  readonly overrides: readonly string[];
}

export interface ParsedJob {
  /** Absent if there are errors. */
  readonly settings: JobSettings | undefined;
  readonly errors: readonly string[];
  readonly warnings: readonly string[];
}

export function parseJobFile(fileName: string, content: string, caller: Caller): ParsedJob {
  const file: JobFile = new SettingsFile(JOB_KEYS, fileName, content, caller.overrides);
  const { values, errors, warnings } = file;
  const name = required(file, 'jobName', 'name the job');
  const source = sourceOf(file, caller);
  const destination = destinationOf(file, caller);
  if (source?.type === 'local' && destination !== undefined) {
    file.check('destPrefix', () => refuseOverlap(source.prefix, destination.prefix));
  }
  if (name === undefined || source === undefined || destination === undefined || errors.length > 0) {
    return { settings: undefined, errors, warnings };
  }
  const settings: JobSettings = {
    name,
    source,
    destination,
    auditMode: values.auditMode,
    isAuditAfterImport: values.isAuditAfterImport,
    lastModify: values.lastModify,
    isSkipExistFile: values.isSkipExistFile,
    taskObjectCountLimit: values.taskObjectCountLimit,
    taskObjectSizeLimit: values.taskObjectSizeLimit,
    scanThreadCount: values.scanThreadCount,
    maxMultiThreadScanDepth: values.maxMultiThreadScanDepth,
    multipartUploadThreshold: values.multipartUploadThreshold,
    multipartUploadPartSize: values.multipartUploadPartSize,
    uploadThreadNumPerLargeFile: values.uploadThreadNumPerLargeFile,
  };
  return { settings, errors, warnings };
}

function sourceOf(file: JobFile, caller: Caller): SourceLocation | undefined {
  const type = required(file, 'srcType', 'set it to local or hdfs');
  if (type === 'local') {
    const prefix = folder(file, 'srcPrefix', caller.directory);
    return prefix === undefined ? undefined : { type, prefix };
  }
  if (type !== 'hdfs') {
    if (type !== undefined) refuse(file, 'srcType', `this version of ferry cannot read ${type}; use local or hdfs`);
    return undefined;
  }
  const { srcAccessKey, srcSessionToken } = file.values;
  if (srcSessionToken !== undefined) {
    refuse(file, 'srcSessionToken', 'this version of ferry does not have delegation tokens; remove the key');
  }
  const domain = required(file, 'srcDomain', 'give the NameNode as hdfs://HOST:8020');
  const addresses = domain === undefined ? undefined : file.check('srcDomain', () => nameNodes(domain));
  const user = file.check('srcAccessKey', () =>
    credential(caller.environment, text(srcAccessKey ?? userInfo().username)),
  );
  const prefix = folder(file, 'srcPrefix', '/');
  if (addresses === undefined || user === undefined || prefix === undefined) return undefined;
  return { type, prefix, nameNodes: addresses, user };
}

function destinationOf(file: JobFile, caller: Caller): DestinationLocation | undefined {
  const { destType, destBucket } = file.values;
  if (destType === undefined && destBucket !== undefined) {
    refuse(
      file,
      'destBucket',
      'means oss, to which this version of ferry cannot write; for a folder, set destType=local',
    );
    return undefined;
  }
  if (destType !== undefined && destType !== 'local') {
    refuse(file, 'destType', `this version of ferry cannot write to ${destType}; use local`);
    return undefined;
  }
  const prefix = folder(file, 'destPrefix', caller.directory);
  return prefix === undefined ? undefined : { type: 'local', prefix };
}

function folder(file: JobFile, name: 'srcPrefix' | 'destPrefix', base: string): string | undefined {
  const typed = required(file, name, 'give a folder');
  if (typed === undefined) return undefined;
  return file.check(name, () => {
    if (typed.includes('${')) throw mistake('this version of ferry does not have macros; write the path out');
    if (/^~(\/|$)/.test(typed)) throw mistake('~ means nothing in a job file; write the path out');
    if (/^\w{2,}:\/\//.test(typed)) throw mistake('give only the path here, with no scheme or host');
    if (/\p{Cc}/u.test(typed)) throw mistake('the path holds a control character');
    const prefix = posix.join(posix.resolve(base, typed), '/');
    if (/^[a-z]:[/\\]/i.test(typed)) file.warn(name, `looks like a Windows path; here it means ${prefix}`);
    if (/\s#/.test(typed)) file.warn(name, `a # inside a value starts no comment; the folder is ${prefix}`);
    return prefix;
  });
}

function refuseOverlap(source: string, destination: string): void {
  if (destination.startsWith(source) || source.startsWith(destination)) {
    throw mistake(`${destination} and the source ${source} lie one inside the other; choose a separate folder`);
  }
}

function required<Name extends keyof typeof JOB_KEYS>(
  file: JobFile,
  name: Name,
  remedy: string,
): JobFile['values'][Name] {
  const value = file.values[name];
  // A mistyped key has had its message, and needs no second one for being missing.
  if (value === undefined && !file.isInDoubt(name)) refuse(file, name, `is missing or empty; ${remedy}`);
  return value;
}

function refuse(file: JobFile, name: keyof typeof JOB_KEYS, message: string): void {
  file.check(name, () => {
    throw mistake(message);
  });
}
