// A thread that copies for one run. It has no access to the ledger but through the worker.

import { CHUNK_BYTES } from '../../execute/context.ts';
import { LeaseGuard } from '../../execute/lease-guard.ts';
import { TaskShard, type ThreadResources } from '../../execute/task-shard.ts';
import { WaitTimes } from '../../execute/wait-times.ts';
import { ThreadRateLimiter } from '../../limits/thread-rate-limiter.ts';
import { isLocalToLocal } from '../../model/job.ts';
import { MIB } from '../../model/units.ts';
import { connectToParent } from '../../process/parent-channel.ts';
import { fitHeapTo } from '../../process/v8-flags.ts';
import type { Source } from '../../stores/contract.ts';
import { withSourceErrors } from '../../stores/middleware/error-side.ts';
import { openDestinationReaders, openDestination, openSource, type StoreConfig } from '../../stores/open.ts';
import { blockBuffers } from '../../util/block-buffers.ts';
import { BufferPool } from '../../util/buffer-pool.ts';
import { sharedAbortController } from '../../util/concurrency.ts';
import { EventLoopYielder } from '../../util/event-loop-yielder.ts';
import { Semaphore } from '../../util/semaphore.ts';
import type { CopierApi, LimitKind, ShardRequest, ShardResult, WorkerApi } from './copier-api.ts';

const UPLOAD_BYTES = 64 * MIB;

class Copier implements CopierApi {
  readonly #worker = connectToParent<WorkerApi>(this);
  readonly #waits = new WaitTimes();
  readonly #byteLimiter = this.#allowanceOf('bytes');
  readonly #fileLimiter = this.#allowanceOf('files');
  readonly #slices = new Set<TaskShard>();
  #resources: Promise<ThreadResources> | undefined;
  #yields = 0;

  async look(ends: StoreConfig): Promise<void> {
    const { source, destination } = await (this.#resources ??= this.#open(ends));
    const { signal } = sharedAbortController();
    await source.check(signal);
    await destination.check(signal);
  }

  async copy(order: ShardRequest): Promise<ShardResult> {
    const yieldsBefore = this.#yields;
    const slice = new TaskShard(order, await (this.#resources ??= this.#open(order)), this.#worker);
    if (this.#yields !== yieldsBefore) slice.yield();
    this.#slices.add(slice);
    try {
      return await slice.run();
    } finally {
      this.#slices.delete(slice);
    }
  }

  yieldAll(): void {
    this.#yields += 1;
    for (const slice of this.#slices) slice.yield();
  }

  setRates({ bytes, files }: Record<LimitKind, number>): void {
    this.#byteLimiter.setRate(bytes);
    this.#fileLimiter.setRate(files);
  }

  #allowanceOf(ration: LimitKind): ThreadRateLimiter {
    return new ThreadRateLimiter(
      () => this.#worker.call('grant', ration),
      (sinceMs) => this.#waits.note('limit', sinceMs),
    );
  }

  async #open(ends: StoreConfig): Promise<ThreadResources> {
    const { settings, profiles } = ends;
    const source = withSourceErrors(await openSource(settings, profiles.source));
    const destination = await openDestination(ends);
    let copies: Promise<Source[]> | undefined;
    fitHeapTo(isLocalToLocal(settings) ? 'copying' : 'copying over sockets');
    return {
      source,
      destination,
      copies: () => (copies ??= openDestinationReaders(ends)),
      leaseGuard: new LeaseGuard(() => this.#worker.call('leaseGuard')),
      memory: new Semaphore(UPLOAD_BYTES),
      fileLimiter: this.#fileLimiter,
      byteLimiter: this.#byteLimiter,
      buffers: new BufferPool(() => Buffer.allocUnsafeSlow(CHUNK_BYTES)),
      blocks: blockBuffers(),
      yielder: new EventLoopYielder(),
      waits: this.#waits,
      openedMs: performance.now(),
    };
  }
}

export function serveCopier(): CopierApi {
  return new Copier();
}
