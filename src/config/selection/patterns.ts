// Users' patterns. All run on RE2, so none can take more than linear time.

import { FerryError, messageOf, usageError } from '../../model/ferry-error.ts';
import type { Filters } from '../../model/job.ts';
import { re2 } from '../../util/lazy-libraries.ts';

const MAX_PATTERN_LENGTH = 10_000;

export type Matcher = (text: string) => boolean;

/** Matches anywhere in the text. A dot matches a newline too. */
export function searcher(pattern: string): Matcher {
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

/** Takes a directory's path with its final `/`. True only if `searcher` matches every path that starts so. */
export function subtreeSearcher(pattern: string): Matcher {
  // These look at the next character, or quote the brackets that are added here.
  if (/\\[BQ]|\(\?[a-zA-Z-]*m/.test(pattern)) return () => false;
  const openEnded = /\(\?[a-zA-Z]*-/.test(pattern) ? pattern : pattern.replace(/(?<!\\)\.\*\$$/, '.*');
  // The match must end before the added character, so it cannot have needed the end of the path.
  const compiled = new (re2())(`(?:${openEnded}).*\\x00$`, 'su');
  return (directory) => compiled.test(`${directory}\0`);
}

function whole(pattern: string): Matcher {
  // By itself first, so that a stray bracket cannot pair with those around it.
  searcher(pattern);
  return searcher(`^(?:${pattern})$`);
}

function fromWildcard(wildcard: string): string {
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

/** `fileFilter`: matches a whole name. */
export function nameMatcher(value: string, type: Filters['filterType']): Matcher {
  if (type === 'regex') return whole(value);
  if (value.includes('/')) throw usageError('matches names, which hold no /; for folders use pathFilter');
  return whole(wildcardsOf(value).map(fromWildcard).join('|'));
}

/** `pathFilter`. Both take a directory's path below the prefix. */
export interface DirectoryMatcher {
  /** Whether it, or a directory above it, matches. */
  readonly admits: Matcher;
  /** False only if nothing beneath it can match. */
  readonly mayLeadToMatch: Matcher;
}

export function directoryMatcher(value: string, type: Filters['filterType'], prefix: string): DirectoryMatcher {
  if (type === 'regex') {
    const matches = whole(value);
    const admits: Matcher = (path) =>
      path !== '' &&
      path.split('/').some((name, at, names) => matches(name) || matches(names.slice(0, at + 1).join('/')));
    return { admits, mayLeadToMatch: () => true };
  }
  // A wildcard that starts with `/` starts at the prefix, which it may spell out.
  const wildcards = wildcardsOf(value).map((wildcard) => ({
    isAnchored: wildcard.startsWith('/'),
    names: (wildcard.startsWith(prefix) ? wildcard.slice(prefix.length) : wildcard)
      .split('/')
      .filter(Boolean)
      .map(fromWildcard),
  }));
  const admitted = wildcards.map(({ isAnchored, names }) =>
    names.length === 0 ? '' : `${isAnchored ? '^' : '(?:^|/)'}${names.join('/')}(?:/|$)`,
  );
  const admits = searcher(admitted.join('|'));
  if (!wildcards.every((wildcard) => wildcard.isAnchored)) return { admits, mayLeadToMatch: () => true };
  const isOnTheWay = whole(
    wildcards.flatMap(({ names }) => names.map((_, at) => names.slice(0, at + 1).join('/'))).join('|'),
  );
  return { admits, mayLeadToMatch: (path) => admits(path) || isOnTheWay(path) };
}
