import type { Dispatcher } from 'undici';
import { KIB, MIB } from '../../model/units.ts';
import { networkCause, TransientError, storeError, type Operation } from './errors.ts';

const AHEAD_BYTES = 512 * KIB;
const MAX_TEXT_BYTES = 64 * MIB;

/**
 * A reply whose body is pulled. While nobody pulls, its socket is paused, and undici does not count that as the
 * server's silence.
 */
export class Reply {
  status = 0;
  /** Names are in lower case, and values have one character for each byte. */
  readonly headers: Record<string, string> = {};
  readonly handler: Dispatcher.DispatchHandler;
  readonly #operation: Operation;
  readonly #chunks: Buffer[] = [];
  #queuedBytes = 0;
  #isComplete = false;
  #failure: { error: unknown } | undefined;
  #abort: ((error: Error) => void) | undefined;
  #resume: (() => void) | undefined;
  #wake: (() => void) | undefined;
  #onEnd: (() => void) | undefined;
  readonly #fail: (error: unknown) => void;

  constructor(origin: string, operation: Operation, signal: AbortSignal) {
    this.#operation = operation;
    const onAbort = (): void => this.#fail(signal.reason);
    const end = (): void => {
      signal.removeEventListener('abort', onAbort);
      this.#wake?.();
      this.#onEnd?.();
    };
    this.#fail = (error) => {
      if (this.#isComplete || this.#failure !== undefined) return;
      this.#failure = { error };
      this.#abort?.(error as Error);
      end();
    };
    signal.addEventListener('abort', onAbort);
    this.handler = {
      onConnect: (abort) => (this.#failure === undefined ? void (this.#abort = abort) : abort()),
      onHeaders: (status, raw, resume) => {
        if (status < 200) return true;
        for (let at = 0; at < raw.length; at += 2)
          this.headers[raw[at]!.toString('latin1').toLowerCase()] = raw[at + 1]!.toString('latin1');
        this.status = status;
        this.#resume = resume;
        this.#wake?.();
        return true;
      },
      onData: (chunk) => {
        this.#chunks.push(chunk);
        this.#queuedBytes += chunk.length;
        this.#wake?.();
        return this.#queuedBytes < AHEAD_BYTES;
      },
      onComplete: () => {
        this.#isComplete = true;
        end();
      },
      onError: (error) => this.#fail(new TransientError('broken', `${origin}: ${networkCause(error)}`, operation)),
    };
  }

  /** Undefined if the server did not say. */
  get lengthBytes(): number | undefined {
    const length = this.headers['content-length'];
    return length === undefined ? undefined : Number(length);
  }

  async begun(): Promise<void> {
    while (this.status === 0) await this.#news();
  }

  /** Resolves once its connection is free. */
  async ended(): Promise<void> {
    if (!this.#isComplete && this.#failure === undefined) await new Promise<void>((resolve) => (this.#onEnd = resolve));
  }

  /** At most so many bytes. Undefined at the end. */
  async next(maxBytes = Infinity): Promise<Buffer | undefined> {
    while (this.#chunks.length === 0 && !this.#isComplete) await this.#news();
    let chunk = this.#chunks.shift();
    if (chunk !== undefined && chunk.length > maxBytes) {
      this.#chunks.unshift(chunk.subarray(maxBytes));
      chunk = chunk.subarray(0, maxBytes);
    }
    this.#queuedBytes -= chunk?.length ?? 0;
    return chunk;
  }

  async text(): Promise<string> {
    const chunks: Buffer[] = [];
    for (let chunk, bytes = 0; (chunk = await this.next()); chunks.push(chunk)) {
      if ((bytes += chunk.length) <= MAX_TEXT_BYTES) continue;
      this.close();
      throw storeError('io', 'the reply has no end', this.#operation);
    }
    return Buffer.concat(chunks).toString();
  }

  /** Drops the connection, unless the whole body has come. */
  close(): void {
    if (!this.#isComplete) this.#fail(new Error('the reply was closed'));
  }

  #news(): Promise<void> {
    if (this.#failure !== undefined) throw this.#failure.error;
    return new Promise((resolve) => {
      this.#wake = resolve;
      this.#resume?.();
    });
  }
}
