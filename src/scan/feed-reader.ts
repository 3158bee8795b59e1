// Reads a job's change feed, and decides whether a pass can do with the changes or must scan everything.

import { setTimeout as sleep } from 'node:timers/promises';
import { ChangeSet, type Change, type FeedCursor, type FeedPoint } from '../model/change-feed.ts';
import { FerryError, hasKind } from '../model/ferry-error.ts';
import { ROOT } from '../model/relative-path.ts';
import type { ChangeFeed } from '../stores/contract/source.ts';
import { NEVER_ABORTED } from '../util/concurrency.ts';

/** A change set is held in memory, so it has at most this many paths. */
export const MAX_CHANGES = 200_000;
/** Up to these numbers, the feed is always used. Beyond them, it is used only while it costs less than a scan. */
const ALWAYS_READ = { changes: 10_000, edits: 200_000 };
/** Looking up one path takes about as long as listing this many. */
const LOOKUP_COST = 20;
const WATCH = { pollMs: 200, durationMs: 2000 };

export interface FeedReading {
  /** It is absent if the feed cannot be read at all. */
  readonly point: FeedPoint | undefined;
  /** The paths to look at, or why the pass must scan everything. Both are absent if no cursor was given. */
  readonly changes?: Change[];
  readonly obstacle?: string;
}

/** Reads from the cursor to the present. `queued` has the paths that the last run has left for this one. */
export async function readFeed(
  feed: ChangeFeed,
  cursor: FeedCursor | undefined,
  queued: readonly Change[],
): Promise<FeedReading> {
  let point: FeedPoint | undefined;
  try {
    point = await currentPoint(feed);
    if (cursor === undefined) return { point };
    return { point, changes: (await changesUpTo(point, feed, cursor, queued)).changes };
  } catch (error) {
    if (!hasKind(error, 'unsupported')) throw error;
    return { point, obstacle: (error as FerryError).detail };
  }
}

export type FeedNews =
  /** Nothing below the job's folder has changed up to `point`. */
  | { readonly kind: 'quiet'; readonly point: FeedPoint }
  | { readonly kind: 'changed' }
  /** The feed can be read, but not from the cursor. */
  | { readonly kind: 'gap' };

/** Waits a short while for a change after `from`. Throws if the feed cannot be read at all. */
export async function watchFeed(feed: ChangeFeed, from: FeedPoint | undefined): Promise<FeedNews> {
  const head = await currentPoint(feed);
  if (from === undefined || !isContinuedBy(from, head)) return { kind: 'gap' };
  const startMs = performance.now();
  let point = from;
  try {
    while (performance.now() - startMs < WATCH.durationMs) {
      const readAtMs = Date.now();
      const { changes, position, isAtEnd } = await feed.changesAfter(point.position, NEVER_ABORTED);
      if (changes.length > 0) return { kind: 'changed' };
      point = { ...point, position, readAtMs: isAtEnd ? readAtMs : point.readAtMs };
      if (isAtEnd) await sleep(WATCH.pollMs);
    }
    return { kind: 'quiet', point };
  } catch (error) {
    if (hasKind(error, 'unsupported')) return { kind: 'gap' };
    throw error;
  }
}

async function currentPoint(feed: ChangeFeed): Promise<FeedPoint> {
  const readAtMs = Date.now();
  return { ...(await feed.head(NEVER_ABORTED)), readAtMs };
}

function isContinuedBy(earlier: FeedPoint, later: FeedPoint): boolean {
  return earlier.folderId === later.folderId && earlier.position <= later.position;
}

async function changesUpTo(
  end: FeedPoint,
  feed: ChangeFeed,
  { point, sourceFiles }: FeedCursor,
  queued: readonly Change[],
): Promise<ChangeSet> {
  if (!isContinuedBy(point, end)) throw obstacleError('the source has been replaced since the last run');
  if (end.position - point.position > Math.max(ALWAYS_READ.edits, sourceFiles))
    throw obstacleError('that is quicker than reading all edits of the cluster since the last run');
  const maxChanges = Math.min(MAX_CHANGES, Math.max(ALWAYS_READ.changes, sourceFiles / LOOKUP_COST));
  const set = new ChangeSet(queued);
  let { position } = point;
  while (position < end.position && set.size < maxChanges) {
    const page = await feed.changesAfter(position, NEVER_ABORTED);
    if (page.position === position) throw obstacleError('the change feed has lost its latest edits');
    for (const change of page.changes) set.add(change);
    position = page.position;
  }
  if (set.size >= maxChanges) throw obstacleError('that is quicker than looking at each path that has changed');
  if (set.covers(ROOT)) throw obstacleError('anything in srcPrefix may have changed, as after a rename above it');
  return set;
}

function obstacleError(detail: string): FerryError {
  return new FerryError('unsupported', detail);
}
