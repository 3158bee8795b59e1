// Holds a record of `find` against the sides that are folders of this machine. A server is not asked.

import { lstatSync, statSync, type Stats } from 'node:fs';
import { codeOf } from '../../model/ferry-error.ts';
import { destinationFoldersOf, sourceFoldersOf, type JobSettings } from '../../model/job.ts';
import type { LocalLocation } from '../../model/location.ts';
import { parseMember } from '../../model/pack.ts';
import { Prefix, type RelativePath } from '../../model/relative-path.ts';
import type { FoundRecord } from '../../scan/catalogue-search.ts';
import { fileInSignature, isLinkSignature } from '../../scan/signatures.ts';

/** Returns the folder of a source of several that has the path now. */
export function sourceFolderWith(settings: JobSettings, path: RelativePath): LocalLocation | undefined {
  const folders = sourceFoldersOf(settings);
  return folders.length < 2 ? folders[0] : folders.find((folder) => typeof statsOf(folder, path) === 'object');
}

/** Says why a recorded copy no longer stands for its source. A source that has been deleted is no such reason. */
export function changeOnDisk(record: FoundRecord, settings: JobSettings): string | null {
  const recorded = fileInSignature(record.signature);
  const source = statsOf(
    sourceFolderWith(settings, record.path),
    record.path,
    settings.symlinks === 'follow' ? statSync : lstatSync,
  );
  if (isLinkSignature(record.signature) && typeof source === 'object' && !source.isSymbolicLink())
    return 'the copy is a symbolic link, and the source no longer is one';
  // A link may be only in the manifest.
  if (recorded === undefined && record.isOnlyInManifest) return null;
  const [pack] = record.member === null ? [] : parseMember(record.member);
  const copy = statsOf(destinationFoldersOf(settings)[record.destinationIndex ?? 0], pack ?? record.path);
  if (copy === 'absent') return 'the copy is no longer at its place';
  if (recorded === undefined) return null;
  if (copy?.isFile() === false) return 'something else has taken the place of the copy';
  if (pack === undefined && copy !== undefined && copy.size !== record.sizeBytes)
    return 'the copy has another size now';
  if (typeof source !== 'object') return null;
  if (!source.isFile()) return 'the source has something other than a file under this name now';
  const isSame = source.size === recorded.sizeBytes && Math.abs(source.mtimeMs - recorded.mtimeUs / 1000) < 1;
  return isSame ? null : 'the source has changed since it was copied';
}

/** Returns undefined if this process cannot tell, for example because it may not enter the folder. */
function statsOf(
  folder: LocalLocation | undefined,
  path: RelativePath,
  call = lstatSync,
): Stats | 'absent' | undefined {
  try {
    return folder && call(new Prefix(folder.prefix).resolveFast(path));
  } catch (error) {
    return ['ENOENT', 'ENOTDIR'].includes(codeOf(error) ?? '') ? 'absent' : undefined;
  }
}
