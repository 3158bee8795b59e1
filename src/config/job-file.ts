// Reads a job file into `JobSettings`, and checks the keys against each other.

import { posix } from 'node:path';
import type { FerryError } from '../model/ferry-error.ts';
import { isAudit, namesItsFiles, trashes, usesTrash, type JobSettings } from '../model/job.ts';
import { isBucket, typeOf, type DestinationLocation, type Location } from '../model/location.ts';
import { PRESERVE_VALUES } from '../model/metadata.ts';
import type { OwnerMap } from '../model/owner.ts';
import { MAX_PACK_BELOW_BYTES } from '../model/pack.ts';
import { featuresOf, isFileServerName } from '../model/store-types.ts';
import { formatBytes } from '../model/units.ts';
import type { Caller } from './caller.ts';
import { JOB_KEYS, type JobFile } from './keys.ts';
import { destinationOf, keysOf, overflowOf, sourceOf } from './locations.ts';
import { readOwnerMap } from './owner-map.ts';
import { hasMacros } from './schedule/run-settings.ts';
import { filtersOf, startOf } from './selection/filters.ts';
import { SettingsFile } from './settings-file.ts';

const MIN_INTERVAL_SECONDS = 900;

/** The keys whose values go unchanged into the field of the same name. */
const PLAIN_KEYS = [
  'jobType',
  'isAuditAfterImport',
  'lastModify',
  'isSkipExistFile',
  'overwriteMode',
  'onSourceDelete',
  'onExtra',
  'maxDeletePercent',
  'closingCheck',
  'srcManifest',
  'pack',
  'packBelow',
  'reportPush',
  'logPush',
  'isIncremental',
  'incrementalModeInterval',
  'repeatCount',
  'changeFeed',
  'follow',
  'schedule',
  'maxRuns',
  'runWindow',
  'timeZone',
  'priority',
  'storageClass',
  'isServerSideEncryption',
  'destKmsKeyId',
  'restoreArchived',
  'restoreDays',
  'restoreTier',
  'serverSideCopy',
  'taskObjectCountLimit',
  'taskObjectSizeLimit',
  'scanThreadCount',
  'maxMultiThreadScanDepth',
  'multipartUploadThreshold',
  'multipartUploadPartSize',
  'uploadThreadNumPerLargeFile',
] as const;

export interface ParsedJob {
  /** The settings are undefined if there are mistakes. */
  readonly settings: JobSettings | undefined;
  /** Most of them know their key. */
  readonly mistakes: readonly FerryError[];
  /** The job's name, if that at least is right. */
  readonly name: string | undefined;
  readonly warnings: readonly string[];
}

export function parseJobFile(fileName: string, content: string, caller: Caller): ParsedJob {
  return settingsOf(new SettingsFile(JOB_KEYS, fileName, content, caller), caller);
}

/** Applies the caller's overrides to a job's settings, and checks the result. `overridden` lists the keys they set. */
export function amendSettings(base: JobSettings, caller: Caller): ParsedJob & { overridden: readonly string[] } {
  const file: JobFile = new SettingsFile(JOB_KEYS, `job ${base.name}`, '', caller, valuesOf(base));
  // The job keeps the Kerberos login of its submitter, whoever changes it later.
  const environment = { ...caller.environment, KRB5CCNAME: undefined, KRB5_CONFIG: undefined };
  const { settings, ...parsed } = settingsOf(file, { ...caller, environment }, base.ownerMap);
  const { typedPrefix } = base.filters;
  const amended = settings && {
    ...settings,
    parentName: base.parentName,
    firstSourceAddress: base.firstSourceAddress,
    filters: { ...settings.filters, typedPrefix },
  };
  return { ...parsed, settings: amended, overridden: file.overridden };
}

/** The reverse of `parseJobFile`: returns the parsed value of each key. It has other fields too, which no key names. */
export function valuesOf(settings: JobSettings): Record<string, unknown> {
  const { name, source, destination, filters, startAt, ownerMap } = settings;
  return {
    ...settings,
    ...filters,
    jobName: name,
    ownerMap: ownerMap?.path,
    startAt: startAt && new Date(startAt).toISOString(),
    ...keysOf('src', source),
    ...keysOf('dest', destination),
  };
}

/** `knownOwnerMap` spares reading that file again, unless an override names it. */
function settingsOf(file: JobFile, caller: Caller, knownOwnerMap?: OwnerMap): ParsedJob {
  const { values, mistakes, warnings } = file;
  const name = file.required('jobName', 'name the job');
  const source = sourceOf(file, caller);
  const destination = destinationOf(file, caller);
  const rest = {
    ...(Object.fromEntries(PLAIN_KEYS.map((key) => [key, values[key]])) as Pick<
      typeof values,
      (typeof PLAIN_KEYS)[number]
    >),
    ...overflowOf(file, caller, source, destination),
    ownerMap: knownOwnerMap && !file.overridden.includes('ownerMap') ? knownOwnerMap : ownerMapOf(file, caller),
    manifest: manifestOf(file),
    filters: filtersOf(file, caller),
    auditMode: values.auditMode ?? (values.jobType === 'audit' ? 'detailed' : 'general'),
    symlinks: values.symlinks ?? (values.isAllowSymbolicLink ? 'follow' : 'preserve'),
    preserve: PRESERVE_VALUES.filter((attribute) => values.preserve?.includes(attribute)),
    migrateVersions: values.migrateVersions && values.jobType === 'import' && source !== undefined && isBucket(source),
    startAt: startOf(file, 'startAt'),
    maxBandwidth: values.maxBandwidth ?? undefined,
    maxFilesPerSecond: values.maxFilesPerSecond ?? undefined,
    concurrentTasks: values.concurrentTasks ?? undefined,
  };
  checkCombinations(file);
  if (source !== undefined && destination !== undefined) checkStoreSupport(file, source, destination, rest);
  const settings = name !== undefined && source && destination ? { name, source, destination, ...rest } : undefined;
  if (settings !== undefined) checkTrash(file, settings);
  if (settings?.pack === 'tar' && !isAudit(settings)) checkPack(file, settings);
  if (settings?.follow) checkFollow(file, settings);
  return { settings: mistakes.length === 0 ? settings : undefined, name, mistakes, warnings };
}

function ownerMapOf(file: JobFile, { directory }: Caller): OwnerMap | undefined {
  const { ownerMap: path } = file.values;
  return path === undefined ? undefined : file.check('ownerMap', () => readOwnerMap(posix.resolve(directory, path)));
}

/** Two addresses may lead to one store, as a bucket's public and internal endpoints do. */
function mayLieInside(source: Location, destination: Location): boolean {
  const familyOf = (location: Location): string =>
    isBucket(location) ? `bucket ${location.bucket}` : location.type.endsWith('hdfs') ? 'hdfs' : 'folder';
  const isBelow = source.prefix !== destination.prefix && source.prefix.startsWith(destination.prefix);
  return isBelow && familyOf(source) === familyOf(destination);
}

/** A file may go to the trash as extra only if the job sees the whole source, and the destination's prefix is a folder. */
function checkTrash(file: JobFile, settings: JobSettings): void {
  const { source, destination } = settings;
  if (source.type === 'http' && trashes(settings, 'stale'))
    file.warn('onSourceDelete', 'has no effect: a line that has left a list does not show that its file was deleted');
  if (settings.symlinks === 'follow' && (source.type === 'local' || source.type === 'sftp') && usesTrash(settings))
    file.refuse(
      trashes(settings, 'stale') ? 'onSourceDelete' : 'onExtra',
      'with symlinks=follow, a lost mount behind a link would look like deleted files; use symlinks=preserve, or keep',
    );
  if (!trashes(settings, 'extra')) return;
  if (mayLieInside(source, destination))
    file.refuse('onExtra', 'srcPrefix lies inside destPrefix, so it would trash the source if both are on one server');
  if (source.type === 'http') file.refuse('onExtra', 'a list of URLs does not say which files the source lacks');
  if (namesItsFiles(settings))
    file.refuse('onExtra', 'a job that names its files does not see what else the source has');
  if (hasMacros(settings)) file.refuse('onExtra', 'with date macros, it would trash what earlier runs have copied');
  if (!/(^|\/)$/.test(destination.prefix))
    file.refuse(
      'onExtra',
      `destPrefix has no final /, so it would trash every key that starts with ${destination.prefix}`,
    );
}

function manifestOf({ values }: JobFile): boolean | undefined {
  return values.manifest ?? (values.pack === 'tar' || undefined);
}

function checkPack(file: JobFile, { manifest, migrateVersions, overwriteMode, packBelow = 0 }: JobSettings): void {
  if (!manifest) file.refuse('manifest', 'says where each packed file lies, so pack=tar needs it');
  if (migrateVersions)
    file.refuse('pack', 'holds one version of each file, so it cannot be combined with migrateVersions');
  if ((overwriteMode ?? 'always') !== 'always')
    file.refuse('overwriteMode', "cannot be obeyed for the files in other jobs' packs; with pack=tar, leave it out");
  if (packBelow > MAX_PACK_BELOW_BYTES)
    file.refuse(
      'packBelow',
      `is over ${formatBytes(MAX_PACK_BELOW_BYTES)}, the limit; a larger file gains nothing from a pack`,
    );
}

function checkFollow(file: JobFile, settings: JobSettings): void {
  if (!settings.isIncremental) file.refuse('follow', 'is for a job with isIncremental=true');
  if (settings.source.type !== 'hdfs') file.refuse('follow', 'needs the change feed of a source at hdfs://');
  if (settings.changeFeed === 'off') file.refuse('follow', 'needs changeFeed=auto');
  if (settings.filters.minAge > 0) file.refuse('follow', 'copies each file once it is closed, so it takes no minAge');
  if (namesItsFiles(settings)) file.refuse('follow', 'follows a whole folder, so it takes no filesFrom or srcFile');
  if (hasMacros(settings)) file.refuse('follow', 'with date macros, each run has other files to follow');
}

/** Refuses values that conflict with the value of another key. */
function checkCombinations(file: JobFile): void {
  const { values } = file;
  if (values.isIncremental && values.schedule === undefined && values.incrementalModeInterval < MIN_INTERVAL_SECONDS) {
    file.refuse('incrementalModeInterval', `is under ${MIN_INTERVAL_SECONDS} seconds; for a run at once, use trigger`);
  }
  if (values.isIncremental && values.repeatCount === 0)
    file.refuse('repeatCount', 'counts the first run too; for endless runs, leave it empty');
  if (values.jobType === 'audit' && values.isIncremental) {
    file.refuse('isIncremental', 'an audit compares every file; to repeat it, set a schedule');
  }
  if (values.jobType === 'audit' && values.reportPush)
    file.refuse('reportPush', 'an audit writes nothing at the destination');
}

/** Refuses, or warns about, settings that the source or the destination cannot support. */
function checkStoreSupport(
  file: JobFile,
  source: Location,
  destination: DestinationLocation,
  { symlinks, preserve, migrateVersions }: Pick<JobSettings, 'symlinks' | 'preserve' | 'migrateVersions'>,
): void {
  const { values } = file;
  const types = [source.type, destination.type];
  checkPreserve(file, source, destination, preserve);
  if (preserve.includes('none') && preserve.length > 1)
    file.refuse('preserve', 'none cannot be combined with another value');

  if (symlinks === 'follow' && isFileServerName(source.type)) {
    const remedy = 'links are followed only in a local source; set symlinks=preserve or symlinks=skip';
    file.refuse(values.symlinks === undefined ? 'isAllowSymbolicLink' : 'symlinks', remedy);
  }
  if (values.isServerSideEncryption && !isBucket(destination))
    file.warn('isServerSideEncryption', 'is for buckets; these copies are not encrypted');
  if (values.destKmsKeyId !== undefined && !['s3', 'oss', 'azure'].includes(typeOf(destination)))
    file.refuse(
      'destKmsKeyId',
      `ferry does not have this for ${typeOf(destination)}, so the copies would not be encrypted with that key`,
    );
  if (values.restoreArchived && !isBucket(source))
    file.warn('restoreArchived', 'is for buckets; this source has no archive');
  if (values.migrateVersions && !isBucket(source))
    file.warn('migrateVersions', 'is for buckets; this source has one version of each file');
  if (migrateVersions && types.some((type) => type !== 's3' && type !== 'oss'))
    file.refuse('migrateVersions', 'needs an S3 or OSS bucket on each side');
  if (migrateVersions && values.manifest)
    file.refuse('manifest', 'describes one version of each file, so it cannot be combined with migrateVersions');
  if (migrateVersions && (values.overwriteMode ?? 'always') !== 'always')
    file.refuse('migrateVersions', 'adds versions and replaces none, so overwriteMode must be always');
}

/** A manifest holds what the destination cannot, and any source but a list of URLs may have one. */
function checkPreserve(
  file: JobFile,
  source: Location,
  destination: DestinationLocation,
  preserve: JobSettings['preserve'],
): void {
  const { ownerMap } = file.values;
  if (preserve.includes('tags') && !isBucket(destination))
    file.refuse(
      'preserve',
      `only a bucket can hold tags, and the destination is ${typeOf(destination)}; leave tags out`,
    );
  for (const feature of preserve.filter((value) => value !== 'none' && value !== 'tags')) {
    if (source.type === 'http') file.refuse('preserve', `ferry does not keep the ${feature} with http`);
    else if (!manifestOf(file) && !featuresOf(destination.type).includes(feature))
      file.refuse(
        'preserve',
        `ferry does not keep the ${feature} with ${destination.type}; leave it out, or set manifest=true to record it`,
      );
  }
  const setsOwners = featuresOf(destination.type).includes('owner') && !(isBucket(source) && isBucket(destination));
  if (ownerMap !== undefined && (!setsOwners || preserve.includes('none')))
    file.warn('ownerMap', 'has no effect, since this job sets no owners');
}
