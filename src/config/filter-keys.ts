// The keys that select the files of a job.

import { usageError } from '../model/ferry-error.ts';
import { key, liveFromNextRun, repeated, type KeyTable } from './key.ts';
import { expandMacros } from './schedule/macros.ts';
import { searchMatcher } from './selection/patterns.ts';
import { choice, integer, size, unixSeconds } from './values.ts';

const PATTERN = {
  mayMeanQuotes: true,
  isVerbatim: true,
  warn: (pattern: string) =>
    pattern.includes('\\\\') ? 'is taken as typed, so \\\\ matches a backslash; for a dot write \\.' : undefined,
};

function regex(value: string): string {
  searchMatcher(expandMacros(value, 0, 'UTC'));
  return value;
}

function fileName(value: string): string {
  if (/^\.\.?$|\//.test(value)) throw usageError('takes a name alone; its folder goes in srcPrefix');
  return value;
}

export const FILTER_KEYS = {
  fileFilter: liveFromNextRun({ ...key(String, 'The file names to take, such as `*.csv,*.txt`.'), ...PATTERN }),
  pathFilter: liveFromNextRun({ ...key(String, 'The directories to take, with everything below them.'), ...PATTERN }),
  filterType: liveFromNextRun(
    key(
      choice('wildcard', 'regex'),
      'How `fileFilter` and `pathFilter` are read: as a list of `wildcard` patterns, or as one `regex`.',
      'wildcard',
    ),
  ),
  includeRegex: liveFromNextRun({
    ...repeated(
      regex,
      'Takes only files whose whole source path contains a match of this RE2 pattern. It may be repeated, and ' +
        'then one match is enough.',
    ),
    ...PATTERN,
  }),
  excludeRegex: liveFromNextRun({
    ...repeated(
      regex,
      'Leaves out files whose whole source path contains a match, even if `includeRegex` takes them. It may be ' +
        'repeated.',
    ),
    ...PATTERN,
  }),
  minSize: liveFromNextRun(key(size(0), 'Takes files of at least this size, such as `1k`.')),
  maxSize: liveFromNextRun(key(size(0), 'Takes files of at most this size, such as `2g`.')),
  modifiedFrom: liveFromNextRun(key(String, 'Takes files that were changed at or after this time.')),
  modifiedTo: liveFromNextRun(
    key(String, 'Takes files that were changed at or before this time. A date includes that whole day.'),
  ),
  modifiedBefore: liveFromNextRun(key(String, 'Takes files that were changed before this time.')),
  minAge: liveFromNextRun(
    key(integer(0), 'Files that were changed fewer than this many seconds ago are left for a later run.', '0'),
  ),
  importSince: key(unixSeconds, 'The first run takes only files that were changed after this Unix time.', '0'),
  filesFrom: liveFromNextRun(
    key(
      String,
      'A file that names what to take, with one path from `srcPrefix` on each line. A path that does not exist fails.',
    ),
  ),
  srcFile: key(fileName, 'Takes only the file of this name in `srcPrefix`.'),
} satisfies KeyTable;
