const MAX_THREADS = 8;
/** While one slice waits for its sync, the other keeps the thread busy. */
const SLOTS_PER_THREAD = 2;

/** What one run may use of a worker. */
export interface Share {
  readonly threads: number;
  /** Slices at once. With 0, the run waits for another to end. */
  readonly slots: number;
  /** Files in flight in each slice. */
  readonly maxLanes: number;
}

/** Divides a worker's cores and its `workerTaskThreadNum` evenly. The oldest runs get what does not divide. */
export function shareOf(place: number, runCount: number, cores: number, maxFiles: number | undefined): Share {
  const threads = Math.ceil(Math.min(cores, MAX_THREADS) / runCount);
  if (maxFiles === undefined) return { threads, slots: threads * SLOTS_PER_THREAD, maxLanes: Infinity };
  const files = Math.floor(maxFiles / runCount) + (place < maxFiles % runCount ? 1 : 0);
  const slots = Math.min(files, threads * SLOTS_PER_THREAD);
  return { threads, slots, maxLanes: Math.floor(files / Math.max(1, slots)) };
}
