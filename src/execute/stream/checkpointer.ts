import { savedBytesOf, type Checkpoint } from '../../model/task.ts';
import { MIB } from '../../model/units.ts';
import type { DestinationCapabilities, FileWriter } from '../../stores/contract/destination.ts';
import type { ShardContext, WorkItem } from '../context.ts';

/** A checkpoint is due after this much time or this many bytes, whichever comes first. */
interface Interval {
  readonly ms: number;
  readonly bytes: number;
}

/** At full speed, a sync this often keeps the disk writing while the copy continues. */
const CACHED_INTERVAL: Interval = { ms: 1000, bytes: 32 * MIB };
/** With direct I/O the disk is writing all the time anyway, and each sync only holds it up. */
const DIRECT_INTERVAL: Interval = { ms: 1000, bytes: 256 * MIB };
/** At a sequential destination each sync ends a transfer, and the next transfer must get up to speed again. */
const SEQUENTIAL_INTERVAL: Interval = { ms: 5000, bytes: 128 * MIB };
/** Fewer bytes than this are quicker to send again than to sync and record. */
const MIN_UNSAVED_BYTES = MIB;

/** Syncs a large file in the background while it is being written, and records how much of it is durable. */
export class Checkpointer {
  readonly #context: ShardContext;
  readonly #item: WorkItem;
  readonly #writer: FileWriter;
  readonly #progress: () => Checkpoint;
  readonly #interval: Interval;
  #unsavedBytes = 0;
  #savedAtMs = performance.now();
  #saving: Promise<void> | undefined;
  /** A failed sync is final. The kernel has dropped the data, and a later sync would succeed without it. */
  #failure: { error: unknown } | undefined;

  constructor(context: ShardContext, item: WorkItem, writer: FileWriter, progress: () => Checkpoint) {
    this.#context = context;
    this.#item = item;
    this.#writer = writer;
    this.#progress = progress;
    this.#interval = intervalFor(context.destination.capabilities);
  }

  /** Starts a checkpoint if one is due. Throws if an earlier one has failed. */
  onWritten(bytes: number): void {
    if (this.#failure !== undefined) throw this.#failure.error;
    this.#unsavedBytes += bytes;
    if (this.#saving !== undefined || this.#unsavedBytes < MIN_UNSAVED_BYTES) return;
    const isDue =
      this.#unsavedBytes >= this.#interval.bytes || performance.now() - this.#savedAtMs >= this.#interval.ms;
    if (isDue) this.#startSaving();
  }

  /** Call it once the whole file has been written. Throws if any sync has failed. */
  async finish(): Promise<void> {
    await this.#saving;
    if (this.#failure !== undefined) throw this.#failure.error;
  }

  /** Saves the progress of a copy that is stopping. It throws nothing, since the copy has its own error to report. */
  async saveBeforeStopping(): Promise<void> {
    await this.#saving;
    if (this.#failure === undefined && savedBytesOf(this.#progress()) > 0) this.#startSaving();
    await this.#saving;
  }

  #startSaving(): void {
    this.#unsavedBytes = 0;
    this.#savedAtMs = performance.now();
    this.#saving = this.#save(this.#progress())
      .catch((error: unknown) => {
        this.#failure = { error };
      })
      .finally(() => {
        this.#saving = undefined;
      });
  }

  async #save(checkpoint: Checkpoint): Promise<void> {
    const canBeResumed = (await this.#writer.sync()) !== false;
    if (!canBeResumed || savedBytesOf(checkpoint) <= savedBytesOf(this.#item.checkpoint)) return;
    await this.#context.saveCheckpoint(this.#item.index, checkpoint);
    this.#item.checkpoint = checkpoint;
  }
}

function intervalFor({ isSequential, writesPastCache }: DestinationCapabilities): Interval {
  if (isSequential) return SEQUENTIAL_INTERVAL;
  return writesPastCache ? DIRECT_INTERVAL : CACHED_INTERVAL;
}
