// Tries a destination folder, to learn what it can keep.

import fs from 'node:fs';
import type { Access } from '../../../model/access.ts';
import type { FixedAccess, FolderTraits } from '../../../model/store-profile.ts';
import { PRECISIONS_US } from '../../../model/time.ts';
import { temporaryFileName } from '../../temporary-name.ts';
import { otherSpellings } from '../name-collisions.ts';
import { accessOf, mtimeUsOf, secondsFor } from './attributes.ts';
import { BIG } from './file-calls.ts';
import { unlessRefused } from './metadata.ts';

/** The last microsecond of an odd second, which each coarser clock must move. */
const PROBE_TIME_US = 1_600_000_001_999_999;

/** `whileThere` is called with the name of a file that the folder holds until it returns. */
export async function probeFolder(
  folder: string,
  tag: string,
  whileThere: (name: string) => Promise<void>,
): Promise<Omit<FolderTraits, 'ownsTop'>> {
  const name = temporaryFileName(tag);
  const path = folder + name;
  fs.rmSync(path, { force: true, recursive: true });
  fs.writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
  let stepUs: number | undefined;
  let fileAccess: Access;
  let foldsCase: boolean;
  try {
    await whileThere(name);
    stepUs = await timePrecisionAt(path);
    fileAccess = await accessAfterChmod(path, 0o600);
    foldsCase = hasOtherSpelling(folder, name);
  } finally {
    fs.unlinkSync(path);
  }
  return {
    timePrecisionUs: stepUs ?? 1,
    keepsTimes: stepUs !== undefined,
    foldsNames: foldsCase || foldsUnicode(folder, temporaryFileName(`${tag}\u00e9`)),
    fixedAccess: (fileAccess.mode & 0o077) === 0 ? undefined : await fixedAccessAt(path, fileAccess),
  };
}

/** Undefined if it does not keep times at all. */
async function timePrecisionAt(path: string): Promise<number | undefined> {
  await unlessRefused(() => fs.utimesSync(path, secondsFor(PROBE_TIME_US), secondsFor(PROBE_TIME_US)));
  const errorUs = Math.abs(mtimeUsOf(fs.statSync(path, BIG)) - PROBE_TIME_US);
  // A clock that rounds up lands on a whole second whatever its step, so it counts as the coarsest.
  const roundsUp = errorUs === 1;
  return roundsUp ? PRECISIONS_US.at(-1) : PRECISIONS_US.find((stepUs) => errorUs < stepUs);
}

async function accessAfterChmod(path: string, mode: number): Promise<Access> {
  await unlessRefused(() => fs.chmodSync(path, mode));
  return accessOf(fs.statSync(path, BIG));
}

async function fixedAccessAt(path: string, file: Access): Promise<FixedAccess> {
  fs.mkdirSync(path, 0o700);
  try {
    return { file, directory: await accessAfterChmod(path, 0o700) };
  } finally {
    fs.rmdirSync(path);
  }
}

function foldsUnicode(folder: string, name: string): boolean {
  try {
    fs.rmSync(folder + name, { force: true });
    fs.writeFileSync(folder + name, '', { flag: 'wx', mode: 0o600 });
  } catch {
    // A folder that refuses such names cannot mix them up.
    return false;
  }
  try {
    return hasOtherSpelling(folder, name);
  } finally {
    fs.unlinkSync(folder + name);
  }
}

function hasOtherSpelling(folder: string, name: string): boolean {
  return otherSpellings(name).some((spelling) => fs.existsSync(folder + spelling));
}
