// An earlier move often leaves a link at the source that leads to the file or the directory at the destination. A copy of
// that link would take the place of the only thing that has the content.

import type { BigIntStats } from 'node:fs';
import { lstat, stat } from 'node:fs/promises';
import { posix } from 'node:path';
import type { Entry } from '../model/entry.ts';
import { FerryError } from '../model/ferry-error.ts';
import { destinationFoldersOf, sourceFoldersOf, sourcePrefixOf, type JobSettings } from '../model/job.ts';
import type { LocalLocation } from '../model/location.ts';
import { pathFrom, Prefix, type RelativePath } from '../model/relative-path.ts';
import type { ShardContext } from './context.ts';

/** Call it before a symbolic link gets the entry's name in any way. It reads the link if `knownTarget` is not given. */
export async function refuseLinkOverTarget(context: ShardContext, entry: Entry, knownTarget?: Buffer): Promise<void> {
  const { settings, source, signal } = context;
  const target = knownTarget ?? (await source.readLink?.(entry.path, signal, entry));
  if (target === undefined) return;
  const leadsToItsCopy = settings.destination.type === 'local' ? leadsToLocalCopy : leadsToRemoteCopy;
  if (await leadsToItsCopy(context, entry, target))
    throw new FerryError('unsupported', 'it is a link to what it would replace at the destination; remove the link');
}

/** Whether the path at a local source leads, through links, to what has the same path at a local destination. */
export async function isReachedFromSource(settings: JobSettings, path: RelativePath): Promise<boolean> {
  for (const folder of sourceFoldersOf(settings))
    if (await leadsTo(pathIn(folder, path), destinationFoldersOf(settings), path)) return true;
  return false;
}

/** The link is followed from where it lies, and from where its copy would lie. */
async function leadsToLocalCopy({ settings }: ShardContext, entry: Entry, target: Buffer): Promise<boolean> {
  for (const folder of destinationFoldersOf(settings)) {
    if ((await statsOf(lstat, pathIn(folder, entry.path))) === undefined) continue;
    const fromCopy = Buffer.from(targetBelow(folder.prefix, entry, target), 'latin1');
    if ((await leadsTo(fromCopy, [folder], entry.path)) || (await isReachedFromSource(settings, entry.path)))
      return true;
  }
  return false;
}

/** A server shows no inodes, so only the paths can be compared. */
async function leadsToRemoteCopy(context: ShardContext, entry: Entry, target: Buffer): Promise<boolean> {
  const { settings, destination, signal } = context;
  const copyPath = posix.resolve('/', pathFrom(settings.destination.prefix) + entry.path);
  const prefixes = [sourcePrefixOf(settings, entry), settings.destination.prefix];
  if (!prefixes.some((prefix) => targetBelow(prefix, entry, target) === copyPath)) return false;
  return (await destination.stat(entry.path, signal))?.kind === 'file';
}

/** Whether `start` leads to the very inode that has the path in one of the folders. */
async function leadsTo(start: Buffer, folders: readonly LocalLocation[], path: RelativePath): Promise<boolean> {
  const reached = await statsOf(stat, start);
  if (reached === undefined) return false;
  const existing = await Promise.all(folders.map((folder) => statsOf(lstat, pathIn(folder, path))));
  return existing.some((each) => each?.dev === reached.dev && each.ino === reached.ino);
}

function statsOf(call: typeof stat, path: Buffer): Promise<BigIntStats | undefined> {
  return call(path, { bigint: true }).catch(() => undefined);
}

function pathIn({ prefix }: LocalLocation, path: RelativePath): Buffer {
  return new Prefix(prefix).resolve(path);
}

/** Returns the absolute path that the link names if it lies below `prefix`, with one character for each byte. */
function targetBelow(prefix: string, { path }: Entry, target: Buffer): string {
  return posix.resolve('/', pathFrom(prefix) + path, '..', pathFrom(target));
}
