// A run's first contact with a folder of this machine.

import fs from 'node:fs';
import { dirname } from 'node:path';
import { codeOf, FerryError, type Side } from '../../../model/ferry-error.ts';
import type { LocalLocation } from '../../../model/location.ts';
import { pathFrom } from '../../../model/relative-path.ts';
import type { FolderProfile, FolderTraits } from '../../../model/store-profile.ts';
import { syncDirectory } from '../../../system/sync-directory.ts';
import type { ProbeResult } from '../../contract/store.ts';
import { temporaryFileName } from '../../temporary-name.ts';
import { probeWrites, type WriteProbeOptions } from '../write-probe.ts';
import {
  hasChanged,
  isMountPoint,
  requireAccepted,
  requireExpectedMounts,
  type Expectations,
} from './expected-mounts.ts';
import { profileOf, type DestinationProfile } from './folder-profile.ts';
import { unreachableError } from './folder.ts';
import { LocalFileSystem } from './local-file-system.ts';
import { ignoreRefusal } from './metadata.ts';
import { fromSystemError } from './system-errors.ts';

const READ_ONLY_TRAITS: FolderTraits = { timePrecisionUs: 1, keepsTimes: true, foldsNames: false, ownsTop: false };

export interface FolderHistory extends Expectations {
  /** The profile that an earlier run took of this very folder. */
  readonly previous?: FolderProfile;
  /** The profile of an earlier run whose date macros named another folder. */
  readonly previousOfOtherFolder?: FolderProfile;
}

const NO_HISTORY: FolderHistory = { accepted: [], mountPointsInUse: {}, walks: () => true };

export interface LocalProbeOptions extends WriteProbeOptions {
  readonly isPoolRoot?: boolean;
}

export function probeLocalSource({ prefix }: LocalLocation, history = NO_HISTORY): ProbeResult {
  return probeForReading('source', prefix, history);
}

/** Probes a destination that will only be read. */
export function probeLocalReadOnly({ prefix }: LocalLocation, history = NO_HISTORY): ProbeResult {
  const result = probeForReading('destination', prefix, history);
  return { ...result, profile: { ...result.profile, ...READ_ONLY_TRAITS } };
}

/** Makes the folder and writes test files there, unless an earlier run has done so. */
export async function probeLocalDestination(
  location: LocalLocation,
  options: LocalProbeOptions,
  signal: AbortSignal,
  history = NO_HISTORY,
): Promise<ProbeResult> {
  const { prefix } = location;
  try {
    const isReplaced = isReplacedByNow('destination', prefix, history);
    const previous = isReplaced ? undefined : (history.previous as DestinationProfile | undefined);
    if (previous?.volumes !== undefined) {
      const { host: _host, ...traits } = previous;
      const profile = { ...traits, ...profileOf(prefix, history.walks) };
      return { profile, warnings: [], isReplaced: isReplacedByNow('destination', prefix, history) || undefined };
    }
    const profile = await makeAndTest(location, options, history, signal);
    return {
      profile,
      warnings: warningsFor(prefix, profile),
      isReplaced: isReplaced || isReplacedByNow('destination', prefix, history),
    };
  } catch (error) {
    throw folderError(error, 'write to the destination folder', prefix);
  }
}

/** Whether a job that began now would have the folder to itself. A test file of its own probe does not count. */
export function wouldOwn(folder: string, { tag, isPoolRoot }: LocalProbeOptions): boolean {
  if (!fs.existsSync(folder)) return true;
  if (isPoolRoot || isMountPoint(pathFrom(folder))) return false;
  let stream: fs.Dir | undefined;
  try {
    stream = fs.opendirSync(folder);
    let entry = stream.readSync();
    if (entry?.name === temporaryFileName(tag)) entry = stream.readSync();
    return entry === null;
  } catch (error) {
    // A folder that may be written to but not listed belongs to someone else.
    if (codeOf(error) === 'EACCES') return false;
    throw error;
  } finally {
    stream?.closeSync();
  }
}

function probeForReading(side: Side, folder: string, history: FolderHistory): ProbeResult {
  try {
    const isReplaced = isReplacedByNow(side, folder, history);
    fs.opendirSync(folder).closeSync();
    const profile = profileOf(folder, history.walks);
    return { profile, warnings: [], isReplaced: isReplaced || isReplacedByNow(side, folder, history) };
  } catch (error) {
    throw folderError(error, `read the ${side} folder`, folder);
  }
}

/** Call it before and after taking a profile. A volume that is mounted in between would otherwise become the run's own. */
function isReplacedByNow(side: Side, folder: string, history: FolderHistory): boolean {
  return checkHistory(side, folder, history) === 'replaced';
}

/** Throws if the folder is not on the volume where it belongs, unless the operator has accepted the replacement. */
function checkHistory(side: Side, folder: string, history: FolderHistory): 'as-expected' | 'replaced' {
  if (history.previous === undefined) {
    requireExpectedMounts(side, folder, history.previousOfOtherFolder, history);
    return 'as-expected';
  }
  try {
    if (hasChanged(side, folder, history.previous, history)) return 'replaced';
    fs.statSync(folder);
    return 'as-expected';
  } catch (error) {
    if (error instanceof FerryError) throw error;
    requireAccepted(unreachableError(error, side, folder), history);
    return 'replaced';
  }
}

async function makeAndTest(
  location: LocalLocation,
  options: LocalProbeOptions,
  { walks }: FolderHistory,
  signal: AbortSignal,
): Promise<DestinationProfile> {
  const folder = location.prefix;
  const isUnused = options.keepsModes === true && wouldOwn(folder, options);
  await makeDurably(folder);
  const ownsTop = isUnused && mayChangeMetadata(folder);
  const profile = profileOf(folder, walks);
  const fileSystem = new LocalFileSystem(location, profile);
  try {
    // Modes are tested in any case, since `update` may later tell the job to keep them.
    const traits = await probeWrites(fileSystem, folder, { ...options, testsModes: true }, signal);
    if (ownsTop) await ignoreRefusal(() => fs.chmodSync(folder, 0o700));
    return { ...profile, ...traits, ownsTop };
  } catch (error) {
    // The operator should read about the folder, and not about a test file in it.
    const isAboutTestFile = error instanceof FerryError && error.path?.toString().startsWith(folder);
    throw isAboutTestFile ? (error.cause ?? error) : error;
  } finally {
    fileSystem.close();
  }
}

function warningsFor(folder: string, { volumes, keepsTimes }: DestinationProfile): string[] {
  const warnings: string[] = [];
  if (folder.startsWith('/mnt/') && volumes?.top.mountPoint === '/')
    warnings.push(`the destination ${folder} lies on the root file system; is its pool mounted?`);
  if (!keepsTimes) warnings.push(`the destination ${folder} does not keep times, so only auditMode=simple can pass`);
  return warnings;
}

/** Only a folder's owner, or root, can give it a time and a mode. */
function mayChangeMetadata(folder: string): boolean {
  try {
    fs.chmodSync(folder, fs.statSync(folder).mode);
    return true;
  } catch {
    return false;
  }
}

async function makeDurably(folder: string): Promise<void> {
  if (fs.existsSync(folder)) return;
  await makeDurably(dirname(folder));
  try {
    fs.mkdirSync(folder);
  } catch (error) {
    // Two jobs may share the folders above their own.
    if (codeOf(error) !== 'EEXIST') throw error;
  }
  await syncDirectory(dirname(folder));
}

/** Translates an error of one of a job's top folders, and says what is most likely behind it. */
export function folderError(error: unknown, verb: string, folder: string): FerryError {
  if (error instanceof FerryError) return error;
  const translated = fromSystemError(error, verb, folder);
  const hint = hintFor(codeOf(error), folder);
  return hint === undefined
    ? translated
    : new FerryError(translated.kind, `${translated.message}; ${hint}`, { cause: error });
}

function hintFor(code: string | undefined, folder: string): string | undefined {
  if (code === 'EACCES' || code === 'EPERM') return `ferry runs with the user id ${process.getuid?.()}`;
  if (code === 'ENOTDIR') return 'a part of that path is a file';
  if (code !== 'ENOENT') return undefined;
  if (/[*?]|\/~\//.test(folder)) return 'ferry does not expand *, ? or ~ in a path';
  return `the nearest folder that exists is ${nearestExistingFolder(folder)}`;
}

export function nearestExistingFolder(folder: string): string {
  return fs.existsSync(folder) ? folder : nearestExistingFolder(dirname(folder));
}
