// Compiles the patterns of filters. All of them run on RE2, so no pattern can take more than linear time.

import { FerryError, messageOf, usageError } from '../../model/ferry-error.ts';
import type { Filters } from '../../model/job.ts';
import { re2 } from '../../util/lazy-libraries.ts';

const MAX_PATTERN_LENGTH = 10_000;

export type Matcher = (text: string) => boolean;

/** The pattern may match anywhere in the text. A dot also matches a newline. */
export function searchMatcher(pattern: string): Matcher {
  if (pattern.length > MAX_PATTERN_LENGTH) throw usageError(`is over ${MAX_PATTERN_LENGTH} characters, the limit`);
  const RE2 = re2();
  try {
    const compiled = new RE2(pattern, 'su');
    return (text) => compiled.test(text);
  } catch (error) {
    const hint = pattern.startsWith('*') ? 'for any text write .*' : 'it has no look-around and no back-references';
    throw new FerryError('usage', `${pattern} is not an RE2 pattern (${messageOf(error)}); ${hint}`, { cause: error });
  }
}

/**
 * The matcher takes a directory's path with its final `/`. It returns true only if `searchMatcher` would match every
 * path below that directory.
 */
export function subtreeMatcher(pattern: string): Matcher {
  // `\B` and multi-line mode depend on the next character, and `\Q` would quote the brackets that are added here.
  if (/\\[BQ]|\(\?[a-zA-Z-]*m/.test(pattern)) return () => false;
  const openEnded = /\(\?[a-zA-Z]*-/.test(pattern) ? pattern : pattern.replace(/(?<!\\)\.\*\$$/, '.*');
  // The match must end before the added NUL character, so it cannot depend on where the path ends.
  const compiled = new (re2())(`(?:${openEnded}).*\\x00$`, 'su');
  return (directory) => compiled.test(`${directory}\0`);
}

function fullMatcher(pattern: string): Matcher {
  // The pattern is first compiled alone, so that a stray bracket cannot pair with the brackets that are added here.
  searchMatcher(pattern);
  return searchMatcher(`^(?:${pattern})$`);
}

export function hasWildcard(text: string): boolean {
  return /[*?[]/.test(text);
}

/** The matcher takes a whole path. `*` stays within one name, and `**` stands for any number of folders. */
export function pathMatcher(wildcard: string): Matcher {
  const parts = wildcard.split(/(\*\*+\/?)/).map((part, index) => {
    if (index % 2 === 0) return wildcardToRegex(part);
    return part.endsWith('/') ? '(?:.*/)?' : '.*';
  });
  return fullMatcher(parts.join(''));
}

function wildcardToRegex(wildcard: string): string {
  return wildcard.replace(/\*+|\?|\[[!^]?[^\]/]+\]|[\\^$.+(){}[\]|]/g, (token) => {
    if (token.startsWith('*')) return '[^/]*';
    if (token === '?') return '[^/]';
    return token.length === 1 ? `\\${token}` : token.replaceAll('\\', '\\\\').replace(/^\[!/, '[^');
  });
}

function wildcardsOf(list: string): string[] {
  const wildcards = list.split(/[,，]/).map((each) => each.trim());
  if (wildcards.every((each) => each === '')) throw usageError('names nothing; write a list such as *.csv,*.txt');
  return wildcards.filter((each) => each !== '');
}

/** The matcher for `fileFilter`. The pattern must match the whole name. */
export function nameMatcher(value: string, type: Filters['filterType']): Matcher {
  if (type === 'regex') return fullMatcher(value);
  if (value.includes('/')) throw usageError('matches names, which hold no /; for folders use pathFilter');
  return fullMatcher(wildcardsOf(value).map(wildcardToRegex).join('|'));
}

/** The matchers for `pathFilter`. Both take a directory's path below the prefix. */
export interface DirectoryMatcher {
  /** Whether the directory, or a directory above it, matches. */
  readonly admits: Matcher;
  /** It returns false only if nothing below the directory can match. */
  readonly mayLeadToMatch: Matcher;
}

export function directoryMatcher(value: string, type: Filters['filterType'], prefix: string): DirectoryMatcher {
  if (type === 'regex') {
    const matches = fullMatcher(value);
    const admits: Matcher = (path) =>
      path !== '' &&
      path.split('/').some((name, index, names) => matches(name) || matches(names.slice(0, index + 1).join('/')));
    return { admits, mayLeadToMatch: () => true };
  }
  // A wildcard that starts with `/` is anchored at the prefix. It may also include the prefix itself.
  const wildcards = wildcardsOf(value).map((wildcard) => ({
    isAnchored: wildcard.startsWith('/'),
    names: (wildcard.startsWith(prefix) ? wildcard.slice(prefix.length) : wildcard)
      .split('/')
      .filter(Boolean)
      .map(wildcardToRegex),
  }));
  const patterns = wildcards.map(({ isAnchored, names }) => {
    if (names.length === 0) return '';
    return `${isAnchored ? '^' : '(?:^|/)'}${names.join('/')}(?:/|$)`;
  });
  const admits = searchMatcher(patterns.join('|'));
  if (!wildcards.every((wildcard) => wildcard.isAnchored)) return { admits, mayLeadToMatch: () => true };
  const isAncestorOfMatch = fullMatcher(
    wildcards.flatMap(({ names }) => names.map((_, index) => names.slice(0, index + 1).join('/'))).join('|'),
  );
  return { admits, mayLeadToMatch: (path) => admits(path) || isAncestorOfMatch(path) };
}
