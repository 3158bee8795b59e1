export interface Holding {
  readonly taskId: number;
  readonly holder: string;
}

/**
 * Delivers task ids to workers. It proves nothing: it may deliver an id twice, and the ledger decides what counts. It
 * has no clock, so a task stays with its holder until someone gives it back.
 */
export interface Queue {
  /** Makes sure that these tasks are in the queue. Offering one that is there already changes nothing. */
  offer(runId: number, taskIds: readonly number[]): Promise<void>;
  /** Takes the run's oldest free task for this worker. */
  take(runId: number, worker: string): Promise<number | undefined>;
  holdings(runId: number): Promise<Holding[]>;
  /** Lets a task be taken again, whoever holds it. */
  giveBack(runId: number, taskId: number): Promise<void>;
  /** Drops a task, if this worker still holds it. */
  finish(runId: number, taskId: number, worker: string): Promise<void>;
  /** Drops all the remaining tasks of a run. */
  clear(runId: number): Promise<void>;
  close(): Promise<void>;
}
