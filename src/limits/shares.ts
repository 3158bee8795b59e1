const MAX_THREADS = 8;
/** While one slice waits for its sync, the other keeps the thread busy. */
const SLOTS_PER_THREAD = 2;

/** What one run may use of a worker. */
export interface Share {
  readonly threads: number;
  /** Tasks at once. With 0, the run waits for another. */
  readonly tasks: number;
  /** Slices of those tasks at once. */
  readonly slots: number;
  /** Files in flight in each slice. */
  readonly maxConcurrency: number;
}

export interface Demand {
  /** Of its priority; lower is served first. */
  readonly rank: number;
  /** The most tasks that it has, or may have at once. */
  readonly tasks: number;
  /** A limit holds it back, so that it would leave most of the threads idle. */
  readonly isLimited: boolean;
}

export interface Supply {
  readonly cores: number;
  readonly maxConcurrentTasks: number | undefined;
  readonly workerTaskThreadNum: number | undefined;
}

/** Just enough to find out whether a store's trouble is over. */
export const PROBING: Share = { threads: 1, tasks: 1, slots: 1, maxConcurrency: 1 };

/** Divides a worker among its runs: by priority, then evenly. What does not divide goes round with `turn`. */
export function sharesOf(demands: readonly Demand[], supply: Supply, turn: number): Share[] {
  const { cores, maxConcurrentTasks, workerTaskThreadNum } = supply;
  const ranks = demands.map(({ rank }) => rank);
  const threads = Math.min(cores, MAX_THREADS);
  const wanted = demands.map(({ tasks }) => tasks);
  const tasks =
    maxConcurrentTasks === undefined
      ? oneEachThen(Math.max(threads * SLOTS_PER_THREAD, demands.length), wanted, ranks, turn)
      : divide(maxConcurrentTasks, wanted, ranks, turn);

  const working = tasks.map((count) => (count > 0 ? Infinity : 0));
  // With nothing higher that can use the threads, all are equal.
  const threadRanks = ranks.map((rank) => (demands.some((other) => other.rank < rank && !other.isLimited) ? rank : -1));
  const slots = oneEachThen(threads * SLOTS_PER_THREAD, working, threadRanks, 0);
  const files = workerTaskThreadNum === undefined ? working : divide(workerTaskThreadNum, working, threadRanks, turn);
  return demands.map((_, at) => {
    const usable = Math.min(Math.max(slots[at]!, tasks[at]!), files[at]!);
    return {
      threads: Math.max(1, Math.ceil(slots[at]! / SLOTS_PER_THREAD)),
      tasks: Math.min(tasks[at]!, usable),
      slots: usable,
      maxConcurrency: Math.floor(files[at]! / Math.max(1, usable)),
    };
  });
}

function oneEachThen(total: number, wanted: readonly number[], ranks: readonly number[], turn: number): number[] {
  const least = wanted.map((count) => Math.min(1, count));
  const left = total - least.reduce((sum, count) => sum + count, 0);
  const more = divide(
    Math.max(0, left),
    wanted.map((count, at) => count - least[at]!),
    ranks,
    turn,
  );
  return more.map((count, at) => count + least[at]!);
}

function divide(total: number, wanted: readonly number[], ranks: readonly number[], turn: number): number[] {
  const given = wanted.map(() => 0);
  let left = total;
  for (const rank of [...new Set(ranks)].sort((a, b) => a - b)) {
    const peers = [...ranks.keys()].filter((at) => ranks[at] === rank && wanted[at]! > 0);
    let hungry = peers.map((_, at) => peers[(at + turn) % peers.length]!);
    for (; left > 0 && hungry.length > 0; hungry = hungry.filter((at) => given[at]! < wanted[at]!)) {
      const portion = Math.max(1, Math.floor(left / hungry.length));
      for (const at of hungry) {
        const count = Math.min(portion, left, wanted[at]! - given[at]!);
        given[at] = given[at]! + count;
        left -= count;
      }
    }
  }
  return given;
}
