import pLimit from 'p-limit';
import type { ShardRequest, ShardResult } from '../../execute/task-shard.ts';
import type { Share } from '../../limits/shares.ts';
import { FerryError, messageOf } from '../../model/ferry-error.ts';
import type { IsolatedProcess } from '../../process/isolated-process.ts';
import type { RpcChannel } from '../../process/rpc-channel.ts';
import type { StoreConfig } from '../../stores/open.ts';
import type { CopierApi, LimitKind } from './copier-api.ts';

/** How many threads are started before there is work for them. */
export const READY_THREADS = 2;

const NOT_STARTED: ShardResult = { outage: undefined, cleanedEarlierEpochs: false, mayHaveLeftTemporaries: false };

interface Thread {
  readonly channel: RpcChannel<CopierApi>;
  /** How many calls the thread is working on. */
  load: number;
}

/** The copier process of one run, and its threads, which are started as they are needed. */
export class CopierPool {
  readonly #startProcess: () => IsolatedProcess<CopierApi>;
  /** Limits how many shards run at once. */
  readonly #slots = pLimit(1);
  #process: IsolatedProcess<CopierApi> | undefined;
  #threads: Thread[] = [];
  #maxThreads = 1;
  #rates: Record<LimitKind, number> = { bytes: 0, files: 0 };
  #stopCount = 0;

  constructor(startProcess: () => IsolatedProcess<CopierApi>) {
    this.#startProcess = startProcess;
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
    for (const { channel } of this.#threads) channel.callWithoutWaiting('setRates', rates);
  }

  /** Returns the outage that keeps this machine from using the run's stores, if there is one. */
  checkStores(config: StoreConfig): Promise<string | undefined> {
    return this.#onIdlestThread((channel) => channel.call('checkStores', config)).then(() => undefined, outageOf);
  }

  /** Has the first threads load their stores and log in. It ignores errors, because the first shard will meet them too. */
  warmUp(config: StoreConfig): void {
    for (let count = 0; count < Math.min(READY_THREADS, this.#maxThreads); count += 1) void this.checkStores(config);
  }

  /** It never rejects. If the process dies, the result names that as the outage. */
  runShard(request: ShardRequest & StoreConfig): Promise<ShardResult> {
    const stopCountBefore = this.#stopCount;
    return this.#slots(async () => {
      if (this.#stopCount !== stopCountBefore) return NOT_STARTED;
      try {
        return await this.#onIdlestThread((channel) => channel.call('runShard', request));
      } catch (error) {
        return { outage: outageOf(error), cleanedEarlierEpochs: false, mayHaveLeftTemporaries: true };
      }
    });
  }

  /** Shards that are running stop at their next chunk, and those that wait for a slot never start. */
  stopShards(): void {
    this.#stopCount += 1;
    for (const { channel } of this.#threads) channel.callWithoutWaiting('stopShards');
  }

  /** The next shard gets a new process. */
  kill(): void {
    this.#process?.kill();
  }

  async #onIdlestThread<Result>(call: (channel: RpcChannel<CopierApi>) => Promise<Result>): Promise<Result> {
    const thread = this.#idlestThread();
    thread.load += 1;
    try {
      return await call(thread.channel);
    } finally {
      thread.load -= 1;
    }
  }

  #idlestThread(): Thread {
    if (this.#process === undefined || this.#process.hasEnded) {
      this.#process = this.#startProcess();
      this.#threads = [];
    }
    const [idlest] = this.#threads.slice(0, this.#maxThreads).sort((a, b) => a.load - b.load);
    if (idlest !== undefined && (idlest.load === 0 || this.#threads.length >= this.#maxThreads)) return idlest;
    const thread = { channel: this.#process.addThread(), load: 0 };
    thread.channel.callWithoutWaiting('setRates', this.#rates);
    this.#threads.push(thread);
    return thread;
  }
}

function outageOf(error: unknown): string {
  return error instanceof FerryError ? error.message : `ferry had an internal error: ${messageOf(error)}`;
}
