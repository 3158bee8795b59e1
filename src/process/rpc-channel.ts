import { createBirpc, type BirpcReturn } from 'birpc';
import { FerryError, messageOf, type ErrorKind } from '../model/ferry-error.ts';

/** An object whose methods the other end may call. Arguments and results are structured-cloned. */
export type Api<Shape> = { [Method in keyof Shape]: (...parameters: never[]) => unknown };

/** A request or a response in birpc's format. A transport passes it on without reading it. */
export type Message = object;

/** A thrown value as it travels to the caller. Structured cloning would drop the `kind` of a FerryError. */
interface SerializedError {
  readonly message: string;
  readonly kind: ErrorKind | undefined;
  readonly stack: string | undefined;
}

type Methods = Record<string, (...parameters: unknown[]) => unknown>;

/** One call may copy a whole task, which takes hours under a bandwidth limit. */
const NO_TIMEOUT = -1;

/**
 * Carries calls in both directions between a daemon and one thread of an isolated process. The other end starts the
 * calls in the order in which they were made, and does not wait for one to end before it starts the next.
 */
export class RpcChannel<Remote extends Api<Remote>> {
  readonly #rpc: BirpcReturn<Methods, object, false>;
  #onMessage: ((message: Message) => void) | undefined;
  #pendingCalls = 0;
  #closeReason: Error | undefined;

  /** `send` delivers a message to `receive` at the other end. `local` has the methods that the other end may call. */
  constructor(send: (message: Message) => void, local: object) {
    this.#rpc = createBirpc<Methods, object, false>(local, {
      post: (message: Message) => {
        if (this.#closeReason === undefined) send(message);
      },
      on: (onMessage) => {
        this.#onMessage = onMessage;
      },
      resolver: (_name, method) => withSerializedErrors(method, local),
      timeout: NO_TIMEOUT,
      proxify: false,
    });
  }

  /** Whether any call is still waiting for its response. */
  get isWaiting(): boolean {
    return this.#closeReason === undefined && this.#pendingCalls > 0;
  }

  /** Calls a method at the other end. A FerryError that the method throws arrives with its kind and message. */
  async call<Method extends keyof Remote & string>(
    method: Method,
    ...parameters: Parameters<Remote[Method]>
  ): Promise<Awaited<ReturnType<Remote[Method]>>> {
    if (this.#closeReason !== undefined) throw this.#closeReason;
    this.#pendingCalls += 1;
    try {
      return (await this.#rpc.$call(method, ...parameters)) as Awaited<ReturnType<Remote[Method]>>;
    } catch (error) {
      // An Error comes from this end: the channel was closed, or an argument cannot be cloned.
      throw error instanceof Error ? error : deserializeError(error as SerializedError);
    } finally {
      this.#pendingCalls -= 1;
    }
  }

  /**
   * Calls a method without waiting for it. A closed channel is ignored. Any other error is a bug, and becomes an
   * unhandled rejection.
   */
  callWithoutWaiting<Method extends keyof Remote & string>(
    method: Method,
    ...parameters: Parameters<Remote[Method]>
  ): void {
    this.call(method, ...parameters).catch((error: unknown) => {
      if (error !== this.#closeReason) throw error;
    });
  }

  receive(message: Message): void {
    if (this.#closeReason === undefined) this.#onMessage?.(message);
  }

  /** Rejects all waiting and later calls with `reason`. If the channel is closed twice, the first reason stays. */
  close(reason: Error): void {
    this.#closeReason ??= reason;
    // birpc's `$close` would change the reason's `cause`, and reject later calls with an error of its own.
    this.#rpc.$rejectPendingCalls(({ reject }) => reject(this.#closeReason));
  }
}

/** The wrapper always throws an object. birpc would report a thrown `undefined` to the caller as a success. */
function withSerializedErrors(method: Methods[string], local: object): Methods[string] {
  return async (...parameters) => {
    try {
      return await method.apply(local, parameters);
    } catch (error) {
      throw serializeError(error);
    }
  };
}

function serializeError(error: unknown): SerializedError {
  return {
    message: messageOf(error),
    kind: error instanceof FerryError ? error.kind : undefined,
    stack: error instanceof Error ? error.stack : undefined,
  };
}

function deserializeError({ message, kind, stack }: SerializedError): Error {
  return kind === undefined ? Object.assign(new Error(message), { stack }) : new FerryError(kind, message);
}
