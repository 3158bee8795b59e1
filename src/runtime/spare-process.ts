import type { Api } from './channel.ts';
import { IsolatedProcess } from './isolated-process.ts';
import type { ThreadProgram } from './programs.ts';

/** A process that is started while its daemon has nothing to do, so that the next run need not wait for Node to load. */
export class SpareProcess<Remote extends Api<Remote>> {
  readonly #start: () => IsolatedProcess<Remote>;
  #ready: IsolatedProcess<Remote> | undefined;

  constructor(program: ThreadProgram, threads: number) {
    this.#start = () => new IsolatedProcess(program, threads);
  }

  prepare(): void {
    this.#ready ??= this.#start();
  }

  take(label: string, local: object): IsolatedProcess<Remote> {
    const process = this.#ready?.hasEnded === false ? this.#ready : this.#start();
    this.#ready = undefined;
    return process.assign(label, local);
  }
}
