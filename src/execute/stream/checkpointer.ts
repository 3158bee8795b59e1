import { savedBytesOf, type Checkpoint } from '../../model/task.ts';
import { MIB } from '../../model/units.ts';
import type { FileWriter } from '../../stores/contract.ts';
import type { FileItem, TransferContext } from '../context.ts';

/** At full speed, syncing this often keeps the disk writing while the copy goes on. */
const OFTEN = { ms: 1000, bytes: 32 * MIB };
/** Where the disk is writing all the time anyway, and each sync holds it up. */
const UNCACHED = { ms: 1000, bytes: 256 * MIB };
/** Where each sync ends a transfer, and the next must get up to speed again. */
const SELDOM = { ms: 5000, bytes: 128 * MIB };
/** Less than this is quicker to send again than to sync and record. */
const LEAST_BYTES = MIB;

/** Syncs a large file's temporary in the background, and records how far it is durable. */
export class Checkpointer {
  readonly #context: TransferContext;
  readonly #item: FileItem;
  readonly #temporary: FileWriter;
  readonly #progress: () => Checkpoint;
  #unsavedBytes = 0;
  #savedAtMs = performance.now();
  #saving: Promise<void> | undefined;
  /** After a failed sync the kernel has dropped the data, and a later sync would succeed without it. */
  #failure: { error: unknown } | undefined;

  constructor(context: TransferContext, item: FileItem, temporary: FileWriter, progress: () => Checkpoint) {
    this.#context = context;
    this.#item = item;
    this.#temporary = temporary;
    this.#progress = progress;
  }

  /** Throws if an earlier checkpoint failed. */
  wrote(bytes: number): void {
    if (this.#failure !== undefined) throw this.#failure.error;
    this.#unsavedBytes += bytes;
    if (this.#saving !== undefined || this.#unsavedBytes < LEAST_BYTES) return;
    const { isSequential, writesPastCache } = this.#context.destination.capabilities;
    const interval = isSequential ? SELDOM : writesPastCache ? UNCACHED : OFTEN;
    if (this.#unsavedBytes >= interval.bytes || performance.now() - this.#savedAtMs >= interval.ms) this.#startSaving();
  }

  /** For a copy that is whole: throws if any sync failed. */
  async settle(): Promise<void> {
    await this.#saving;
    if (this.#failure !== undefined) throw this.#failure.error;
  }

  /** For a copy that is stopping. It has a cause of its own to report, so this throws nothing. */
  async saveWhatIsLeft(): Promise<void> {
    await this.#saving;
    if (this.#failure === undefined && savedBytesOf(this.#progress()) > 0) this.#startSaving();
    await this.#saving;
  }

  #startSaving(): void {
    this.#unsavedBytes = 0;
    this.#savedAtMs = performance.now();
    this.#saving = this.#save(this.#progress())
      .catch((error: unknown) => void (this.#failure = { error }))
      .finally(() => (this.#saving = undefined));
  }

  async #save(checkpoint: Checkpoint): Promise<void> {
    if ((await this.#temporary.sync()) === false) return;
    if (savedBytesOf(checkpoint) <= savedBytesOf(this.#item.checkpoint)) return;
    await this.#context.saveCheckpoint(this.#item.index, checkpoint);
    this.#item.checkpoint = checkpoint;
  }
}
