import type { Dispatcher } from 'undici';
import { KIB, MIB } from '../../model/units.ts';
import { networkCause, TransientError, storeError, type Operation } from './errors.ts';

const READ_AHEAD_BYTES = 512 * KIB;
const MAX_TEXT_BYTES = 64 * MIB;

/**
 * An HTTP reply whose body is read on demand. While nobody reads, its socket is paused, and undici does not count that
 * time towards its timeout.
 */
export class Reply {
  status = 0;
  /** Header names are in lower case, and values have one character for each byte. */
  readonly headers: Record<string, string> = {};
  readonly handler: Dispatcher.DispatchHandler;
  readonly #operation: Operation;
  readonly #chunks: Buffer[] = [];
  #queuedBytes = 0;
  #isComplete = false;
  #failure: { error: unknown } | undefined;
  #abort: ((error: Error) => void) | undefined;
  #resume: (() => void) | undefined;
  #notifyReader: (() => void) | undefined;
  #onEnd: (() => void) | undefined;
  readonly #fail: (error: unknown) => void;

  constructor(origin: string, operation: Operation, signal: AbortSignal) {
    this.#operation = operation;
    const onAbort = (): void => this.#fail(signal.reason);
    const end = (): void => {
      signal.removeEventListener('abort', onAbort);
      this.#notifyReader?.();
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
      onConnect: (abort) => {
        if (this.#failure === undefined) this.#abort = abort;
        else abort();
      },
      onHeaders: (status, rawHeaders, resume) => {
        if (status < 200) return true;
        for (let index = 0; index < rawHeaders.length; index += 2)
          this.headers[rawHeaders[index]!.toString('latin1').toLowerCase()] = rawHeaders[index + 1]!.toString('latin1');
        this.status = status;
        this.#resume = resume;
        this.#notifyReader?.();
        return true;
      },
      onData: (chunk) => {
        this.#chunks.push(chunk);
        this.#queuedBytes += chunk.length;
        this.#notifyReader?.();
        return this.#queuedBytes < READ_AHEAD_BYTES;
      },
      onComplete: () => {
        this.#isComplete = true;
        end();
      },
      onError: (error) =>
        this.#fail(new TransientError('broken', `${origin}: ${networkCause(error)}`, operation, error)),
    };
  }

  /** The `Content-Length`, or undefined if the server sent none. */
  get lengthBytes(): number | undefined {
    const length = this.headers['content-length'];
    return length === undefined ? undefined : Number(length);
  }

  /** The `Location` header. Bytes that are not ASCII are percent-encoded here, since `URL` would take them for text. */
  get location(): string | undefined {
    return this.headers.location?.replace(
      /[\x80-\xff]/g,
      (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`,
    );
  }

  async headersReceived(): Promise<void> {
    while (this.status === 0) await this.#nextEvent();
  }

  /** Resolves when the reply has ended or failed, which frees its connection. */
  async ended(): Promise<void> {
    if (!this.#isComplete && this.#failure === undefined) await new Promise<void>((resolve) => (this.#onEnd = resolve));
  }

  /** Returns the next chunk of the body, of at most `maxBytes`, or undefined at the end. */
  async next(maxBytes = Infinity): Promise<Buffer | undefined> {
    while (this.#chunks.length === 0 && !this.#isComplete) await this.#nextEvent();
    let chunk = this.#chunks.shift();
    if (chunk !== undefined && chunk.length > maxBytes) {
      this.#chunks.unshift(chunk.subarray(maxBytes));
      chunk = chunk.subarray(0, maxBytes);
    }
    this.#queuedBytes -= chunk?.length ?? 0;
    return chunk;
  }

  /** Yields the rest of the body. */
  async *chunks(): AsyncGenerator<Buffer> {
    for (;;) {
      const chunk = await this.next();
      if (chunk === undefined) return;
      yield chunk;
    }
  }

  async text(): Promise<string> {
    const chunks: Buffer[] = [];
    let totalBytes = 0;
    for await (const chunk of this.chunks()) {
      totalBytes += chunk.length;
      if (totalBytes > MAX_TEXT_BYTES) {
        this.close();
        throw storeError('io', 'the reply has no end', this.#operation);
      }
      chunks.push(chunk);
    }
    return Buffer.concat(chunks).toString();
  }

  /** Closes the connection, unless the whole body has arrived. */
  close(): void {
    if (!this.#isComplete) this.#fail(new Error('the reply was closed'));
  }

  /** Resumes the socket, and waits for headers, data, the end of the body or a failure. */
  #nextEvent(): Promise<void> {
    if (this.#failure !== undefined) throw this.#failure.error;
    return new Promise((resolve) => {
      this.#notifyReader = resolve;
      this.#resume?.();
    });
  }
}
