import type { Home } from '../../config/home.ts';
import { readHosts } from '../../config/hosts.ts';
import type { SystemSettings } from '../../config/system-file.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { Limits } from '../../limits/windows.ts';
import type { Entry } from '../../model/entry.ts';
import { escapeBytes } from '../../model/escape.ts';
import type { Role } from '../../model/member.ts';
import { asksAboutStaleFiles, isActive, type Run } from '../../model/run.ts';
import type { JobStatus, Status } from '../../output/status/status-json.ts';
import { readMissingRoles } from './daemon-status.ts';
import { limitsInForce } from './limits.ts';
import { poolStatuses } from './pools.ts';
import { jobStatuses, readStatus, type StatusInputs } from './status.ts';

const CACHE_MS = 15_000;

/** A daemon's open ledger, and its settings, which change when `sys.properties` is edited. */
export interface MonitorSource {
  readonly home: Home;
  readonly ledger: Ledger;
  readonly system: { readonly settings: SystemSettings };
}

type PoolsAndHosts = Pick<StatusInputs, 'pools' | 'hosts'>;

/** Answers the dashboard's frequent, short questions from a daemon's own ledger. */
export class StatusMonitor {
  readonly #source: MonitorSource;
  #cache: { readonly createdMs: number; readonly value: Promise<PoolsAndHosts> } | undefined;

  constructor(source: MonitorSource) {
    this.#source = source;
  }

  /** Returns what `stat` shows. The state of the pools is cached, because reading each one costs a process. */
  async status(): Promise<Status> {
    const { home, ledger, system } = this.#source;
    if (this.#cache === undefined || performance.now() - this.#cache.createdMs > CACHE_MS)
      this.#cache = { createdMs: performance.now(), value: this.#readPoolsAndHosts() };
    const { pools, hosts } = await this.#cache.value;
    return readStatus(ledger, { home, system: system.settings, pools, hosts });
  }

  /** Returns undefined if there is no such job. */
  async findLatestRun(nameOrId: string): Promise<Run | undefined> {
    const [run] = await this.#source.ledger.runs.latest(nameOrId);
    return run;
  }

  async jobStatus(latest: Run): Promise<JobStatus> {
    const { home, ledger, system } = this.#source;
    const [status] = await jobStatuses(ledger, { home, system: system.settings }, [latest]);
    return status as JobStatus;
  }

  missingRoles(): Promise<Role[]> {
    return readMissingRoles(this.#source.ledger);
  }

  limits(): Promise<Limits> {
    return limitsInForce(this.#source.ledger, this.#source.system.settings);
  }

  /** Returns the rate of all jobs together, and the `maxBandwidth` of each job that is at work and has one. */
  async rates(): Promise<{ bytesPerSecond: number; maxBandwidths: Record<string, number> }> {
    const runs = await this.#source.ledger.runs.unfinished();
    const limited = runs.filter((run) => isActive(run, Date.now()) && run.settings.maxBandwidth !== undefined);
    return {
      bytesPerSecond: runs.reduce((sum, run) => sum + run.bytesPerSecond, 0),
      maxBandwidths: Object.fromEntries(
        limited.map(({ settings }) => [settings.name, settings.maxBandwidth as number]),
      ),
    };
  }

  /** Yields the escaped paths of a run's held deletions, or else of the stale files that it asks about. */
  async *undecidedDeletions(run: Run): AsyncGenerator<string[]> {
    const { outcomes, passes } = this.#source.ledger;
    const pathsOf = (entries: readonly Entry[]): string[] => entries.map(({ path }) => escapeBytes(path));
    if (run.state === 'running' && run.pass.trash.hold !== undefined) {
      for await (const entries of outcomes.heldDeletions(run.id)) yield pathsOf(entries);
    } else if (asksAboutStaleFiles(run)) {
      for await (const findings of passes.findingsOf(run.id))
        yield pathsOf(findings.filter(({ kind, details }) => kind !== 'directory' && details?.finding === 'stale'));
    }
  }

  async #readPoolsAndHosts(): Promise<PoolsAndHosts> {
    const { home, ledger, system } = this.#source;
    return { pools: await poolStatuses(ledger, system.settings), hosts: await readHosts(home).catch(() => []) };
  }
}
