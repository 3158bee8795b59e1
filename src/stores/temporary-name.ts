import type { Entry } from '../model/entry.ts';
import { entryAt } from '../model/outcome.ts';
import { childOf, nameOf, parentOf, type RelativePath } from '../model/relative-path.ts';
import { probeTag, temporaryTag, type Lease } from '../model/task.ts';
import type { TemporaryName } from './contract/destination.ts';

export const NOT_PLAIN = 'a folder cannot hold a name that is empty, . or .. (does srcPrefix end with /?)';
export const NAME_TAKEN = 'another file has taken its name';
export const NO_LINKS =
  'the destination cannot hold a symbolic link; set manifest=true to record links, symlinks=skip to leave them out, or ' +
  'symlinks=follow to copy their targets';
export const UNREADABLE_LINKS =
  'this kind of source does not say where a symbolic link leads; set symlinks=skip to leave links out';

/** The name leaves out the file's own name, because that may already be as long as the file system allows. */
export function temporaryFileName(tag: string): RelativePath {
  return `.ferry-${tag}.tmp` as RelativePath;
}

export function isTemporaryName(name: RelativePath): boolean {
  return /^\.ferry-[^/]+\.tmp$/.test(name);
}

/** Whether the path is that of a temporary, or lies in a staging directory. */
export function isTemporaryPath(path: RelativePath): boolean {
  return isTemporaryName(nameOf(path)) || isTemporaryName(nameOf(parentOf(path)));
}

export function temporaryPath({ path, tag, stagingTag }: TemporaryName): RelativePath {
  if (stagingTag === undefined) return childOf(parentOf(path), temporaryFileName(tag));
  return childOf(stagingPathOf(parentOf(path), stagingTag), nameOf(path));
}

/** A staging directory lies beside the directory that it is to become. */
export function stagingPathOf(directory: RelativePath, stagingTag: string): RelativePath {
  return childOf(parentOf(directory), temporaryFileName(stagingTag));
}

export function temporaryOf(
  jobId: string,
  lease: Pick<Lease, 'taskId' | 'epoch'>,
  entries: readonly Entry[],
  index: number,
): TemporaryName {
  const { path, kind, details } = entryAt(entries, index);
  return {
    path,
    tag: temporaryTag(jobId, lease, index),
    isLink: kind === 'symlink',
    plannedFolder: details?.destinationIndex,
  };
}

/** The temporary with which a task tests whether its destination can be written to at all. */
export function writeProbeOf(jobId: string, taskId: number): TemporaryName {
  const tag = `${probeTag(jobId)}-${taskId}`;
  return { path: temporaryFileName(tag), tag };
}
