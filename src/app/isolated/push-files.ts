// `reportPush`: copies a report's files from this machine to the run's destination. Each file is a task of one entry
// for the same engine that copies a job's files, with a journal in memory instead of the ledger.

import { randomBytes } from 'node:crypto';
import { statSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { removeUnfinishedCopies } from '../../execute/commit/strategies.ts';
import type { ThreadResources } from '../../execute/context.ts';
import { LeaseGuard } from '../../execute/lease-guard.ts';
import { TaskShard, type TaskJournal } from '../../execute/task-shard.ts';
import { openThreadResources } from '../../execute/thread-resources.ts';
import { WaitTimes } from '../../execute/wait-times.ts';
import { decodeOutcomes, encodeEntries } from '../../ledger/codecs/batches.ts';
import { noLimit } from '../../limits/thread-rate-limiter.ts';
import { FerryError } from '../../model/ferry-error.ts';
import type { JobSettings } from '../../model/job.ts';
import type { Outcome } from '../../model/outcome.ts';
import { pathFrom } from '../../model/relative-path.ts';
import type { Attempt, Checkpoint, RecoveryState } from '../../model/task.ts';
import type { Source } from '../../stores/contract/source.ts';
import { interceptSource } from '../../stores/middleware/intercept.ts';
import { openSource, type StoreConfig } from '../../stores/open.ts';
import { probeSource } from '../../stores/probe.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import { beatOnEachCall } from './heartbeat.ts';

export interface PushedFile {
  readonly localPath: string;
  /** The path below the destination's prefix. */
  readonly path: string;
}

/** A report always replaces an older one. It has no metadata of its own to keep, and only its size is verified. */
const PUSH_POLICY: Partial<JobSettings> = {
  overwriteMode: 'always',
  isSkipExistFile: false,
  migrateVersions: false,
  auditMode: 'simple',
  preserve: ['none'],
  manifest: false,
  pack: 'off',
  srcOverflowPrefix: undefined,
};
const EPOCH = 1;

/** Each file is complete and durable before the next one starts. */
export async function pushFiles(
  config: StoreConfig,
  files: readonly PushedFile[],
  heartbeat: () => void,
): Promise<void> {
  const settings = { ...config.settings, ...PUSH_POLICY };
  for (const file of files) {
    const source = interceptSource(await openAsSource(file, { ...config, settings }), beatOnEachCall(heartbeat));
    const resources = await openThreadResources(source, config, {
      byteLimiter: noLimit(),
      fileLimiter: noLimit(),
      leaseGuard: new LeaseGuard(async () => Infinity),
      waits: new WaitTimes(),
    });
    try {
      await pushFile(file, settings, resources);
    } finally {
      resources.source.close();
      resources.destination.close();
    }
  }
}

async function pushFile(
  { localPath, path }: PushedFile,
  settings: JobSettings,
  resources: ThreadResources,
): Promise<void> {
  const sizeBytes = statSync(localPath).size;
  const entries = encodeEntries([{ path: pathFrom(path), kind: 'file', sizeBytes, mtimeUs: 0 }]);
  const attempt: Attempt = {
    kind: 'copy',
    round: 0,
    entries,
    entryCount: 1,
    sizeBytes,
    recorded: [],
    superseded: [],
    replaced: [],
    lease: { taskId: 0, epoch: EPOCH },
    isDeferred: false,
    recovery: { uncleanEpochs: [], intents: [], checkpoints: [] },
  };
  // The id only names temporaries, which must differ from those of the job and of any other push.
  const jobId = `report-${randomBytes(6).toString('hex')}`;
  const request = {
    settings,
    jobId,
    attempt,
    shardIndex: 0,
    shardCount: 1,
    maxConcurrency: 1,
    recordsMd5: false,
    isLedgerShared: false,
    runNumber: 0,
    hasRivals: false,
  };
  const journal = new MemoryJournal();
  const { outage, shortage } = await new TaskShard(request, resources, journal).run();
  if (journal.outcome?.status === 'done') return;

  // Nothing will continue this copy. The error that matters is the first one, so one from cleaning up is ignored.
  const task = { id: attempt.lease.taskId, entries, recovery: journal.recoveryState() };
  await removeUnfinishedCopies(resources.destination, jobId, task, NEVER_ABORTED).catch(() => {});
  throw new FerryError(
    'io',
    outage ?? shortage ?? journal.outcome?.reason ?? `the destination lost the copy of ${path}`,
  );
}

/** Opens the file's folder as a source that shows the file under its path at the destination. */
async function openAsSource({ localPath }: PushedFile, { settings, pools }: StoreConfig): Promise<Source> {
  const local: JobSettings = { ...settings, source: { type: 'local', prefix: `${dirname(localPath)}/` } };
  const { profile } = await probeSource({ settings: local, pools }, NEVER_ABORTED);
  const folder = await openSource(local, profile);
  const name = pathFrom(basename(localPath));
  return {
    capabilities: folder.capabilities,
    check: (signal) => folder.check(signal),
    stat: (_path, signal) => folder.stat(name, signal),
    open: (listed, signal) => folder.open({ ...listed, path: name }, signal),
    list: (directory, cursor, signal) => folder.list(directory, cursor, signal),
    close: () => folder.close(),
  };
}

class MemoryJournal implements TaskJournal {
  outcome: Outcome | undefined;
  #checkpoint: Checkpoint | undefined;

  /** Intents serve only a later attempt, and a push makes none. */
  async storeIntents(): Promise<[]> {
    return [];
  }

  /** A report has no hard links. */
  async findLinkTargets(): Promise<[]> {
    return [];
  }

  async record({ batch }: { batch: Buffer }): Promise<void> {
    [this.outcome] = decodeOutcomes(batch);
  }

  async saveCheckpoint(_index: number, checkpoint: Checkpoint | undefined): Promise<void> {
    this.#checkpoint = checkpoint;
  }

  recoveryState(): RecoveryState {
    const checkpoint = this.#checkpoint;
    return {
      uncleanEpochs: [EPOCH],
      intents: [],
      checkpoints: checkpoint ? [{ epoch: EPOCH, index: 0, checkpoint }] : [],
    };
  }
}
