// An earlier move often leaves a link at the source that leads to the file at the destination. A copy of that link would
// take the place of the only file that has the content.

import { lstat, stat } from 'node:fs/promises';
import { posix } from 'node:path';
import type { Entry } from '../../model/entry.ts';
import { FerryError } from '../../model/ferry-error.ts';
import { destinationFoldersOf, sourcePrefixOf } from '../../model/job.ts';
import { pathFrom, Prefix } from '../../model/relative-path.ts';
import type { ShardContext } from '../context.ts';

export async function refuseLinkOverTarget(context: ShardContext, entry: Entry, target: Buffer): Promise<void> {
  const leadsToItsCopy = context.settings.destination.type === 'local' ? leadsToLocalCopy : leadsToRemoteCopy;
  if (await leadsToItsCopy(context, entry, target))
    throw new FerryError(
      'unsupported',
      'it is a link to the file that it would replace at the destination; remove the link',
    );
}

/** The link is followed from where it lies, and from where its copy would lie. */
async function leadsToLocalCopy({ settings }: ShardContext, entry: Entry, target: Buffer): Promise<boolean> {
  for (const { prefix } of destinationFoldersOf(settings)) {
    const existing = await lstat(new Prefix(prefix).resolve(entry.path), { bigint: true }).catch(() => undefined);
    if (existing === undefined || existing.isSymbolicLink()) continue;
    const starts: Buffer[] = [Buffer.from(targetBelow(prefix, entry, target), 'latin1')];
    if (settings.source.type === 'local') starts.push(new Prefix(sourcePrefixOf(settings, entry)).resolve(entry.path));
    for (const start of starts) {
      const reached = await stat(start, { bigint: true }).catch(() => undefined);
      if (reached?.dev === existing.dev && reached.ino === existing.ino) return true;
    }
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

/** Returns the absolute path that the link names if it lies below `prefix`, with one character for each byte. */
function targetBelow(prefix: string, { path }: Entry, target: Buffer): string {
  return posix.resolve('/', pathFrom(prefix) + path, '..', pathFrom(target));
}
