/** Delivers task ids to workers. It proves nothing: it may deliver an id twice, and the ledger decides what counts. */
export interface Queue {
  /** Makes sure that these tasks are in the queue. Offering one that is there already changes nothing. */
  offer(runId: number, taskIds: readonly number[]): Promise<void>;
  /** Leases the run's oldest free task. */
  take(runId: number, worker: string): Promise<number | undefined>;
  /** Ends a lease, and lets the task be taken again. */
  giveBack(taskId: number): Promise<void>;
  /** Ends a lease, and drops the task. */
  finish(taskId: number): Promise<void>;
  /** Frees the tasks of workers that are gone. A worker calls this when it holds none itself. */
  reclaim(): Promise<void>;
}
