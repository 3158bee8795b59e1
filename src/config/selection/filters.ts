// Reads the keys of a job file that select its files, and checks them against each other.

import { existsSync, statSync } from 'node:fs';
import { posix } from 'node:path';
import type { Filters } from '../../model/job.ts';
import type { Caller } from '../caller.ts';
import type { JobFile } from '../keys.ts';
import { expandMacros, hasMacro } from '../schedule/macros.ts';
import { momentOf } from '../schedule/moments.ts';
import { directoryMatcher, nameMatcher } from './patterns.ts';

export function filtersOf(file: JobFile, caller: Caller): Filters {
  const { includeRegex = [], excludeRegex = [], fileFilter, pathFilter, filterType, srcPrefix = '/' } = file.values;
  const { modifiedFrom, modifiedTo, modifiedBefore, importSince, minAge, minSize, maxSize, srcFile } = file.values;
  const expanded = (text: string): string => expandMacros(text, Date.now(), 'UTC');
  if (fileFilter !== undefined) file.check('fileFilter', () => nameMatcher(expanded(fileFilter), filterType));
  if (pathFilter !== undefined) file.check('pathFilter', () => directoryMatcher(expanded(pathFilter), filterType, '/'));
  const from = startOf(file, 'modifiedFrom') ?? -Infinity;
  const before = startOf(file, 'modifiedBefore') ?? Infinity;
  const to = momentIn(file, 'modifiedTo')?.endMs ?? Infinity;
  if (from >= Math.min(to, before))
    file.refuse('modifiedFrom', 'lies after the end of the span, so no file would be taken');
  if ((minSize ?? 0) > (maxSize ?? Infinity)) file.refuse('minSize', 'is above maxSize, so no file would be taken');
  return {
    includeRegex,
    excludeRegex,
    fileFilter,
    pathFilter,
    filterType,
    modifiedFrom,
    modifiedTo,
    modifiedBefore,
    importSince,
    minAge,
    minSize,
    maxSize,
    filesFrom: listPathOf(file, caller),
    srcFile,
    typedPrefix:
      srcPrefix.startsWith('/') || !['local', 'hdfs'].includes(file.values.srcType ?? '')
        ? undefined
        : posix.join(srcPrefix, '/'),
  };
}

function listPathOf(file: JobFile, { directory }: Caller): string | undefined {
  const { filesFrom, srcFile, srcType } = file.values;
  for (const name of ['filesFrom', 'srcFile'] as const) {
    if (file.values[name] !== undefined && srcType === 'http')
      file.refuse(name, 'httpListFilePath names the files of this job; remove the key');
  }
  if (filesFrom === undefined) return undefined;
  if (srcFile !== undefined) file.refuse('srcFile', 'filesFrom is set too; keep one of the two');
  const path = posix.resolve(directory, filesFrom);
  file.check('filesFrom', () => expandMacros(path, 0, 'UTC'));
  // With date macros, the list of a later run may not have been written yet.
  if (file.isTyped('filesFrom') && !hasMacro(path) && !existsAsFile(path))
    file.refuse('filesFrom', `there is no file ${path}`);
  return path;
}

function existsAsFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}

type TimeKey = 'startAt' | 'modifiedFrom' | 'modifiedTo' | 'modifiedBefore';

function momentIn(file: JobFile, name: TimeKey): { startMs: number; endMs: number } | undefined {
  const { [name]: text, timeZone } = file.values;
  return text === undefined
    ? undefined
    : file.check(name, () => momentOf(expandMacros(text, Date.now(), timeZone), timeZone));
}

export function startOf(file: JobFile, name: TimeKey): number | undefined {
  return momentIn(file, name)?.startMs;
}
