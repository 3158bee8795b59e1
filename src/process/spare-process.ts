import { IsolatedProcess } from './isolated-process.ts';
import type { ThreadProgram } from './programs.ts';
import type { Api } from './rpc-channel.ts';

/** The next spare starts only after this idle time, so that it does not take CPU time from the end of a run. */
const MIN_IDLE_MS = 1000;

/**
 * An isolated process that is started in advance, while its daemon is idle. A run then copies its first file sooner,
 * because it does not wait for Node to load, first for the scanner and then for the copier.
 */
export class SpareProcess<Remote extends Api<Remote>> {
  readonly #start: () => IsolatedProcess<Remote>;
  #spare: IsolatedProcess<Remote> | undefined;
  #idleSinceMs: number | undefined = -Infinity;

  constructor(program: ThreadProgram, threadCount: number) {
    this.#start = () => new IsolatedProcess(program, threadCount);
  }

  /** The daemon calls this in each iteration in which it is idle. */
  prepare(): void {
    this.#idleSinceMs ??= performance.now();
    if (performance.now() - this.#idleSinceMs >= MIN_IDLE_MS) this.#spare ??= this.#start();
  }

  /** Returns the spare process, or a new one if no spare is alive. */
  take(label: string, local: object): IsolatedProcess<Remote> {
    const process = this.#spare?.hasEnded === false ? this.#spare : this.#start();
    this.#spare = undefined;
    this.#idleSinceMs = undefined;
    return process.assign(label, local);
  }
}
