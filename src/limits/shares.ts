// Divides a worker's threads, tasks and files in flight among the runs that it works on.

const MAX_THREADS = 8;
/** A slot runs one shard. While one shard waits for its fsync, a second one keeps the thread busy. */
const SLOTS_PER_THREAD = 2;

/** What one run may use of a worker. */
export interface Share {
  readonly threads: number;
  /** The number of tasks at once. If it is 0, the run waits until another run leaves room. */
  readonly tasks: number;
  /** The number of shards of those tasks at once. */
  readonly slots: number;
  /** The number of files in flight in each shard. */
  readonly maxConcurrency: number;
}

/** What one run asks of a worker. */
export interface Demand {
  /** The rank of the run's priority. A lower rank is served first. */
  readonly rank: number;
  /** The most tasks that the run can use at once. */
  readonly tasks: number;
  /** A rate limit applies to the run, so it would leave most of the threads idle. */
  readonly isLimited: boolean;
}

/** What a worker has to divide. The last two fields are keys of `sys.properties`. */
export interface Supply {
  readonly cores: number;
  readonly maxConcurrentTasks: number | undefined;
  readonly workerTaskThreadNum: number | undefined;
}

/** The smallest share. It is enough to find out whether an outage is over. */
export const MINIMAL_SHARE: Share = { threads: 1, tasks: 1, slots: 1, maxConcurrency: 1 };

/**
 * Returns one share for each demand. Higher priorities are served first, and equal ones get equal parts. A remainder
 * goes to a different run each time that `rotation` increases.
 */
export function sharesOf(demands: readonly Demand[], supply: Supply, rotation: number): Share[] {
  const { cores, maxConcurrentTasks, workerTaskThreadNum } = supply;
  const ranks = demands.map(({ rank }) => rank);
  const totalSlots = Math.min(cores, MAX_THREADS) * SLOTS_PER_THREAD;
  const wantedTasks = demands.map(({ tasks }) => tasks);
  const tasks =
    maxConcurrentTasks === undefined
      ? divideAtLeastOneEach(Math.max(totalSlots, demands.length), wantedTasks, ranks, rotation)
      : divide(maxConcurrentTasks, wantedTasks, ranks, rotation);

  // A run that has a task wants as many slots and files in flight as it can get.
  const wanted = tasks.map((count) => (count > 0 ? Infinity : 0));
  // A run counts as being of the top rank, unless a run of a higher priority is free to use the threads.
  const threadRanks = ranks.map((rank) => (demands.some((other) => other.rank < rank && !other.isLimited) ? rank : -1));
  const slots = divideAtLeastOneEach(totalSlots, wanted, threadRanks, 0);
  const files = workerTaskThreadNum === undefined ? wanted : divide(workerTaskThreadNum, wanted, threadRanks, rotation);
  return demands.map((_, index) => {
    const usableSlots = Math.min(Math.max(slots[index]!, tasks[index]!), files[index]!);
    return {
      threads: Math.max(1, Math.ceil(slots[index]! / SLOTS_PER_THREAD)),
      tasks: Math.min(tasks[index]!, usableSlots),
      slots: usableSlots,
      maxConcurrency: Math.floor(files[index]! / Math.max(1, usableSlots)),
    };
  });
}

/** Like `divide`, but each run that wants any gets at least one, even if that exceeds the total. */
function divideAtLeastOneEach(
  total: number,
  wanted: readonly number[],
  ranks: readonly number[],
  rotation: number,
): number[] {
  const minimums = wanted.map((count) => Math.min(1, count));
  const remaining = total - minimums.reduce((sum, count) => sum + count, 0);
  const stillWanted = wanted.map((count, index) => count - minimums[index]!);
  const extras = divide(Math.max(0, remaining), stillWanted, ranks, rotation);
  return extras.map((count, index) => count + minimums[index]!);
}

/** Divides `total` by rank, and evenly within a rank. No run gets more than it wants. */
function divide(total: number, wanted: readonly number[], ranks: readonly number[], rotation: number): number[] {
  const given = wanted.map(() => 0);
  let remaining = total;
  for (const rank of [...new Set(ranks)].sort((a, b) => a - b)) {
    const peers = [...ranks.keys()].filter((index) => ranks[index] === rank && wanted[index]! > 0);
    let unsatisfied = peers.map((_, position) => peers[(position + rotation) % peers.length]!);
    while (remaining > 0 && unsatisfied.length > 0) {
      const portion = Math.max(1, Math.floor(remaining / unsatisfied.length));
      for (const index of unsatisfied) {
        const count = Math.min(portion, remaining, wanted[index]! - given[index]!);
        given[index] = given[index]! + count;
        remaining -= count;
      }
      unsatisfied = unsatisfied.filter((index) => given[index]! < wanted[index]!);
    }
  }
  return given;
}
