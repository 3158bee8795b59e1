// One thread of the isolated process that executes a run's tasks for the worker.

import type { ThreadResources } from '../../execute/context.ts';
import { LeaseGuard } from '../../execute/lease-guard.ts';
import { TaskShard, type ShardRequest, type ShardResult, type TaskJournal } from '../../execute/task-shard.ts';
import { openThreadResources } from '../../execute/thread-resources.ts';
import { WaitTimes } from '../../execute/wait-times.ts';
import { ThreadRateLimiter } from '../../limits/thread-rate-limiter.ts';
import { isLocalToLocal } from '../../model/job.ts';
import type { Lease } from '../../model/task.ts';
import { connectToParent } from '../../process/parent-channel.ts';
import { limitInlining, setHeapGrowthFor } from '../../process/v8-flags.ts';
import { openSourceToCopy, type StoreConfig } from '../../stores/open.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import type { CopierApi, LimitKind, WorkerApi } from './copier-api.ts';

export function serveCopier(): CopierApi {
  return new Copier();
}

class Copier implements CopierApi {
  readonly #worker = connectToParent<WorkerApi>(this);
  readonly #waits = new WaitTimes();
  readonly #byteLimiter = this.#limiterFor('bytes');
  readonly #fileLimiter = this.#limiterFor('files');
  readonly #shards = new Set<TaskShard>();
  #resources: Promise<ThreadResources> | undefined;
  #stopCount = 0;

  async checkStores(config: StoreConfig): Promise<void> {
    const { source, destination } = await this.#resourcesFor(config);
    await source.check(NEVER_ABORTED);
    await destination.check(NEVER_ABORTED);
  }

  async runShard(request: ShardRequest & StoreConfig): Promise<ShardResult> {
    const stopCountBefore = this.#stopCount;
    const shard = new TaskShard(request, await this.#resourcesFor(request), this.#journalFor(request.attempt.lease));
    // The order to stop may have come while the stores were being opened.
    if (this.#stopCount !== stopCountBefore) shard.stop();
    this.#shards.add(shard);
    try {
      return await shard.run();
    } finally {
      this.#shards.delete(shard);
    }
  }

  stopShards(): void {
    this.#stopCount += 1;
    for (const shard of this.#shards) shard.stop();
  }

  setRates({ bytes, files }: Record<LimitKind, number>): void {
    this.#byteLimiter.setRate(bytes);
    this.#fileLimiter.setRate(files);
  }

  #limiterFor(kind: LimitKind): ThreadRateLimiter {
    return new ThreadRateLimiter(
      () => this.#worker.call('grant', kind),
      (sinceMs) => this.#waits.note('limit', sinceMs),
    );
  }

  #journalFor(lease: Lease): TaskJournal {
    const worker = this.#worker;
    return {
      findLinkTargets: (linkKeys) => worker.call('findLinkTargets', linkKeys),
      storeIntents: (batch) => worker.call('storeIntents', lease, batch),
      record: (outcomes) => worker.call('record', lease, outcomes, this.#waits.take()),
      saveCheckpoint: (index, checkpoint) =>
        worker.call('saveCheckpoint', lease, index, checkpoint, this.#waits.take()),
    };
  }

  #resourcesFor(config: StoreConfig): Promise<ThreadResources> {
    this.#resources ??= this.#open(config);
    return this.#resources;
  }

  async #open(config: StoreConfig): Promise<ThreadResources> {
    const { settings } = config;
    const resources = await openThreadResources(await openSourceToCopy(config), config, {
      byteLimiter: this.#byteLimiter,
      fileLimiter: this.#fileLimiter,
      leaseGuard: new LeaseGuard(() => this.#worker.call('leaseRemainingMs')),
      waits: this.#waits,
    });
    setHeapGrowthFor(isLocalToLocal(settings) ? 'copying' : 'copying over sockets');
    limitInlining();
    return resources;
  }
}
