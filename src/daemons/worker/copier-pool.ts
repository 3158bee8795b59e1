import pLimit from 'p-limit';
import type { Share } from '../../limits/shares.ts';
import { FerryError, messageOf } from '../../model/ferry-error.ts';
import type { IsolatedProcess } from '../../process/isolated-process.ts';
import type { RpcChannel } from '../../process/rpc-channel.ts';
import type { StoreConfig } from '../../stores/open.ts';
import type { CopierApi, LimitKind, ShardRequest, ShardResult } from './copier-api.ts';

/** How many threads are made ready before there is work for them. */
export const READY_THREADS = 2;
const NOT_BEGUN: ShardResult = { outage: undefined, cleanedEarlierEpochs: false, mayHaveLeftTemporaries: false };

interface Thread {
  readonly channel: RpcChannel<CopierApi>;
  slices: number;
}

/** The process that copies for one run, and its threads, which start as they are needed. */
export class CopierPool {
  readonly #start: () => IsolatedProcess<CopierApi>;
  readonly #slots = pLimit(1);
  #process: IsolatedProcess<CopierApi> | undefined;
  #threads: Thread[] = [];
  #maxThreads = 1;
  #rates: Record<LimitKind, number> = { bytes: 0, files: 0 };
  #yields = 0;

  constructor(start: () => IsolatedProcess<CopierApi>) {
    this.#start = start;
  }

  get hasFreeSlot(): boolean {
    return this.#slots.activeCount + this.#slots.pendingCount < this.#slots.concurrency;
  }

  get silentMs(): number {
    return this.#process?.silentMs ?? 0;
  }

  resize({ threads, slots }: Share): void {
    this.#maxThreads = threads;
    this.#slots.concurrency = Math.max(1, slots);
  }

  setRates(rates: Record<LimitKind, number>): void {
    if (rates.bytes === this.#rates.bytes && rates.files === this.#rates.files) return;
    this.#rates = rates;
    for (const { channel } of this.#threads) channel.tell('setRates', rates);
  }

  /** Resolves with what keeps this machine from the run's stores, if anything does. */
  look(ends: StoreConfig): Promise<string | undefined> {
    return this.#idlestThread()
      .channel.call('look', ends)
      .then(() => undefined, troubleOf);
  }

  /** Has the first threads load their stores and log in. Whatever goes wrong will meet the first slice too. */
  warmUp(ends: StoreConfig): void {
    for (let count = 0; count < Math.min(READY_THREADS, this.#maxThreads); count += 1) {
      const thread = this.#idlestThread();
      thread.slices += 1;
      void thread.channel
        .call('look', ends)
        .catch(() => {})
        .finally(() => (thread.slices -= 1));
    }
  }

  /** Never rejects: if the process dies, that is the slice's trouble. */
  copy(order: ShardRequest): Promise<ShardResult> {
    const yieldsBefore = this.#yields;
    return this.#slots(async () => {
      if (this.#yields !== yieldsBefore) return NOT_BEGUN;
      const thread = this.#idlestThread();
      thread.slices += 1;
      try {
        return await thread.channel.call('copy', order);
      } catch (error) {
        return { outage: troubleOf(error), cleanedEarlierEpochs: false, mayHaveLeftTemporaries: true };
      } finally {
        thread.slices -= 1;
      }
    });
  }

  /** Slices that run stop at their next chunk, and those that wait never begin. */
  yieldAll(): void {
    this.#yields += 1;
    for (const { channel } of this.#threads) channel.tell('yieldAll');
  }

  /** The next slice gets a new process. */
  kill(): void {
    this.#process?.kill();
  }

  #idlestThread(): Thread {
    if (this.#process === undefined || this.#process.hasEnded) {
      this.#process = this.#start();
      this.#threads = [];
    }
    const [idlest] = this.#threads.slice(0, this.#maxThreads).sort((a, b) => a.slices - b.slices);
    if (idlest !== undefined && (idlest.slices === 0 || this.#threads.length >= this.#maxThreads)) return idlest;
    const thread = { channel: this.#process.addThread(), slices: 0 };
    thread.channel.tell('setRates', this.#rates);
    this.#threads.push(thread);
    return thread;
  }
}

function troubleOf(error: unknown): string {
  return error instanceof FerryError ? error.message : `ferry met a fault of its own: ${messageOf(error)}`;
}
