import { appendFile, rename, stat } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { escapeColumn } from '../../model/escape.ts';
import { typeOf } from '../../model/location.ts';
import { logLine } from '../../model/log-line.ts';
import { causeOf, jobStateOf, phaseOf, scanFlagOf, type Run } from '../../model/run.ts';
import { isRecurring } from '../../model/schedule-state.ts';
import { formatLocalTime } from '../../model/time.ts';
import { MIB } from '../../model/units.ts';

const STATUS_INTERVAL_MS = 30_000;
const JOBS_INTERVAL_MS = 60_000;
const ROTATE_BYTES = 16 * MIB;
const KEPT_PARTS = 4;

/** Writes `job_status.log` and `jobsForSls_v1.log`. */
export class StatusLogs {
  readonly #statusPath: string;
  readonly #jobsPath: string;
  readonly #lastStatus = new Map<string, { state: string; loggedMs: number }>();
  #jobsLoggedMs = -Infinity;

  constructor(logDirectory: string) {
    this.#statusPath = join(logDirectory, 'job_status.log');
    this.#jobsPath = join(logDirectory, 'jobsForSls_v1.log');
  }

  get trackedJobIds(): string[] {
    return [...this.#lastStatus.keys()];
  }

  /** Writes a status record if the job's state has changed, or if its last record is 30 seconds old. */
  async logStatus(run: Run, nowMs: number): Promise<void> {
    const state = JSON.stringify([run.number, run.state, phaseOf(run, nowMs), causeOf(run, nowMs), scanFlagOf(run)]);
    const last = this.#lastStatus.get(run.job.id);
    if (state === last?.state && Math.abs(nowMs - last.loggedMs) < STATUS_INTERVAL_MS) return;
    await append(this.#statusPath, statusRecord(run, nowMs));
    this.#lastStatus.set(run.job.id, { state, loggedMs: nowMs });
  }

  /** Writes a line for every job, at most once a minute. */
  async logAllJobs(latestRuns: () => Promise<readonly Run[]>, nowMs: number): Promise<void> {
    if (Math.abs(nowMs - this.#jobsLoggedMs) < JOBS_INTERVAL_MS) return;
    await append(
      this.#jobsPath,
      (await latestRuns()).map((run) => jobsLine(run, nowMs)),
    );
    this.#jobsLoggedMs = nowMs;
  }

  async logEnd(run: Run, nowMs: number): Promise<void> {
    await this.logStatus(run, nowMs);
    await append(this.#jobsPath, [jobsLine(run, nowMs)]);
    if (jobStateOf(run) !== 'running' || run.job.lifecycle !== 'live') this.forget(run.job.id);
  }

  forget(jobId: string): void {
    this.#lastStatus.delete(jobId);
  }
}

function statusRecord(run: Run, nowMs: number): string[] {
  const cause = causeOf(run, nowMs);
  return [
    `JobName:${run.settings.name}`,
    `Pending Task Count:${run.tasks.pending}`,
    `Dispatched Task Count:${run.tasks.dispatched}`,
    `Succeed Task Count:${run.tasks.succeed}`,
    `Failed Task Count:${run.tasks.failed}`,
    `Is Scan Finished:${scanFlagOf(run)}`,
    `JobState:${jobStateOf(run)}`,
    `Phase:${phaseOf(run, nowMs)}`,
    ...(cause === undefined ? [] : [`Cause:${cause}`]),
    ...(isRecurring(run.settings) && run.number > 0 ? [`Run:${run.number} ${run.state}`] : []),
  ].map((field) => logLine(nowMs, 'info', field));
}

function jobsLine(run: Run, nowMs: number): string {
  const { settings, tasks, files, bytes } = run;
  return [
    [formatLocalTime(nowMs), escapeColumn(hostname()), typeOf(settings.source), typeOf(settings.destination)],
    [settings.name, run.number, run.job.settings.priority, formatLocalTime(run.startedMs), jobStateOf(run)],
    [tasks.pending, tasks.dispatched, tasks.succeed, tasks.failed],
    [files.total, bytes.total, files.transferred, bytes.transferred, files.failed, files.skipped],
    [run.bytesPerSecond, scanFlagOf(run) ? 1 : 0],
  ].join(',');
}

/**
 * Appends and syncs the lines, and rotates the log when it is full. winston's file transport cannot do this job: it
 * never syncs, it does not tell the caller when a write has failed, and it names old parts `NAME1.log` instead of
 * `NAME.log.1`.
 */
async function append(path: string, lines: readonly string[]): Promise<void> {
  await appendFile(path, lines.map((line) => `${line}\n`).join(''), { flush: true });
  if ((await stat(path)).size < ROTATE_BYTES) return;
  for (let part = KEPT_PARTS; part > 0; part -= 1) {
    // A part does not exist until the log has been rotated that many times.
    await rename(part === 1 ? path : `${path}.${part - 1}`, `${path}.${part}`).catch(() => {});
  }
}
