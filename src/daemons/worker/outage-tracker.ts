import type { Member } from '../../model/member.ts';
import type { Run } from '../../model/run.ts';
import { outageRetryDelayMs } from '../../util/concurrency.ts';
import type { Daemon } from '../daemon.ts';

/** What keeps one worker from a run. It interrupts the job only when no other worker can go on either. */
export class OutageTracker {
  cause: string | undefined;
  readonly #daemon: Daemon;
  readonly #jobName: string;
  #failuresInARow = 0;
  #retryAtMs = 0;
  #isNews = false;

  constructor(daemon: Daemon, run: Run) {
    this.#daemon = daemon;
    this.#jobName = run.settings.name;
    this.cause = run.copyOutage;
  }

  get mayRetry(): boolean {
    return performance.now() >= this.#retryAtMs;
  }

  note(cause: string): void {
    const { ledger, log, sleeper } = this.#daemon;
    if (cause !== this.cause || this.#failuresInARow === 0) {
      this.#isNews = true;
      log.error(`job ${this.#jobName} is interrupted${ledger.isShared ? ' on this worker' : ''}: ${cause}`);
    }
    this.cause = cause;
    this.#failuresInARow += 1;
    this.#retryAtMs = performance.now() + outageRetryDelayMs(this.#failuresInARow);
    sleeper.wake();
  }

  clear(): void {
    if (this.cause === undefined) return;
    this.cause = undefined;
    this.#failuresInARow = 0;
    this.#daemon.log.info(`job ${this.#jobName} goes on`);
    this.#daemon.sleeper.wake();
  }

  /** Brings what the run says into line. `peers` are the other workers. */
  async record(run: Run, peers: readonly Member[]): Promise<void> {
    const { ledger, wakeup, name } = this.#daemon;
    const { cause } = this;
    const isDue =
      cause === undefined
        ? run.copyOutage !== undefined
        : ableAmong(peers, run) === 0 && (this.#isNews || run.copyOutage === undefined);
    if (!isDue) return;
    await ledger.runs.setOutage(run.id, 'copy', cause && peers.length > 0 ? `${cause} (on ${name})` : cause);
    this.#isNews &&= cause !== this.cause;
    wakeup.notify('tracker', 'console');
  }
}

export function ableAmong(workers: readonly Member[], { id }: Run): number {
  return workers.filter(({ report }) => report.outages[id] === undefined).length;
}
