// An earlier move often leaves a link at the source that leads to the file or the directory at the destination. A copy of
// that link would take the place of the only thing that has the content.

import type { BigIntStats } from 'node:fs';
import { lstat, realpath, stat } from 'node:fs/promises';
import { posix } from 'node:path';
import type { Entry } from '../model/entry.ts';
import { FerryError } from '../model/ferry-error.ts';
import { destinationFoldersOf, sourceFoldersOf, sourcePrefixOf, trashes, type JobSettings } from '../model/job.ts';
import type { LocalLocation } from '../model/location.ts';
import { parentOf, pathFrom, Prefix, withAncestors, type RelativePath } from '../model/relative-path.ts';
import type { ShardContext, WorkItem } from './context.ts';

/**
 * Call it before a symbolic link gets the entry's name in any way. It throws if the link must not be copied, and otherwise sets
 * `item.isLinkOverFile`. It reads the link if `knownTarget` is not given.
 */
export async function guardLinkTarget(context: ShardContext, item: WorkItem, knownTarget?: Buffer): Promise<void> {
  const { settings, source, signal } = context;
  const { entry } = item;
  const target = knownTarget ?? (await source.readLink?.(entry.path, signal, entry));
  if (target === undefined) return;
  const leadsToItsCopy = settings.destination.type === 'local' ? leadsToLocalCopy : leadsToRemoteCopy;
  if (await leadsToItsCopy(context, entry, target))
    throw new FerryError('unsupported', 'it is a link to what it would replace at the destination; remove the link');
  const fate = await fateOfOtherTarget(context, entry, target);
  if (fate !== undefined)
    throw new FerryError(
      'unsupported',
      `it is a link to something at the destination that ${fate}; remove the link, or leave it out with excludeRegex`,
    );
  for (const folder of destinationFoldersOf(settings))
    item.isLinkOverFile ||= (await statsOf(lstat, pathIn(folder, entry.path)))?.isFile();
}

/** Whether the path at a local source leads, through links, to what has the same path at a local destination. */
export async function isReachedFromSource(
  settings: JobSettings,
  path: RelativePath,
  calls = [stat, lstat],
): Promise<boolean> {
  for (const folder of sourceFoldersOf(settings))
    for (const call of calls)
      if (await leadsTo(pathIn(folder, path), destinationFoldersOf(settings), path, call)) return true;
  return false;
}

/** The link is followed from where it lies, and from where its copy would lie. */
async function leadsToLocalCopy({ settings }: ShardContext, entry: Entry, target: Buffer): Promise<boolean> {
  for (const folder of destinationFoldersOf(settings)) {
    if ((await statsOf(stat, pathIn(folder, entry.path))) === undefined) continue;
    // With `lstat`, a link would seem to lead to its copy if the two were one inode, as after `cp -al`.
    if (await isReachedFromSource(settings, entry.path, [stat])) return true;
    for (const prefix of [folder.prefix, sourcePrefixOf(settings, entry)]) {
      const start = Buffer.from(targetBelow(prefix, entry, target), 'latin1');
      // With `lstat`, it finds a link at the destination through which this one leads.
      for (const call of [stat, lstat]) if (await leadsTo(start, [folder], entry.path, call)) return true;
    }
  }
  return false;
}

/** For a link to another path of a local destination. Says how the job would remove what is there, if it would. */
async function fateOfOtherTarget(context: ShardContext, entry: Entry, target: Buffer): Promise<string | undefined> {
  const { settings, source, signal } = context;
  if (settings.source.type !== 'local') return undefined;
  const named = targetBelow(sourcePrefixOf(settings, entry), entry, target);
  // Most links stay inside the source, and need no look at the disk.
  if (sourceFoldersOf(settings).some(({ prefix }) => named.startsWith(pathFrom(prefix)))) return undefined;
  const reached = await realPathOf(named);
  for (const { prefix } of destinationFoldersOf(settings)) {
    const top = `${await realPathOf(posix.resolve(pathFrom(prefix)))}/`;
    if (!reached.startsWith(top)) continue;
    const path = reached.slice(top.length) as RelativePath;
    const kind = (await source.stat(path, signal))?.kind;
    // Nothing is stale in a job's first run.
    const mayBeTrashed = trashes(settings, 'extra') || (trashes(settings, 'stale') && context.runNumber > 1);
    if (kind === undefined && mayBeTrashed && !(await isBelowLink(context, path)))
      return 'the source lacks, and that the job may move to the trash';
    const existing = await statsOf(lstat, Buffer.from(reached, 'latin1'));
    if (kind === 'symlink' && existing?.isFile()) return 'another link of the source would replace';
  }
  return undefined;
}

/** A source shows nothing below a link. That link gets its own check when it is copied. */
async function isBelowLink({ source, signal }: ShardContext, path: RelativePath): Promise<boolean> {
  for (const ancestor of withAncestors([parentOf(path)]))
    if ((await source.stat(ancestor, signal))?.kind === 'symlink') return true;
  return false;
}

/** Resolves the links in the part of the path that exists. Both paths have one character for each byte. */
function realPathOf(path: string): Promise<string> {
  return realpath(Buffer.from(path, 'latin1'), 'latin1').catch(async () =>
    path === '/' ? path : posix.join(await realPathOf(posix.dirname(path)), posix.basename(path)),
  );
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
async function leadsTo(
  start: Buffer,
  folders: readonly LocalLocation[],
  path: RelativePath,
  call: typeof stat,
): Promise<boolean> {
  const reached = await statsOf(call, start);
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
