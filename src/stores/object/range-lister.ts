// Lists many small directories of a bucket in one flat listing, in place of a request for each.

import pLimit from 'p-limit';
import { FerryError, isStoreWide } from '../../model/ferry-error.ts';
import { pathFrom, ROOT, type RelativePath } from '../../model/relative-path.ts';
import { forEachConcurrently } from '../../util/concurrency.ts';
import { isText, textPathOf } from '../net/names.ts';
import type { Bucket } from './bucket.ts';
import type { ListedObject, ObjectListing } from './dialect.ts';

const PAGE_KEYS = 1000;
/** A range is meant to have at most a page of keys. One that turns out to have more than `MAX_RANGE_KEYS` is split. */
const MAX_RANGE_KEYS = 4 * PAGE_KEYS;
/** Fewer directories than this are listed by themselves. */
const MIN_DIRECTORIES = 8;
const CONCURRENCY = 16;
/** One call lists about this many keys at most. */
const MAX_NEW_KEYS = 25_000;
/** This is enough for the three calls that a scan makes at once. The oldest listings go first. */
const MAX_KEPT_KEYS = 3 * MAX_NEW_KEYS + CONCURRENCY * PAGE_KEYS;

interface DirectoryListing extends ObjectListing {
  readonly objects: ListedObject[];
  readonly prefixes: string[];
}

/**
 * A range is all the keys that start with the same text, which may end in the middle of a name. It is listed to its end, so
 * nothing depends on the order of a listing. SeaweedFS and Azure's Data Lake storage do not list in the order of bytes.
 */
export class RangeLister {
  readonly #bucket: Bucket;
  readonly #hasVersions: boolean;
  /** The complete listings of directories, by the prefix of their keys. */
  readonly #listings = new Map<string, DirectoryListing>();
  /** Limits the ranges that are listed at once, over all calls of `prefetch`. */
  readonly #requestSlots = pLimit(CONCURRENCY);
  #keyCount = 0;
  /** The keys below one sample directory. It is kept until a range proves too large. */
  #keysPerDirectory: number | undefined;

  constructor(bucket: Bucket, hasVersions: boolean) {
    this.#bucket = bucket;
    this.#hasVersions = hasVersions;
  }

  /** Lists these directories and all below them, if they are small. It throws only for an outage. */
  async prefetch(directories: readonly RelativePath[], signal: AbortSignal): Promise<void> {
    const wanted = directories.filter((path) => path !== ROOT && isText(path)).map((path) => this.#prefixOf(path));
    const unlisted = wanted.filter((prefix) => !this.#listings.has(prefix)).sort();
    if (unlisted.length <= MIN_DIRECTORIES) return;
    const keysPerDirectory = (this.#keysPerDirectory ??= await this.#list(
      unlisted.shift() as string,
      PAGE_KEYS,
      signal,
    ));
    if (keysPerDirectory === undefined) return;
    let newKeys = 0;
    const maxDirectories = PAGE_KEYS / Math.max(1, keysPerDirectory);
    // The first and the last range also hold directories that were not asked for, so they are made narrower.
    let ranges = splitUntil(unlisted, maxDirectories).flatMap((range, index, all) =>
      index === 0 || index === all.length - 1 ? splitUntil(range, maxDirectories / 4) : [range],
    );
    while (ranges.length > 0) {
      const tooLarge: string[][] = [];
      await forEachConcurrently(ranges, CONCURRENCY, async (range) => {
        const keyCount = await this.#requestSlots(() =>
          newKeys < MAX_NEW_KEYS ? this.#list(commonPrefixOf(range), MAX_RANGE_KEYS, signal) : 0,
        );
        newKeys += keyCount ?? MAX_RANGE_KEYS;
        if (keyCount === undefined) this.#keysPerDirectory = undefined;
        if (keyCount === undefined && range.length >= MIN_DIRECTORIES) tooLarge.push(range);
      });
      ranges = tooLarge.flatMap(split);
    }
  }

  /** Whether `take` has a listing of the directory, which then exists. */
  has(directory: RelativePath): boolean {
    return this.#listings.size > 0 && this.#listings.has(this.#prefixOf(directory));
  }

  /** Returns the directory's whole listing once, so that another try gets a fresh one. */
  take(directory: RelativePath): ObjectListing | undefined {
    return this.#listings.size > 0 ? this.#remove(this.#prefixOf(directory)) : undefined;
  }

  #prefixOf(directory: RelativePath): string {
    return textPathOf(this.#bucket.operationIn('list', directory));
  }

  /** Returns how many keys the range has, or undefined if it has too many or cannot be listed. */
  async #list(prefix: string, maxKeys: number, signal: AbortSignal): Promise<number | undefined> {
    const objects: ListedObject[] = [];
    const options = { isFlat: true, hasVersions: this.#hasVersions };
    try {
      for await (const page of this.#bucket.pages({ verb: 'list', path: pathFrom(prefix) }, options, signal)) {
        objects.push(...page.objects);
        if (page.prefixes.length > 0 || (page.next !== undefined && objects.length >= maxKeys)) return undefined;
      }
    } catch (error) {
      if (!(error instanceof FerryError) || isStoreWide(error)) throw error;
      return undefined;
    }
    for (const [directory, listing] of byDirectory(objects, prefix)) {
      this.#remove(directory);
      this.#listings.set(directory, listing);
      this.#keyCount += sizeOf(listing);
    }
    for (const oldest of this.#listings.keys()) {
      if (this.#keyCount <= MAX_KEPT_KEYS) break;
      this.#remove(oldest);
    }
    return objects.length;
  }

  #remove(prefix: string): DirectoryListing | undefined {
    const listing = this.#listings.get(prefix);
    this.#listings.delete(prefix);
    this.#keyCount -= listing === undefined ? 0 : sizeOf(listing);
    return listing;
  }
}

function sizeOf({ objects, prefixes }: DirectoryListing): number {
  return objects.length + prefixes.length;
}

/** Sorts the objects of a range into the directories that lie wholly in it. */
function byDirectory(objects: readonly ListedObject[], rangePrefix: string): Map<string, DirectoryListing> {
  const listings = new Map<string, DirectoryListing>();
  for (const listed of objects) {
    const object = listed.isFolder ? { ...listed, key: `${listed.key}/`, isFolder: false } : listed;
    let parent: DirectoryListing | undefined;
    let slash = object.key.indexOf('/', Math.max(0, rangePrefix.length - 1));
    while (slash >= 0) {
      const prefix = object.key.slice(0, slash + 1);
      let listing = listings.get(prefix);
      if (listing === undefined) {
        listing = { objects: [], prefixes: [], isEncoded: false };
        listings.set(prefix, listing);
        parent?.prefixes.push(prefix);
      }
      parent = listing;
      slash = object.key.indexOf('/', slash + 1);
    }
    parent?.objects.push(object);
  }
  return listings;
}

/** `sorted` must not be empty. The result ends with a whole character. */
function commonPrefixOf(sorted: readonly string[]): string {
  const [first, last] = [Array.from(sorted[0] as string), Array.from(sorted.at(-1) as string)];
  const length = first.findIndex((character, index) => character !== last[index]);
  return first.slice(0, length < 0 ? first.length : length).join('');
}

/** Groups two or more prefixes by the first character in which they differ. */
function split(sorted: readonly string[]): string[][] {
  const { length } = commonPrefixOf(sorted);
  const groups = new Map<number | undefined, string[]>();
  for (const prefix of sorted) {
    const group = groups.get(prefix.codePointAt(length)) ?? [];
    group.push(prefix);
    groups.set(prefix.codePointAt(length), group);
  }
  return [...groups.values()];
}

function splitUntil(sorted: string[], maxCount: number): string[][] {
  const groups = sorted.length <= Math.max(1, maxCount) ? [] : split(sorted);
  return groups.length < 2 ? [sorted] : groups.flatMap((group) => splitUntil(group, maxCount));
}
