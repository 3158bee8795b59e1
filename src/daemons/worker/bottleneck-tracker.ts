import { bottleneckOf, WaitTimes, type WaitedMs } from '../../execute/wait-times.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { Run } from '../../model/run.ts';

const RECORD_INTERVAL_MS = 3000;

/** Records in the ledger what a run's copying has waited for most in the last few seconds. */
export class BottleneckTracker {
  readonly #waits = new WaitTimes();
  #recordedMs = performance.now();

  addWaitTimes(waited: WaitedMs): void {
    this.#waits.add(waited);
  }

  async record(ledger: Ledger, run: Run): Promise<void> {
    if (performance.now() - this.#recordedMs < RECORD_INTERVAL_MS) return;
    this.#recordedMs = performance.now();
    const bottleneck = bottleneckOf(this.#waits.take());
    if (bottleneck !== undefined && bottleneck !== run.bottleneck) await ledger.runs.setBottleneck(run.id, bottleneck);
  }
}
