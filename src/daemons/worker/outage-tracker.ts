import type { Member } from '../../model/member.ts';
import type { Run } from '../../model/run.ts';
import { outageRetryDelayMs } from '../../util/concurrency.ts';
import type { Daemon } from '../daemon.ts';

/**
 * Tracks the outage that stops this worker from copying for a run. The job counts as interrupted only when no other
 * worker can copy for it either.
 */
export class OutageTracker {
  cause: string | undefined;
  readonly #daemon: Daemon;
  readonly #jobName: string;
  #consecutiveFailures = 0;
  #retryAtMs = 0;
  #hasUnrecordedCause = false;

  constructor(daemon: Daemon, run: Run) {
    this.#daemon = daemon;
    this.#jobName = run.settings.name;
    this.cause = run.copyOutage;
  }

  get mayRetry(): boolean {
    return performance.now() >= this.#retryAtMs;
  }

  /** Counts one more failure, and sets the time of the next retry. */
  addFailure(cause: string): void {
    const { ledger, log, sleeper } = this.#daemon;
    if (cause !== this.cause || this.#consecutiveFailures === 0) {
      this.#hasUnrecordedCause = true;
      log.error(`job ${this.#jobName} is interrupted${ledger.isShared ? ' on this worker' : ''}: ${cause}`);
    }
    this.cause = cause;
    this.#consecutiveFailures += 1;
    this.#retryAtMs = performance.now() + outageRetryDelayMs(this.#consecutiveFailures);
    sleeper.wake();
  }

  clear(): void {
    if (this.cause === undefined) return;
    this.cause = undefined;
    this.#consecutiveFailures = 0;
    this.#daemon.log.info(`job ${this.#jobName} continues`);
    this.#daemon.sleeper.wake();
  }

  /** Updates the run's copy outage in the ledger, if it is out of date. `peers` are the other workers. */
  async record(run: Run, peers: readonly Member[]): Promise<void> {
    const { ledger, wakeup, name } = this.#daemon;
    const { cause } = this;
    const needsUpdate =
      cause === undefined
        ? run.copyOutage !== undefined
        : countWithoutOutage(peers, run) === 0 && (this.#hasUnrecordedCause || run.copyOutage === undefined);
    if (!needsUpdate) return;
    await ledger.runs.setOutage(run.id, 'copy', cause && peers.length > 0 ? `${cause} (on ${name})` : cause);
    // The cause may have changed again during the write.
    if (cause === this.cause) this.#hasUnrecordedCause = false;
    wakeup.notify('tracker', 'console');
  }
}

/** Counts the workers that report no outage for the run. */
export function countWithoutOutage(workers: readonly Member[], { id }: Run): number {
  return workers.filter(({ report }) => report.outages[id] === undefined).length;
}
