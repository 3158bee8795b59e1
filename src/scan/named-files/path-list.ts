// Turns the lines of a `filesFrom` list into paths.

import type { JobSettings } from '../../model/job.ts';
import { isSafePath, pathFrom, type RelativePath } from '../../model/relative-path.ts';
import { isComment, lineError, readListLines, withoutTrailingBlanks } from '../../stores/list-lines.ts';

/** Why the index has a path. The values are bits, since several lines may name one path. */
export const NAMED_AS = {
  /** A line names the path, which fails if it does not exist. */
  required: 1,
  /** The path is taken if it exists. It is a line that may be a comment, or a `padded` line without its blanks. */
  optional: 2,
  /** The line ends with blanks. It fails only if the name exists neither with them nor without. */
  padded: 4,
  /** Something below the path is named. */
  ancestor: 8,
} as const;

export interface NamedPath {
  readonly path: RelativePath;
  readonly namedAs: number;
}

/** Yields what `filesFrom` or `srcFile` names, many paths at a time. It throws at a line that cannot be a path. */
export async function* readNamedPaths({ filters, source }: JobSettings): AsyncGenerator<NamedPath[]> {
  const { filesFrom, srcFile } = filters;
  if (srcFile !== undefined) yield [{ path: pathFrom(srcFile), namedAs: NAMED_AS.required }];
  if (filesFrom === undefined) return;
  const prefix = pathFrom(source.prefix).replace(/^\/?/, '/');
  for await (const lines of readListLines(filesFrom)) {
    const paths: NamedPath[] = [];
    for (const { number, text } of lines) {
      const problem = addReadings(text, prefix, paths);
      if (problem !== undefined) throw lineError(filesFrom, number, problem);
    }
    yield paths;
  }
}

/** Reads the whole list once, so that a mistake in it fails the run before anything is copied. */
export async function validatePathList(settings: JobSettings): Promise<void> {
  for await (const _ of readNamedPaths(settings)) continue;
}

/** Adds each path that the line may stand for. Returns what is wrong with the line, if anything is. */
function addReadings(text: string, prefix: string, paths: NamedPath[]): string | undefined {
  const trimmed = withoutTrailingBlanks(text);
  if (isComment(text)) {
    if (isSafePath(trimmed as RelativePath)) paths.push({ path: trimmed as RelativePath, namedAs: NAMED_AS.optional });
    return undefined;
  }
  // A spreadsheet puts quotes around a name that has a comma, and doubles the quotes in it.
  const unquoted = /^"(.+)"$/s.exec(trimmed)?.[1]?.replaceAll('""', '"');
  const typed = unquoted ?? trimmed;
  const inAddress = /^\w+:\/\/[^/]*(.*)$/s.exec(typed)?.[1];
  const whole = inAddress ?? typed;
  const isInPrefix = whole.startsWith(prefix) || `${whole}/` === prefix;
  if (inAddress !== undefined && !isInPrefix) return "the address does not lie in the job's source folder";
  const path = normalised(isInPrefix ? whole.slice(prefix.length) : whole);
  if (path === undefined) return "a path with .. could lead out of the job's source folder; write it out";
  const isPadded = unquoted === undefined && text !== trimmed && path !== '' && !trimmed.endsWith('/');
  paths.push({ path, namedAs: isPadded ? NAMED_AS.optional : NAMED_AS.required });
  if (isPadded) paths.push({ path: (path + text.slice(trimmed.length)) as RelativePath, namedAs: NAMED_AS.padded });
  return undefined;
}

/** Drops each `.`, and each `/` too many. Returns undefined for a path with `..`. */
function normalised(path: string): RelativePath | undefined {
  if (isSafePath(path as RelativePath)) return path as RelativePath;
  const names = path.split('/').filter((name) => name !== '' && name !== '.');
  return names.includes('..') ? undefined : (names.join('/') as RelativePath);
}
