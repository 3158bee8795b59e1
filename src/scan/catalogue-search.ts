// Finds the records of a path, or of a wildcard, in a job's catalogue.

import type Sqlite from 'better-sqlite3';
import { pathMatcher } from '../config/selection/patterns.ts';
import type { CatalogueEventPage } from '../model/catalogue-update.ts';
import { unescapeBytes } from '../model/escape.ts';
import { ONLY_IN_MANIFEST } from '../model/outcome.ts';
import { childOf, nameOf, parentOf, pathFrom, textOf, type RelativePath } from '../model/relative-path.ts';
import { copyOfCatalogue } from './catalogue-copy.ts';
import { IS_DIRECTORY, type RecordState } from './catalogue-schema.ts';
import { Catalogue } from './catalogue.ts';

/** What to look for below the prefixes of one scope. */
export interface Search {
  readonly scope: string;
  /** A file's path, a folder's path or a wildcard. */
  readonly text: string;
  /** A wildcard without a `/` matches a name in any folder. */
  readonly isAnchored: boolean;
}

/** Whether the search has named the file itself, a folder above it, or a wildcard. */
export type Match = 'path' | 'folder' | 'wildcard';

/** The fields from `sizeBytes` on describe the job's copy, and are null if it has none. */
export interface FoundRecord {
  readonly scope: string;
  readonly path: RelativePath;
  readonly matchedBy: Match;
  readonly state: RecordState | null;
  readonly signature: string;
  /** The latest outcome for the path. */
  readonly runId: number;
  readonly taskId: number;
  readonly index: number;
  readonly sizeBytes: number | null;
  readonly destinationIndex: number | null;
  readonly member: string | null;
  readonly checksum: string | null;
  readonly copiedMs: number | null;
  readonly copiedRunId: number | null;
  readonly verification: string | null;
  /** It is 1 for a link that the destination cannot hold. */
  readonly isOnlyInManifest: number | null;
}

/** Patterns for SQLite's `glob`, which uses an index as far as a pattern starts with plain text. */
type Globs = readonly [directory: string, name: string];
type Row = Omit<FoundRecord, 'scope' | 'path' | 'matchedBy'> & { directory: string; name: RelativePath };

/** Yields the records of files, in the order of their folders and names. `eventsAfter` is as for `Catalogue.catchUp`. */
export async function* searchCatalogue(
  path: string,
  searches: readonly Search[],
  eventsAfter: (sequence: number) => Promise<CatalogueEventPage>,
): AsyncGenerator<FoundRecord> {
  const database = copyOfCatalogue(path, (copy) => copyMatching(copy, searches.flatMap(globsOf)));
  try {
    await new Catalogue(database).catchUp(eventsAfter);
    const select = database.prepare<[{ scope: string }], Row>(
      `select substr(directories.name, length(@scope) + 1) as directory, entries.name, state, signature, run as runId,
         task as taskId, entry as "index", copy_size as sizeBytes, place as destinationIndex, member, checksum,
         copied_ms as copiedMs, copied_run as copiedRunId, verification,
         copy_metadata = '${ONLY_IN_MANIFEST}' as isOnlyInManifest
       from main.directories cross join main.entries on entries.directory = id
       where directories.name >= @scope and directories.name < @scope || char(0x100) and not ${IS_DIRECTORY}
       order by directories.name, entries.name`,
    );
    for (const search of searches) {
      const { scope } = search;
      const matchOf = matcherOf(search);
      for (const { directory, name, ...row } of select.iterate({ scope })) {
        const found = childOf(directory as RelativePath, name);
        const matchedBy = matchOf(found);
        if (matchedBy !== undefined) yield { ...row, scope, path: found, matchedBy };
      }
    }
  } finally {
    database.close();
  }
}

function copyMatching(database: Sqlite.Database, globs: readonly Globs[]): void {
  const copyEntries = database.prepare(`insert or ignore into main.entries
    select entries.* from original.directories cross join original.entries on directory = id
    where directories.name glob ? and entries.name glob ?`);
  for (const [directory, name] of globs) copyEntries.run(directory, name);
  database.exec(`insert into main.directories
    select * from original.directories where id in (select directory from main.entries)`);
}

/** A path may be typed as it is, or with the `%` escapes that ferry prints. */
function literalPathsOf({ text }: Search): RelativePath[] {
  return [...new Set([pathFrom(text), unescapeBytes(text) as RelativePath])];
}

/** Brackets alone make no wildcard, or `a[1].txt` would be answered with the copy of `a1.txt`. */
function hasStarOrQuestionMark(text: string): boolean {
  return /[*?]/.test(text);
}

function matcherOf(search: Search): (path: RelativePath) => Match | undefined {
  const { text, isAnchored } = search;
  const literals = literalPathsOf(search);
  const matchesWildcard = hasStarOrQuestionMark(text) ? pathMatcher(isAnchored ? text : `**/${text}`) : undefined;
  return (path) => {
    if (literals.includes(path)) return 'path';
    if (literals.some((literal) => literal === '' || path.startsWith(`${literal}/`))) return 'folder';
    return matchesWildcard?.(textOf(path)) ? 'wildcard' : undefined;
  };
}

/** The patterns match all that `matcherOf` does, and may match more. */
function globsOf(search: Search): Globs[] {
  const { scope, text, isAnchored } = search;
  const plain = (literal: string): string => literal.replace(/[*?[]/g, '[$&]');
  // A name has one character for each byte here, so `?` and brackets would not match a character of several bytes.
  const loose = (wildcard: string): string =>
    pathFrom(wildcard)
      .replace(/\[[!^]?[^\]/]+\]|[*?[]/g, '*')
      .replace(/\*+\/?/g, '*');
  const globs = literalPathsOf(search).flatMap((literal): Globs[] => [
    [plain(scope + parentOf(literal)), plain(nameOf(literal))],
    [plain(scope + literal), '*'],
    [`${plain(scope + literal)}${literal === '' ? '' : '/'}*`, '*'],
  ]);
  if (!hasStarOrQuestionMark(text)) return globs;
  const slash = text.lastIndexOf('/');
  const [directory, name] = [text.slice(0, Math.max(0, slash)), text.slice(slash + 1)];
  if (!isAnchored) return [...globs, [`${plain(scope)}*`, name.includes('**') ? '*' : loose(name)]];
  const start = `${plain(scope)}${loose(directory).replace(/\/\*$/, '*')}`;
  return [...globs, name.includes('**') ? [`${start}*`, '*'] : [start, loose(name)]];
}
