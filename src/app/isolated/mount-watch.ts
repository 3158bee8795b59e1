import { destinationFoldersOf, type JobSettings } from '../../model/job.ts';
import { IsolatedProcess } from '../../process/isolated-process.ts';
import type { HelperApi } from './run-isolated.ts';

const SUSPICIOUS_MS = 5000;
const ANSWER_MS = 5000;

/**
 * Names a job's folder that has stopped answering. It ends no work, since a mount that is only slow would then never
 * get any done, and it leaves one question open at most, since each would hold a process.
 */
export class MountWatch {
  readonly #settings: JobSettings;
  /** Hears the cause, and then undefined once the folder has answered. */
  readonly #tell: (cause: string | undefined) => void;
  #process: IsolatedProcess<HelperApi> | undefined;
  #answeredMs = -Infinity;

  constructor(settings: JobSettings, tell: (cause: string | undefined) => void) {
    this.#settings = settings;
    this.#tell = tell;
  }

  /** `silentMs` is how long the process that works on the folders has said nothing. */
  check(silentMs: number): void {
    if (this.#process !== undefined || Math.min(silentMs, performance.now() - this.#answeredMs) < SUSPICIOUS_MS) return;
    void this.#askEach().finally(() => {
      this.stop();
      this.#process = undefined;
      this.#answeredMs = performance.now();
    });
  }

  stop(): void {
    this.#process?.kill();
  }

  async #askEach(): Promise<void> {
    const { source, name } = this.#settings;
    const folders = [...(source.type === 'local' ? [source] : []), ...destinationFoldersOf(this.#settings)];
    if (folders.length === 0) return;
    const process = (this.#process = new IsolatedProcess<HelperApi>('helper').assign(name, {}));
    const errand = process.addThread();
    // So that the time which a busy machine takes to start it counts against no folder.
    await errand.call('statFolder', '/').catch(() => {});
    for (const folder of folders) {
      let isHung = false;
      const timer = setTimeout(() => {
        isHung = true;
        const side = folder === source ? 'source' : 'destination';
        this.#tell(`the ${side} ${folder.prefix} does not answer; is its mount hung?`);
      }, ANSWER_MS);
      await errand.call('statFolder', folder.prefix).catch(() => {});
      clearTimeout(timer);
      if (isHung && !process.hasEnded) this.#tell(undefined);
    }
  }
}
