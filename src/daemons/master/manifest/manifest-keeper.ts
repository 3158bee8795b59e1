// The master's part of a job's manifest: it has the scanner update that as the run goes, and once more before the run ends.

import { jobCommand } from '../../../model/command-line.ts';
import { FerryError, isStoreWide, messageOf } from '../../../model/ferry-error.ts';
import { writesManifest, writesPacks } from '../../../model/job-policy.ts';
import { isAudit } from '../../../model/job.ts';
import type { Run } from '../../../model/run.ts';
import type { RpcChannel } from '../../../process/rpc-channel.ts';
import type { Daemon } from '../../daemon.ts';
import type { ScannerApi, ScanRequest } from '../scanner-api.ts';
import type { RunState } from './job-manifest.ts';

/** Between two updates in mid-run, it pauses this many times as long as the last one took, within these limits. */
const PAUSE = { factor: 50, minMs: 10_000, maxMs: 60_000 };

export class ManifestKeeper {
  readonly #daemon: Daemon;
  readonly #scanner: RpcChannel<ScannerApi>;
  #dueMs = 0;
  #hasRemoved = false;

  constructor(daemon: Daemon, scanner: RpcChannel<ScannerApi>) {
    this.#daemon = daemon;
    this.#scanner = scanner;
  }

  /**
   * The first call comes before the run's first copy, so that the manifest says from then on that it is not whole. An error
   * of the destination is only logged, since the copies have a better claim to it than their manifest.
   */
  async updateIfDue(run: Run, request: ScanRequest): Promise<void> {
    const startMs = performance.now();
    if (startMs < this.#dueMs || !writesManifest(request.settings, request.profiles)) return;
    let pauseMs = PAUSE.maxMs;
    try {
      await this.#update(run, request, false);
      pauseMs = Math.min(PAUSE.maxMs, Math.max(PAUSE.minMs, PAUSE.factor * (performance.now() - startMs)));
    } catch (error) {
      if (!(error instanceof FerryError)) throw error;
      this.#daemon.log.error(`cannot update the manifest of job ${run.settings.name}: ${messageOf(error)}`);
    }
    this.#dueMs = performance.now() + pauseMs;
  }

  async removeIfUnwanted({ id, job, settings }: Run, request: ScanRequest): Promise<void> {
    if (this.#hasRemoved || settings.manifest !== false || isAudit(settings)) return;
    try {
      await this.#scanner.call('removeManifest', request, job.id);
    } catch (error) {
      if (!(error instanceof FerryError) || isStoreWide(error)) throw error;
      await this.#daemon.ledger.runs.addWarnings(id, [`the job's outdated manifest stays: ${error.message}`]);
    }
    this.#hasRemoved = true;
  }

  /** It throws for an outage. Any other error that stays fails the run, and it then returns false. */
  async cleanPacks(run: Run, request: ScanRequest): Promise<boolean> {
    if (!writesPacks(request.settings)) return true;
    try {
      await this.#scanner.call('cleanPacks', request, stateOf(run, false), !run.scanFinished);
      return true;
    } catch (error) {
      if (!(error instanceof FerryError) || isStoreWide(error) || error.retryable) throw error;
      const remedy = `${jobCommand('finish', '--set closingCheck=true')} copies again what they lack`;
      await this.#daemon.ledger.runs.fail(run.id, `the packs cannot be written again: ${error.message}; ${remedy}`);
      return false;
    }
  }

  /** It throws for an outage. Any other error that stays fails the run. */
  async finish(run: Run, request: ScanRequest): Promise<void> {
    const { passes, runs } = this.#daemon.ledger;
    try {
      await this.#update(run, request, true);
      await passes.noteManifestWritten(run);
    } catch (error) {
      if (!(error instanceof FerryError) || isStoreWide(error) || error.retryable) throw error;
      const remedy = `mend that, or do without one by ${jobCommand('update', '--set manifest=false')}, and then ${jobCommand('retry')}`;
      await runs.fail(run.id, `the manifest cannot be written: ${error.message}; ${remedy}`);
    }
  }

  #update(run: Run, request: ScanRequest, isWhole: boolean): Promise<void> {
    return this.#scanner.call('updateManifest', request, stateOf(run, isWhole));
  }
}

function stateOf({ job, number, files, startedMs }: Run, isWhole: boolean): RunState {
  return { jobId: job.id, run: number, isWhole, hasFailures: files.failed > 0, startedMs };
}
