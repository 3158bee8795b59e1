import { setTimeout as sleep } from 'node:timers/promises';
import type { Daemon } from '../daemon/daemon.ts';
import { FerryError, hasKind, messageOf } from '../model/ferry-error.ts';
import type { Anchors, Run } from '../model/run.ts';
import type { Channel } from '../runtime/channel.ts';
import { troubleDelayMs } from '../runtime/concurrency.ts';
import type { IsolatedProcess } from '../runtime/isolated-process.ts';
import type { SpareProcess } from '../runtime/spare-process.ts';
import type { MasterApi, ScannerApi } from './scanner-api.ts';

/** The master's side of one run's scan: it starts the scanner, writes what that finds, and tries again after trouble. */
export class RunScan {
  readonly #daemon: Daemon;
  readonly #run: Run;
  readonly #spare: SpareProcess<ScannerApi>;
  readonly #stop = new AbortController();
  #anchors: Anchors | undefined;
  #trouble: string | undefined;
  #failuresInARow = 0;
  #process: IsolatedProcess<ScannerApi> | undefined;
  #isOver = false;

  constructor(daemon: Daemon, run: Run, spare: SpareProcess<ScannerApi>) {
    this.#spare = spare;
    this.#daemon = daemon;
    this.#run = run;
    this.#anchors = run.anchors;
    this.#trouble = run.scanTrouble;
    void this.#scanToTheEnd().finally(() => {
      this.#isOver = true;
      this.#announce();
    });
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  stop(): void {
    this.#stop.abort();
    this.#process?.kill();
  }

  async #scanToTheEnd(): Promise<void> {
    const { signal } = this.#stop;
    while (!signal.aborted) {
      const process = this.#spare.take(this.#run.settings.name, this.#api());
      this.#process = process;
      try {
        return await this.#scanWith(process.addThread(), process);
      } catch (error) {
        if (!signal.aborted) await this.#noteTrouble(messageOf(error));
      } finally {
        process.kill();
      }
      await sleep(troubleDelayMs(this.#failuresInARow), undefined, { signal }).catch(() => {});
    }
  }

  async #scanWith(scanner: Channel<ScannerApi>, process: IsolatedProcess<ScannerApi>): Promise<void> {
    const { ledger, log } = this.#daemon;
    const { id, jobId, settings } = this.#run;
    if (this.#anchors === undefined) {
      try {
        const { anchors, warnings } = await scanner.call('reach', jobId, settings);
        await ledger.runs.anchor(id, anchors, warnings);
        this.#anchors = anchors;
      } catch (error) {
        // A store that was never reached is a mistake in the job file, and no amount of waiting mends that.
        if (!(error instanceof FerryError) || hasKind(error, 'full') || process.hasEnded) throw error;
        log.error(`job ${settings.name} cannot begin: ${error.message}`);
        return ledger.runs.fail(id, error.message);
      }
    }
    await scanner.call('scan', settings, this.#anchors);
    while (!this.#stop.signal.aborted && (await ledger.scans.finishSome(id))) await sleep(0);
    log.info(`job ${settings.name} is scanned`);
  }

  async #noteTrouble(cause: string): Promise<void> {
    this.#failuresInARow += 1;
    if (cause === this.#trouble) return;
    this.#trouble = cause;
    this.#daemon.log.error(`the scan of job ${this.#run.settings.name} is interrupted: ${cause}`);
    await this.#daemon.insist(() => this.#daemon.ledger.runs.setTrouble(this.#run.id, 'scan', cause));
    this.#announce();
  }

  #announce(): void {
    this.#daemon.alarm.wake();
    this.#daemon.bell.ring('tracker', 'console');
  }

  #api(): MasterApi {
    const { ledger, alarm, name } = this.#daemon;
    const runId = this.#run.id;
    return {
      pendingDirectories: (afterId) => ledger.scans.pendingDirectories(runId, afterId),
      entryBatches: (range) => ledger.scans.entryBatches(runId, range),
      commit: async (step) => {
        await ledger.scans.commit(runId, step, name);
        this.#trouble = undefined;
        this.#failuresInARow = 0;
        alarm.wake();
      },
    };
  }
}
