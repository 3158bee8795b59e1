import { posix } from 'node:path';
import type { Entry } from '../../model/entry.ts';
import type { JobSettings } from '../../model/job.ts';
import { textOf } from '../../model/relative-path.ts';
import type { Clock } from '../../model/time.ts';
import { momentOf } from '../schedule/moments.ts';
import {
  directoryMatcher,
  type DirectoryMatcher,
  type Matcher,
  nameMatcher,
  searchMatcher,
  subtreeMatcher,
} from './patterns.ts';

interface Rule {
  /** The key that the rule comes from, as `check` shows it. */
  readonly name: string;
  /** `path` is the entry's path as text. The path of a directory ends with `/`. */
  readonly passes: (path: string, entry: Entry) => boolean;
}

/** The paths that `filesFrom` or `srcFile` names. */
export interface NamedPaths {
  admits(entry: Entry): boolean;
}

export const IMPORT_SINCE = 'importSince';
export const MIN_AGE = 'minAge';

/**
 * Applies a run's filters. A directory that passes them is created even if it is empty. A directory that does not pass
 * is still listed, unless nothing below it can pass.
 */
export class Selector {
  readonly #rules: Rule[] = [];
  readonly #excludedSubtrees: Matcher[] = [];
  readonly #directories: DirectoryMatcher | undefined;
  readonly #named: NamedPaths | undefined;

  /** The macros in `settings` must already be expanded. */
  constructor(settings: JobSettings, clock: Clock, named?: NamedPaths) {
    const { fileFilter, pathFilter, filterType, filesFrom } = settings.filters;
    this.#named = named;
    if (named !== undefined)
      this.#add(filesFrom === undefined ? 'srcFile' : 'filesFrom', (_, entry) => named.admits(entry));
    this.#addRegexes(settings);
    if (fileFilter !== undefined) {
      const matches = nameMatcher(fileFilter, filterType);
      this.#add('fileFilter', (path) => !path.endsWith('/') && matches(posix.basename(path)));
    }
    if (pathFilter !== undefined) {
      const directories = directoryMatcher(pathFilter, filterType, settings.source.prefix);
      this.#add('pathFilter', (path) => directories.admits(path.slice(0, Math.max(0, path.lastIndexOf('/')))));
      this.#directories = directories;
    }
    this.#addSizes(settings);
    this.#addTimes(settings, clock);
  }

  /** Returns the name of the first rule that leaves the entry out, or undefined if the entry passes. */
  excludingRule(entry: Entry): string | undefined {
    if (this.#rules.length === 0) return undefined;
    const path = textOf(entry.path) + (entry.kind === 'directory' ? '/' : '');
    return this.#rules.find((rule) => !rule.passes(path, entry))?.name;
  }

  /** Whether the scan must list this directory. */
  shouldList(directory: Entry): boolean {
    if (this.#named?.admits(directory) === false) return false;
    const path = textOf(directory.path);
    if (this.#excludedSubtrees.some((excludes) => excludes(`${path}/`))) return false;
    return this.#directories?.mayLeadToMatch(path) ?? true;
  }

  #add(name: string, passes: Rule['passes']): void {
    this.#rules.push({ name, passes });
  }

  #addRegexes({ source, filters }: JobSettings): void {
    const prefixes = [
      source.prefix,
      source.prefix.replace(/^\//, ''),
      ...(filters.typedPrefix === undefined ? [] : [filters.typedPrefix]),
    ];
    const underAnyPrefix =
      (matches: Matcher): Matcher =>
      (path) =>
        prefixes.some((prefix) => matches(prefix + path));
    for (const pattern of filters.excludeRegex) {
      const finds = underAnyPrefix(searchMatcher(pattern));
      this.#add(`excludeRegex=${pattern}`, (path) => !finds(path));
      this.#excludedSubtrees.push(underAnyPrefix(subtreeMatcher(pattern)));
    }
    const includes = filters.includeRegex.map(searchMatcher).map(underAnyPrefix);
    if (includes.length > 0) this.#add('includeRegex', (path) => includes.some((finds) => finds(path)));
  }

  /** Only a file has a size. */
  #addSizes({ filters: { minSize, maxSize } }: JobSettings): void {
    const add = (name: string, passes: (sizeBytes: number) => boolean): void =>
      this.#add(name, (_, entry) => entry.kind !== 'file' || entry.lacksAttributes === true || passes(entry.sizeBytes));
    if (minSize !== undefined) add('minSize', (sizeBytes) => sizeBytes >= minSize);
    if (maxSize !== undefined) add('maxSize', (sizeBytes) => sizeBytes <= maxSize);
  }

  #addTimes({ filters, timeZone }: JobSettings, clock: Clock): void {
    const { modifiedFrom, modifiedTo, modifiedBefore, importSince, minAge } = filters;
    // An entry whose time could not be read passes, so that it gets an outcome that shows the error.
    const add = (name: string, passes: (mtimeMs: number) => boolean): void =>
      this.#add(name, (_, entry) => entry.lacksAttributes === true || passes(entry.mtimeUs / 1000));
    const [from, to, before] = [modifiedFrom, modifiedTo, modifiedBefore].map((text) =>
      text === undefined ? undefined : momentOf(text, timeZone),
    );
    if (from !== undefined) add('modifiedFrom', (mtimeMs) => mtimeMs >= from.startMs);
    if (to !== undefined) add('modifiedTo', (mtimeMs) => mtimeMs < to.endMs);
    if (before !== undefined) add('modifiedBefore', (mtimeMs) => mtimeMs < before.startMs);
    // A time far in the future means that a clock was wrong, and not that the file is still being written.
    if (minAge > 0) add(MIN_AGE, (mtimeMs) => Math.abs(clock() - mtimeMs) >= minAge * 1000);
    if (importSince > 0) add(IMPORT_SINCE, (mtimeMs) => Math.floor(mtimeMs / 1000) > importSince);
  }
}
