// A thread that copies for one run. It has no access to the ledger but through the worker.

import { CHUNK_BYTES } from '../../execute/context.ts';
import { Permit } from '../../execute/lease-guard.ts';
import { Slice, type ThreadResources } from '../../execute/task-shard.ts';
import { Waits } from '../../execute/wait-times.ts';
import { Allowance } from '../../limits/thread-rate-limiter.ts';
import { isBetweenFolders } from '../../model/job.ts';
import { MIB } from '../../model/units.ts';
import { connectToParent } from '../../process/parent-channel.ts';
import { fitHeapTo } from '../../process/v8-flags.ts';
import type { Source } from '../../stores/contract.ts';
import { withSourceErrors } from '../../stores/middleware/error-side.ts';
import { openCopies, openDestination, openSource, type Ends } from '../../stores/open.ts';
import { blockBuffers } from '../../util/block-buffers.ts';
import { BufferPool } from '../../util/buffer-pool.ts';
import { sharedAbortController } from '../../util/concurrency.ts';
import { Breather } from '../../util/event-loop-yielder.ts';
import { Budget } from '../../util/semaphore.ts';
import type { CopierApi, Ration, SliceOrder, SliceResult, WorkerApi } from './copier-api.ts';

const UPLOAD_BYTES = 64 * MIB;

class Copier implements CopierApi {
  readonly #worker = connectToParent<WorkerApi>(this);
  readonly #waits = new Waits();
  readonly #allowance = this.#allowanceOf('bytes');
  readonly #fileAllowance = this.#allowanceOf('files');
  readonly #slices = new Set<Slice>();
  #resources: Promise<ThreadResources> | undefined;
  #yields = 0;

  async look(ends: Ends): Promise<void> {
    const { source, destination } = await (this.#resources ??= this.#open(ends));
    const { signal } = sharedAbortController();
    await source.check(signal);
    await destination.check(signal);
  }

  async copy(order: SliceOrder): Promise<SliceResult> {
    const yieldsBefore = this.#yields;
    const slice = new Slice(order, await (this.#resources ??= this.#open(order)), this.#worker);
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

  setRates({ bytes, files }: Record<Ration, number>): void {
    this.#allowance.setRate(bytes);
    this.#fileAllowance.setRate(files);
  }

  #allowanceOf(ration: Ration): Allowance {
    return new Allowance(
      () => this.#worker.call('grant', ration),
      (sinceMs) => this.#waits.note('limit', sinceMs),
    );
  }

  async #open(ends: Ends): Promise<ThreadResources> {
    const { settings, anchors } = ends;
    const source = withSourceErrors(await openSource(settings, anchors.source));
    const destination = await openDestination(ends);
    let copies: Promise<Source[]> | undefined;
    fitHeapTo(isBetweenFolders(settings) ? 'copying' : 'copying over sockets');
    return {
      source,
      destination,
      copies: () => (copies ??= openCopies(ends)),
      permit: new Permit(() => this.#worker.call('permit')),
      memory: new Budget(UPLOAD_BYTES),
      fileAllowance: this.#fileAllowance,
      allowance: this.#allowance,
      buffers: new BufferPool(() => Buffer.allocUnsafeSlow(CHUNK_BYTES)),
      blocks: blockBuffers(),
      breather: new Breather(),
      waits: this.#waits,
      openedMs: performance.now(),
    };
  }
}

export function serveCopier(): CopierApi {
  return new Copier();
}
