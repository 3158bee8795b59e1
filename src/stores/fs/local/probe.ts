// A run's first contact with a folder of this machine.

import fs from 'node:fs';
import { dirname } from 'node:path';
import { codeOf, FerryError, type Side } from '../../../model/ferry-error.ts';
import type { LocalLocation } from '../../../model/location.ts';
import { pathFrom } from '../../../model/relative-path.ts';
import type { FolderProfile, FolderTraits } from '../../../model/store-profile.ts';
import { syncDirectory } from '../../../system/sync-directory.ts';
import type { ProbeResult } from '../../contract.ts';
import { temporaryFileName } from '../../temporary-name.ts';
import {
  hasChanged,
  isMountPoint,
  requireAccepted,
  requireExpectedMounts,
  type Expectations,
} from './expected-mounts.ts';
import { profileOf, type DestinationProfile } from './folder-profile.ts';
import { unreachable } from './folder.ts';
import { unlessRefused } from './metadata.ts';
import { fromSystemError } from './system-errors.ts';
import { probeFolder } from './write-test.ts';

const READ_ONLY_TRAITS: FolderTraits = { timePrecisionUs: 1, keepsTimes: true, foldsNames: false, ownsTop: false };

export interface FolderHistory extends Expectations {
  /** What an earlier run found at this very folder. */
  readonly known?: FolderProfile;
  /** What an earlier run found, whose date macros named another folder. */
  readonly neighbour?: FolderProfile;
}

export const NO_HISTORY: FolderHistory = { accepted: [], mountPointsInUse: {}, walks: () => true };

export interface Trial {
  /** For the temporaries that it is tried with. */
  readonly tag: string;
  readonly keepsModes?: boolean;
  readonly isPoolRoot?: boolean;
  /** Called with the name of a file while the folder holds it. */
  readonly whileThere?: (name: string) => Promise<void>;
}

export function probeLocalSource({ prefix }: LocalLocation, history = NO_HISTORY): ProbeResult {
  return reachToRead('source', prefix, history);
}

/** A destination that is only to be read. */
export function probeLocalReadOnly({ prefix }: LocalLocation, history = NO_HISTORY): ProbeResult {
  const reached = reachToRead('destination', prefix, history);
  return { ...reached, profile: { ...reached.profile, ...READ_ONLY_TRAITS } };
}

/** Makes the folder and tries it, unless an earlier run has. */
export async function probeLocalDestination(
  { prefix }: LocalLocation,
  trial: Trial,
  history = NO_HISTORY,
): Promise<ProbeResult> {
  let profile: DestinationProfile;
  let isReplaced: boolean;
  try {
    isReplaced = isOtherThanBefore('destination', prefix, history);
    const known = isReplaced ? undefined : (history.known as DestinationProfile | undefined);
    if (known?.volumes !== undefined) {
      const { host: _, ...traits } = known;
      return { profile: { ...traits, ...profileOf(prefix, history.walks) }, warnings: [] };
    }
    profile = await makeAndTry(prefix, trial, history);
  } catch (error) {
    throw withRemedy(error, 'write to the destination folder', prefix, 'check destPrefix');
  }
  const warnings: string[] = [];
  if (prefix.startsWith('/mnt/') && profile.volumes?.top.mountPoint === '/')
    warnings.push(`the destination ${prefix} lies on the root file system; is its pool mounted?`);
  if (!profile.keepsTimes)
    warnings.push(`the destination ${prefix} does not keep times, so only auditMode=simple can pass`);
  return { profile, warnings, isReplaced };
}

/** Whether a job that began now would have the folder to itself. */
export function wouldOwn(folder: string, { tag, isPoolRoot }: Trial): boolean {
  if (!fs.existsSync(folder)) return true;
  if (isPoolRoot || isMountPoint(pathFrom(folder))) return false;
  let directory: fs.Dir | undefined;
  try {
    directory = fs.opendirSync(folder);
    for (let entry; (entry = directory.readSync()) !== null;) if (entry.name !== temporaryFileName(tag)) return false;
    return true;
  } catch (error) {
    // A folder that may be written but not listed is someone else's.
    if (codeOf(error) === 'EACCES') return false;
    throw error;
  } finally {
    directory?.closeSync();
  }
}

function reachToRead(side: Side, folder: string, history: FolderHistory): ProbeResult {
  try {
    const isReplaced = isOtherThanBefore(side, folder, history);
    fs.opendirSync(folder).closeSync();
    return { profile: profileOf(folder, history.walks), warnings: [], isReplaced };
  } catch (error) {
    throw withRemedy(error, `read the ${side} folder`, folder, `check ${side === 'source' ? 'src' : 'dest'}Prefix`);
  }
}

/** Throws unless the folder is where it belongs, or the operator has accepted that it is not. */
function isOtherThanBefore(side: Side, folder: string, history: FolderHistory): boolean {
  if (history.known === undefined) {
    requireExpectedMounts(side, folder, history.neighbour, history);
    return false;
  }
  try {
    if (hasChanged(side, folder, history.known, history)) return true;
    fs.statSync(folder);
    return false;
  } catch (error) {
    if (error instanceof FerryError) throw error;
    requireAccepted(unreachable(error, side, folder), history);
    return true;
  }
}

async function makeAndTry(folder: string, trial: Trial, { walks }: FolderHistory): Promise<DestinationProfile> {
  const { tag, keepsModes, whileThere = async () => {} } = trial;
  const isUnused = keepsModes === true && wouldOwn(folder, trial);
  await makeDurably(folder);
  const ownsTop = isUnused && mayChange(folder);
  const traits = await probeFolder(folder, tag, whileThere);
  if (ownsTop) await unlessRefused(() => fs.chmodSync(folder, 0o700));
  return { ...profileOf(folder, walks), ...traits, ownsTop };
}

/** Only a folder's owner, or root, can give it a time and a mode. */
function mayChange(folder: string): boolean {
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

function withRemedy(error: unknown, operation: string, folder: string, remedy: string): FerryError {
  if (error instanceof FerryError) return error;
  const translated = fromSystemError(error, operation, folder);
  if (translated.kind === 'full') return translated;
  return new FerryError(translated.kind, `${translated.message}; ${remedy}`, { cause: error });
}
