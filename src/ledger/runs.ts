import type { Nullable, Selectable, Updateable } from 'kysely';
import type { Job, JobLifecycle, JobSettings } from '../model/job.ts';
import { ABORT_MESSAGES, type AbortReason, type Bottleneck, type Run, type RunState } from '../model/run.ts';
import type { StoreProfiles } from '../model/store-profile.ts';
import { fromJson, toJson } from './codecs/codec.ts';
import { abortReasonIn, STORED_ABORT_REASONS } from './codecs/enums.ts';
import { decodePass } from './codecs/pass.ts';
import type { RunCodecs } from './codecs/run-codecs.ts';
import { SCHEDULE_STATE_CODEC } from './codecs/schedule-state.ts';
import type { Database, Schema } from './schema.ts';

/** The run's columns are null for a job that has made none. */
type RunRow = Nullable<Selectable<Schema['runs']>> & {
  own_job_id: string;
  life: JobLifecycle;
  job_settings: string;
  plan: string;
  partial_bytes: number | null;
  other_outstanding_runs: number | null;
  newest_number: number | null;
};

/** Reads runs, and changes every part of them except their counts. */
export class Runs {
  readonly #database: Database;
  readonly #codecs: RunCodecs;

  constructor(database: Database, codecs: RunCodecs) {
    this.#database = database;
    this.#codecs = codecs;
  }

  async get(runId: number): Promise<Run | undefined> {
    const row = await this.#select().where('runs.id', '=', runId).executeTakeFirst();
    return row && toRun(row, this.#codecs);
  }

  /** Runs that the tracker has not ended, oldest first. */
  async unfinished(): Promise<Run[]> {
    return (await this.#select().where('state', '=', 'running').execute()).map((row) => toRun(row, this.#codecs));
  }

  /**
   * The current run of every job that operators can see, or of the one with this name or id. That is its newest run,
   * unless an older one is being retried. Jobs come in the order in which they were submitted.
   */
  async latest(nameOrId?: string): Promise<Run[]> {
    const rows = await this.#selectLatest()
      .$if(nameOrId !== undefined, (query) =>
        query.where((eb) => eb('live_name', '=', nameOrId?.toLowerCase() ?? '').or('jobs.id', '=', nameOrId ?? '')),
      )
      .execute();
    return rows.map((row) => toRun(row, this.#codecs));
  }

  /** The last run of each job that is between two runs, or before its first. */
  async betweenRuns(): Promise<Run[]> {
    const rows = await this.#selectLatest().where('has_runs_left', '=', 1).where('life', '=', 'live').execute();
    return rows.map((row) => toRun(row, this.#codecs)).filter((run) => run.state !== 'running');
  }

  /** The id of the newest run of any job, or 0. */
  async lastId(): Promise<number> {
    const row = await this.#database.selectFrom('runs').select('id').orderBy('id', 'desc').limit(1).executeTakeFirst();
    return row?.id ?? 0;
  }

  /** Returns the runs of all jobs except one, oldest first. Cleaned jobs are left out, and a new job has its empty run. */
  async ofOtherJobs(jobId: string): Promise<Run[]> {
    const rows = await this.#select().where('jobs.id', '!=', jobId).where('life', '!=', 'forgotten').execute();
    return rows.map((row) => toRun(row, this.#codecs));
  }

  /** Returns the job's runs, oldest first. */
  async ofJob(jobId: string): Promise<Run[]> {
    return (await this.#select().where('job_id', '=', jobId).execute()).map((row) => toRun(row, this.#codecs));
  }

  async numbered(jobId: string, number: number): Promise<Run | undefined> {
    const row = await this.#select().where('job_id', '=', jobId).where('number', '=', number).executeTakeFirst();
    return row && toRun(row, this.#codecs);
  }

  setAdmitted(runId: number, isAdmitted: boolean): Promise<void> {
    return this.#set(runId, { admitted: isAdmitted ? 1 : 0 });
  }

  setSettings(runId: number, settings: JobSettings): Promise<void> {
    return this.#set(runId, { settings: toJson(this.#codecs.settings, settings) });
  }

  /** Adds the warnings that the run does not have yet, after it has removed the `outdated` ones. */
  async addWarnings(runId: number, added: readonly string[], outdated: readonly string[] = []): Promise<void> {
    if (added.length + outdated.length === 0) return;
    const earlier = (await this.get(runId))?.warnings.filter((warning) => !outdated.includes(warning)) ?? [];
    await this.#set(runId, { warnings: JSON.stringify([...new Set([...earlier, ...added])]) });
  }

  async setProfiles(runId: number, profiles: StoreProfiles, warnings: readonly string[]): Promise<void> {
    await this.addWarnings(runId, warnings);
    await this.#set(runId, { anchors: toJson(this.#codecs.profiles, profiles), scan_trouble: null });
  }

  setAccepted(runId: number, causes: readonly string[]): Promise<void> {
    return this.#set(runId, { accepted: JSON.stringify(causes), scan_trouble: null });
  }

  fail(runId: number, failure: string): Promise<void> {
    return this.#set(runId, { failure });
  }

  abort(runId: number, reason: AbortReason): Promise<void> {
    return this.#set(runId, { failure: STORED_ABORT_REASONS[reason] });
  }

  setOutage(runId: number, activity: 'scan' | 'copy', cause: string | undefined): Promise<void> {
    return this.#set(runId, { [`${activity}_trouble`]: cause ?? null });
  }

  setRate(runId: number, bytesPerSecond: number): Promise<void> {
    return this.#set(runId, { bytes_per_second: bytesPerSecond });
  }

  setBottleneck(runId: number, bottleneck: Bottleneck): Promise<void> {
    return this.#set(runId, { bottleneck });
  }

  setEnded(runId: number, state: RunState, nowMs: number): Promise<void> {
    return this.#set(runId, { state, ended_ms: nowMs, scan_trouble: null, copy_trouble: null, bytes_per_second: 0 });
  }

  async #set(runId: number, values: Updateable<Schema['runs']>): Promise<void> {
    await this.#database.updateTable('runs').set(values).where('id', '=', runId).execute();
  }

  #selectLatest() {
    return this.#select()
      .clearOrderBy()
      .orderBy('jobs.sequence')
      .where('life', '!=', 'forgotten')
      .where((eb) => {
        const siblings = eb
          .selectFrom('runs as sibling')
          .select('sibling.id')
          .whereRef('sibling.job_id', '=', 'jobs.id')
          .limit(1);
        const current = eb.fn.coalesce(
          siblings.where('sibling.state', '=', 'running'),
          siblings.orderBy('sibling.number', 'desc'),
        );
        return eb('runs.id', 'is', null).or('runs.id', '=', current);
      });
  }

  #select() {
    return this.#database
      .selectFrom('jobs')
      .leftJoin('runs', 'jobs.id', 'runs.job_id')
      .selectAll('runs')
      .select(['jobs.id as own_job_id', 'life', 'jobs.settings as job_settings', 'plan'])
      .select((eb) =>
        eb
          .selectFrom('checkpoints')
          .select((inner) => inner.fn.sum<number>('offset_bytes').as('sum'))
          .whereRef('run_id', '=', 'runs.id')
          .as('partial_bytes'),
      )
      .select((eb) =>
        eb
          .selectFrom('runs as other')
          .select((inner) => inner.fn.countAll<number>().as('count'))
          .whereRef('other.job_id', '=', 'jobs.id')
          .whereRef('other.id', '!=', 'runs.id')
          .where('other.state', '=', 'failed')
          .where('other.resolution', 'is', null)
          .as('other_outstanding_runs'),
      )
      .select((eb) =>
        eb
          .selectFrom('runs as other')
          .select((inner) => inner.fn.max<number | null>('other.number').as('number'))
          .whereRef('other.job_id', '=', 'jobs.id')
          .as('newest_number'),
      )
      .orderBy('runs.id');
  }
}

function toRun(row: RunRow, codecs: RunCodecs): Run {
  const settings = fromJson(codecs.settings, row.job_settings);
  const job: Job = {
    id: row.own_job_id,
    lifecycle: row.life,
    settings,
    scheduleState: fromJson(SCHEDULE_STATE_CODEC, row.plan),
  };
  const skips = JSON.parse(row.skips ?? '{}') as Run['skips'];
  const tallies = JSON.parse(row.tallies ?? '{}') as Run['tallies'];
  const pass = decodePass(row.pass);
  const abortReason = abortReasonIn(row.failure);
  return {
    id: row.id ?? 0,
    job,
    number: row.number ?? 0,
    newestNumber: row.newest_number ?? 0,
    isNewest: row.number === row.newest_number,
    settings: row.settings === null ? settings : fromJson(codecs.settings, row.settings),
    state: row.state ?? undefined,
    plannedMs: row.planned_ms ?? job.scheduleState.fromMs,
    isTriggered: row.is_triggered === 1,
    admitted: row.admitted === 1,
    profiles: row.anchors === null ? undefined : fromJson(codecs.profiles, row.anchors),
    previousStores: row.known === null ? undefined : fromJson(codecs.previousStores, row.known),
    accepted: JSON.parse(row.accepted ?? '[]') as string[],
    pass,
    scanFinished: row.scan_finished === 1,
    failure: abortReason === undefined ? (row.failure ?? undefined) : ABORT_MESSAGES[abortReason],
    abortReason,
    resolution: row.resolution ?? undefined,
    otherOutstandingRuns: row.other_outstanding_runs ?? 0,
    scanOutage: row.scan_trouble ?? (row.state === 'running' ? pass.trash.hold?.cause : undefined),
    copyOutage: row.copy_trouble ?? undefined,
    warnings: JSON.parse(row.warnings ?? '[]') as string[],
    startedMs: row.started_ms ?? job.scheduleState.fromMs,
    endedMs: row.ended_ms ?? undefined,
    bytesPerSecond: row.bytes_per_second ?? 0,
    bottleneck: row.bottleneck ?? undefined,
    tasks: {
      pending: row.tasks_pending ?? 0,
      dispatched: row.tasks_dispatched ?? 0,
      succeed: row.tasks_succeed ?? 0,
      failed: row.tasks_failed ?? 0,
    },
    files: {
      total: row.files_total ?? 0,
      transferred: row.files_transferred ?? 0,
      skipped: Object.values(skips).reduce((sum, count) => sum + count, 0),
      failed: row.files_failed ?? 0,
      filtered: row.files_filtered ?? 0,
      extra: row.files_extra ?? 0,
      moved: skips.moved ?? 0,
      trashed: tallies.trashedFiles ?? 0,
    },
    tallies,
    skips,
    verifications: JSON.parse(row.verifications ?? '{}') as Run['verifications'],
    notKept: JSON.parse(row.not_kept ?? '{}') as Run['notKept'],
    bytes: {
      total: row.bytes_total ?? 0,
      transferred: row.bytes_transferred ?? 0,
      partial: row.state === 'running' ? (row.partial_bytes ?? 0) : 0,
    },
  };
}
