import type { Generated, Kysely, Selectable } from 'kysely';
import type { JobLifecycle } from '../model/job.ts';
import type { MemberState, Role } from '../model/member.ts';
import type { Bottleneck, Resolution, RunState } from '../model/run.ts';
import type { TaskState } from '../model/task.ts';
import type { StoredTaskKind } from './codecs/enums.ts';

type Flag = 0 | 1;
type Json = string;

/**
 * The tables as the newest migration leaves them. Their names are part of the stored format, so some differ from the
 * words of docs/glossary.md. The comments translate those.
 */
export interface Schema {
  /** Single values by name: the table of `KeyValueStore`. */
  notes: { name: string; value: Json };
  /** The last number that each sequence has given out. */
  counters: { name: string; value: number };
  members: {
    id: number;
    role: Role;
    state: MemberState;
    host: string;
    /** The boot, PID namespace and user of the process. Members with the same value can see each other's processes. */
    space: string;
    pid: number;
    /** The boot and start time of the process, which tell it from a later process with the same pid. */
    birth: string;
    home: string;
    /** The time of the last heartbeat. */
    seen_ms: number;
    report: Json;
  };
  /** The fleet's rate limits: a token bucket for each run and `kind`, whose time is reserved up to `paid_until_ms`. */
  rations: { run_id: number; kind: string; paid_until_ms: number };
  jobs: {
    id: string;
    sequence: number;
    name: string;
    /** The name in lower case. It is null once the job is forgotten, which frees the name. */
    live_name: string | null;
    /** The job's lifecycle, which says how far `clean` has got. */
    life: JobLifecycle;
    settings: Json;
    /** The job's schedule state. */
    plan: Json;
    has_runs_left: Flag;
    /** Compaction may have deleted outcomes up to this sequence number. */
    compacted_until: number | null;
  };
  runs: {
    id: number;
    job_id: string;
    number: number;
    settings: Json;
    state: RunState;
    planned_ms: number;
    is_triggered: Flag;
    pushes_logs: Flag;
    /** The master has given the run one of the `maxRunningJobs` slots. */
    admitted: Generated<Flag>;
    /** The store profiles from this run's probe. */
    anchors: Json | null;
    /**
     * The store profiles from an earlier run, with their locations. This run's probe expects to find the same volumes.
     */
    known: Json | null;
    /** The outages that the operator has accepted with `resume --accept`. */
    accepted: Generated<Json>;
    resolution: Resolution | null;
    /** The number of entries whose metadata could not be kept, by kind of metadata. */
    not_kept: Generated<Json>;
    /** The run's current pass. */
    pass: Json | null;
    tallies: Generated<Json>;
    scan_finished: Generated<Flag>;
    failure: string | null;
    /** The outage that interrupts the probe or the scan. */
    scan_trouble: string | null;
    /** The outage that interrupts the copying. */
    copy_trouble: string | null;
    warnings: Json;
    skips: Json;
    verifications: Generated<Json>;
    bottleneck: Bottleneck | null;
    started_ms: number;
    ended_ms: number | null;
    bytes_per_second: Generated<number>;
    tasks_pending: Generated<number>;
    tasks_dispatched: Generated<number>;
    tasks_succeed: Generated<number>;
    tasks_failed: Generated<number>;
    files_total: Generated<number>;
    files_transferred: Generated<number>;
    files_failed: Generated<number>;
    files_filtered: Generated<number>;
    files_extra: Generated<number>;
    bytes_total: Generated<number>;
    bytes_transferred: Generated<number>;
  };
  /**
   * The scan's queue. The row of a listed directory is deleted when the scan finishes. It is kept as `done` if its
   * parent failed, and so may be listed again.
   */
  directories: {
    id: number;
    run_id: number;
    parent_id: number;
    path: Buffer;
    mtime_us: number;
    version: number | null;
    /** The directory needs the action that sets its metadata, because the run creates it or writes below it. */
    is_touched: Generated<Flag>;
    /** Only the destination has the directory. */
    is_dropped: Generated<Flag>;
    /** What a manifest in the source says about the directory, as JSON. */
    manifest: string | null;
    state: 'pending' | 'listed' | 'failed' | 'done';
    cursor: string | null;
    /** The range of tasks that holds the entries recorded so far from an unfinished listing. */
    first_task_id: number | null;
    last_task_id: number | null;
  };
  tasks: {
    id: number;
    run_id: number;
    kind: StoredTaskKind;
    state: TaskState;
    listed_ms: number;
    round: Generated<number>;
    epoch: Generated<number>;
    /** The unclean epochs, which may have left temporaries. The epoch of an attempt in progress is among them. */
    untidy_epochs: Generated<Json>;
    /** How often the task went back to `pending` because a file had no free space, or was being restored from an archive. */
    deferrals: Generated<number>;
    /** A task that waits for a restore is not dispatched before this time. */
    not_before_ms: number | null;
    /** The indices of the failed entries that a later run has dealt with. */
    superseded: Generated<Json>;
    /** The indices of the entries that a later pass of the run has given a new outcome. */
    replaced: Generated<Json>;
    /** The worker that holds the lease, or null if no attempt is in progress. */
    worker: string | null;
    entry_count: number;
    file_count: number;
    size_bytes: number;
    /** The number of entries that have a current outcome, whether done, skipped or failed. */
    settled_count: Generated<number>;
    /** How many of those entries count as files. */
    settled_files: Generated<number>;
    /** The total size of those entries. */
    settled_bytes: Generated<number>;
    failed_files: Generated<number>;
    /** The failed entries that the scan did not count as files, such as directories. */
    failed_directories: Generated<number>;
    failed_bytes: Generated<number>;
    /** The task's `error.list` is out of date, and the tracker must write it again. */
    evidence_due: Generated<Flag>;
  };
  /** The entries are kept apart from `tasks`, so that updating a count does not write the batch again. */
  task_entries: { task_id: number; batch: Buffer };
  outcomes: {
    sequence: number;
    task_id: number;
    round: number;
    worker: string;
    batch: Buffer;
    committed_ms: number | null;
  };
  /** The findings of each run's current pass, as batches of entries. */
  findings: { id: number; run_id: number; directory_id: number; batch: Buffer };
  /** The paths that a run's current pass looks at, if it uses the change feed. The row goes when the run ends. */
  change_sets: { run_id: number; batch: Buffer };
  /** The latest copy of each file that has several names, as JSON. */
  link_targets: { job_id: string; link_key: string; target: string };
  /** Catalogue updates. They share one sequence of numbers with `outcomes`. */
  catalogue_notes: {
    sequence: number;
    job_id: string;
    scope: string;
    kind: string;
    /** The destination index. */
    place: number | null;
    entries: Buffer | null;
  };
  intents: { task_id: number; epoch: number; batch: Buffer };
  checkpoints: {
    task_id: number;
    entry_index: number;
    run_id: number;
    epoch: number;
    offset_bytes: number;
    state: Json;
  };
  /** The queue of an embedded ledger. `holder` is the worker that has taken the task. */
  queue: { task_id: number; run_id: number; holder: string | null };
}

/** A connection or a transaction. */
export type Database = Kysely<Schema>;

export type TaskRow = Selectable<Schema['tasks']>;
