import { join } from 'node:path';
import { runIsolated } from '../../app/isolated/run-isolated.ts';
import { poolsOf } from '../../config/system-file.ts';
import { messageOf } from '../../model/ferry-error.ts';
import { PUSHED_REPORTS } from '../../model/reserved-names.ts';
import type { Run } from '../../model/run.ts';
import type { StoreProfiles } from '../../model/store-profile.ts';
import { writeReport } from '../../output/reports/report.ts';
import type { Daemon } from '../daemon.ts';

const SILENCE_MS = 60_000;

/** Puts the reports of ending runs at their destinations, while the tracker goes on with other jobs. */
export class ReportPushes {
  readonly #daemon: Daemon;
  readonly #isOver = new Map<number, boolean>();

  constructor(daemon: Daemon) {
    this.#daemon = daemon;
  }

  /** Begins the push if there is to be one. `ended` is the run as it will stand. */
  isAwaited(ended: Run): boolean {
    const { id, settings, profiles, job } = ended;
    if (!settings.reportPush || profiles === undefined || job.lifecycle !== 'live' || ended.abortReason === 'replaced')
      return false;
    if (!this.#isOver.has(id)) {
      this.#isOver.set(id, false);
      void this.#push(ended, profiles).finally(() => {
        if (this.#isOver.has(id)) this.#isOver.set(id, true);
        this.#daemon.sleeper.wake();
      });
    }
    return this.#isOver.get(id) === false;
  }

  hasBegun(runId: number): boolean {
    return this.#isOver.has(runId);
  }

  /** For a run that has ended, or has work again. */
  forget(runId: number): void {
    if (this.#isOver.get(runId)) this.#isOver.delete(runId);
  }

  async #push(run: Run, profiles: StoreProfiles): Promise<void> {
    const { home, ledger, log, system } = this.#daemon;
    const { uid } = system.settings;
    try {
      const { folder, files } = await writeReport(home, ledger, { run, isFull: false, uid });
      const pushed = files.map((file) => ({
        localPath: join(folder, file),
        path: join(PUSHED_REPORTS, uid, run.job.id, String(run.number), file),
      }));
      const ends = { settings: run.settings, profiles, pools: poolsOf(system.settings) };
      await runIsolated(run.settings.name, SILENCE_MS, (errand) => errand.call('push', ends, pushed));
    } catch (error) {
      const warning = `the report was not put at the destination: ${messageOf(error)}`;
      log.error(`job ${run.settings.name}: ${warning}`);
      await this.#daemon.retryUntilDone(() => ledger.runs.addWarnings(run.id, [warning]));
    }
  }
}
