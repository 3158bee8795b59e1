import { fork, type ChildProcess } from 'node:child_process';
import { FerryError } from '../model/ferry-error.ts';
import { Channel, type Api, type Message } from './channel.ts';
import { programPath, type ThreadProgram } from './programs.ts';

export type Envelope = [thread: number, Message];

/** Calls on a slow mount each hold one of libuv's threads. Idle ones cost next to nothing. */
const LIBUV_THREADS = 128;

/**
 * A child process whose threads do the work that may block for ever, such as a call on a hung mount. It dies with
 * its parent, and killing it waits for nothing.
 */
export class IsolatedProcess<Remote extends Api<Remote>> {
  readonly #child: ChildProcess;
  readonly #channels: Channel<Remote>[] = [];
  readonly #local: object;
  #endedBy: Error | undefined;

  /** `local` holds the methods that the threads may call. `label` shows in `ps`. */
  constructor(program: ThreadProgram, label: string, local: object) {
    this.#local = local;
    this.#child = fork(programPath('thread-host'), [program, label], {
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
      env: { ...process.env, UV_THREADPOOL_SIZE: String(LIBUV_THREADS) },
    });
    const lost = (how: string): void => this.#end(new FerryError('unavailable', `ferry's ${program} process ${how}`));
    this.#child.on('message', ([thread, message]: Envelope) => this.#channels[thread]?.receive(message));
    this.#child.on('error', (error) => lost(`failed: ${error.message}`));
    this.#child.on('exit', (code, signal) => lost(`ended unexpectedly (${signal ?? `exit code ${code}`})`));
  }

  get hasEnded(): boolean {
    return this.#endedBy !== undefined;
  }

  /** A further thread, which starts with the first call to it. */
  addThread(): Channel<Remote> {
    const thread = this.#channels.length;
    const channel = new Channel<Remote>((message) => this.#child.send([thread, message]), this.#local);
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
