import { fork, type ChildProcess } from 'node:child_process';
import { FerryError } from '../model/ferry-error.ts';
import { MIB } from '../model/units.ts';
import { programPath, type ThreadProgram } from './programs.ts';
import { RpcChannel, type Api, type Message } from './rpc-channel.ts';

export type ThreadMessage = [thread: number, Message];
/** What a child is told: a message for a thread, or the label to show in `ps`. */
export type ParentMessage = ThreadMessage | string;

/** Calls on a slow mount each hold one of libuv's threads. Idle ones cost next to nothing. */
const LIBUV_THREADS = 128;
/** V8's helper threads only take turns from the copying ones, which already fill the cores. */
const COPIER_FLAGS = ['--single-threaded-gc'];
/** Or glibc hands spent buffers back to the kernel, which must then clear each page again. */
const MALLOC = { MALLOC_MMAP_THRESHOLD_: String(4 * MIB), MALLOC_TOP_PAD_: String(64 * MIB) };

/**
 * A child process whose threads do the work that may block for ever, such as a call on a hung mount. It dies with
 * its parent, and killing it waits for nothing.
 */
export class IsolatedProcess<Remote extends Api<Remote>> {
  readonly #child: ChildProcess;
  readonly #channels: RpcChannel<Remote>[] = [];
  #local: object = {};
  #endedBy: Error | undefined;
  #heardMs = performance.now();

  /** It starts so many threads at once, and any others with the first call to them. */
  constructor(program: ThreadProgram, threads = 1) {
    this.#child = fork(programPath('thread-host'), [program, String(threads)], {
      execArgv: program === 'copier' ? COPIER_FLAGS : [],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
      env: { ...process.env, ...(program === 'copier' && MALLOC), UV_THREADPOOL_SIZE: String(LIBUV_THREADS) },
    });
    const lost = (how: string): void => this.#end(new FerryError('unavailable', `ferry's ${program} process ${how}`));
    this.#child.on('message', ([thread, message]: ThreadMessage) => {
      this.#heardMs = performance.now();
      this.#channels[thread]?.receive(message);
    });
    this.#child.on('error', (error) => lost(`failed: ${error.message}`));
    this.#child.on('exit', (code, signal) => lost(`ended unexpectedly (${signal ?? `exit code ${code}`})`));
  }

  get hasEnded(): boolean {
    return this.#endedBy !== undefined;
  }

  /** How long it has owed an answer and said nothing. */
  get silentMs(): number {
    return this.#channels.some((channel) => channel.isWaiting) ? performance.now() - this.#heardMs : 0;
  }

  /** Puts it to work. `label` shows in `ps`, and `local` holds the methods that the threads may call. */
  assign(label: string, local: object): this {
    this.#local = local;
    this.#heardMs = performance.now();
    this.#child.send(label);
    return this;
  }

  addThread(): RpcChannel<Remote> {
    const thread = this.#channels.length;
    const channel = new RpcChannel<Remote>((message) => this.#child.send([thread, message]), this.#local);
    if (this.#endedBy !== undefined) channel.close(this.#endedBy);
    this.#channels.push(channel);
    return channel;
  }

  kill(): void {
    this.#end(new FerryError('unavailable', 'the work was stopped'));
  }

  #end(reason: Error): void {
    this.#endedBy ??= reason;
    for (const channel of this.#channels) channel.close(reason);
    this.#child.kill('SIGKILL');
    this.#child.unref();
    this.#child.channel?.unref();
  }
}
