import type { Generated, Kysely } from 'kysely';
import type { JobLifecycle } from '../model/job.ts';
import type { MemberState, Role } from '../model/member.ts';
import type { Bottleneck, Resolution, RunState } from '../model/run.ts';
import type { TaskState } from '../model/task.ts';
import type { StoredTaskKind } from './codecs/enums.ts';

type Flag = 0 | 1;
type Json = string;

/** The tables as the newest migration leaves them. */
export interface Schema {
  notes: { name: string; value: Json };
  counters: { name: string; value: number };
  members: {
    id: number;
    role: Role;
    state: MemberState;
    host: string;
    space: string;
    pid: number;
    birth: string;
    home: string;
    seen_ms: number;
    report: Json;
  };
  rations: { run_id: number; kind: string; paid_until_ms: number };
  /** `live_name` is the name in lower case until the job is forgotten, which frees it. */
  jobs: {
    id: string;
    sequence: number;
    name: string;
    live_name: string | null;
    life: JobLifecycle;
    settings: Json;
    plan: Json;
    has_runs_left: Flag;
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
    admitted: Generated<Flag>;
    anchors: Json | null;
    known: Json | null;
    accepted: Generated<Json>;
    resolution: Resolution | null;
    not_kept: Generated<Json>;
    scan_finished: Generated<Flag>;
    failure: string | null;
    scan_trouble: string | null;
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
  /** A listed directory's row goes at the scan's end, or is kept as `done` while its parent may be listed again. */
  directories: {
    id: number;
    run_id: number;
    parent_id: number;
    path: Buffer;
    mtime_us: number;
    version: number | null;
    /** The run makes it or writes beneath it, so it needs its time afterwards. */
    is_touched: Generated<Flag>;
    state: 'pending' | 'listed' | 'failed' | 'done';
    cursor: string | null;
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
    untidy_epochs: Generated<Json>;
    /** How often it went back to `pending` because a file fitted nowhere. */
    deferrals: Generated<number>;
    /** The indices of the failed entries that a later run has dealt with. */
    superseded: Generated<Json>;
    /** Set while an attempt is under way. */
    worker: string | null;
    entry_count: number;
    file_count: number;
    size_bytes: number;
    settled_count: Generated<number>;
    settled_files: Generated<number>;
    settled_bytes: Generated<number>;
    failed_files: Generated<number>;
    failed_directories: Generated<number>;
    failed_bytes: Generated<number>;
    /** The tracker has yet to bring the task's `error.list` up to date. */
    evidence_due: Generated<Flag>;
  };
  /** Apart from `tasks`, so that counting an outcome does not write the batch again. */
  task_entries: { task_id: number; batch: Buffer };
  outcomes: { sequence: number; task_id: number; round: number; worker: string; batch: Buffer };
  /** Numbered along with `outcomes`. */
  catalogue_notes: {
    sequence: number;
    job_id: string;
    scope: string;
    kind: string;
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
  queue: { task_id: number; run_id: number; holder: string | null };
}

/** A connection or a transaction. */
export type Database = Kysely<Schema>;
