import { IsolatedProcess } from './isolated-process.ts';
import type { ThreadProgram } from './programs.ts';
import type { Api } from './rpc-channel.ts';

/** The end of a run should not share the cores with a start that nobody waits for. */
const AFTER_A_RUN_MS = 1000;

/** A process that is started while its daemon has nothing to do, so that the next run need not wait for Node to load. */
export class SpareProcess<Remote extends Api<Remote>> {
  readonly #start: () => IsolatedProcess<Remote>;
  #ready: IsolatedProcess<Remote> | undefined;
  #idleSinceMs: number | undefined = -Infinity;

  constructor(program: ThreadProgram, threads: number) {
    this.#start = () => new IsolatedProcess(program, threads);
  }

  /** For each pass of an idle daemon. */
  prepare(): void {
    this.#idleSinceMs ??= performance.now();
    if (performance.now() - this.#idleSinceMs >= AFTER_A_RUN_MS) this.#ready ??= this.#start();
  }

  take(label: string, local: object): IsolatedProcess<Remote> {
    const process = this.#ready?.hasEnded === false ? this.#ready : this.#start();
    this.#ready = this.#idleSinceMs = undefined;
    return process.assign(label, local);
  }
}
