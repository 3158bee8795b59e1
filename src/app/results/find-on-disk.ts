// Holds a record of `find` against the sides that are folders of this machine. A server is not asked.

import { lstatSync, type Stats } from 'node:fs';
import { codeOf } from '../../model/ferry-error.ts';
import { destinationFoldersOf, sourceFoldersOf, type JobSettings } from '../../model/job.ts';
import type { LocalLocation } from '../../model/location.ts';
import { parseMember } from '../../model/pack.ts';
import { Prefix, type RelativePath } from '../../model/relative-path.ts';
import type { FoundRecord } from '../../scan/catalogue-search.ts';
import { fileInSignature } from '../../scan/signatures.ts';

/** Returns the folder of a source of several that has the path now. */
export function sourceFolderWith(settings: JobSettings, path: RelativePath): LocalLocation | undefined {
  const folders = sourceFoldersOf(settings);
  return folders.length < 2 ? folders[0] : folders.find((folder) => typeof statsOf(folder, path) === 'object');
}

/** Says why a recorded copy no longer stands for its source. A source that has been deleted is no such reason. */
export function changeOnDisk(record: FoundRecord, settings: JobSettings): string | null {
  const recorded = fileInSignature(record.signature);
  if (recorded === undefined) return null;
  const [pack] = record.member === null ? [] : parseMember(record.member);
  const copy = statsOf(destinationFoldersOf(settings)[record.destinationIndex ?? 0], pack ?? record.path);
  if (copy === 'absent') return 'the copy is no longer at its place';
  if (pack === undefined && copy?.isFile() && copy.size !== record.sizeBytes) return 'the copy has another size now';
  const source = statsOf(sourceFolderWith(settings, record.path), record.path);
  if (typeof source !== 'object' || !source.isFile()) return null;
  const isSame = source.size === recorded.sizeBytes && Math.abs(source.mtimeMs - recorded.mtimeUs / 1000) < 1;
  return isSame ? null : 'the source has changed since it was copied';
}

/** Returns undefined if this process cannot tell, for example because it may not enter the folder. */
function statsOf(folder: LocalLocation | undefined, path: RelativePath): Stats | 'absent' | undefined {
  try {
    return folder && lstatSync(new Prefix(folder.prefix).resolveFast(path));
  } catch (error) {
    return ['ENOENT', 'ENOTDIR'].includes(codeOf(error) ?? '') ? 'absent' : undefined;
  }
}
