import { FerryError, messageOf, type ErrorKind } from '../model/ferry-error.ts';

/** An object whose methods the other end may call. Arguments and results are structured-cloned. */
export type Api<Shape> = { [Method in keyof Shape]: (...parameters: never[]) => unknown };

export type Message =
  | { readonly id: number; readonly method: string; readonly parameters: unknown[] }
  | { readonly id: number; readonly result: unknown }
  | { readonly id: number; readonly error: string; readonly kind: ErrorKind | undefined; readonly stack?: string };

interface PendingCall {
  readonly resolve: (result: never) => void;
  readonly reject: (error: Error) => void;
}

/** Calls in both directions between a daemon and one thread of its child process. */
export class RpcChannel<Remote extends Api<Remote>> {
  readonly #send: (message: Message) => void;
  readonly #local: object;
  readonly #pending = new Map<number, PendingCall>();
  #lastId = 0;
  #closedBy: Error | undefined;

  constructor(send: (message: Message) => void, local: object) {
    this.#send = send;
    this.#local = local;
  }

  get isWaiting(): boolean {
    return this.#pending.size > 0;
  }

  call<Method extends keyof Remote & string>(
    method: Method,
    ...parameters: Parameters<Remote[Method]>
  ): Promise<Awaited<ReturnType<Remote[Method]>>> {
    return new Promise((resolve, reject) => {
      if (this.#closedBy !== undefined) throw this.#closedBy;
      this.#lastId += 1;
      this.#pending.set(this.#lastId, { resolve, reject });
      this.#send({ id: this.#lastId, method, parameters });
    });
  }

  /** A call that means nothing once the other end is gone. */
  tell<Method extends keyof Remote & string>(method: Method, ...parameters: Parameters<Remote[Method]>): void {
    this.call(method, ...parameters).catch((error: unknown) => {
      if (error !== this.#closedBy) throw error;
    });
  }

  receive(message: Message): void {
    if (this.#closedBy !== undefined) return;
    if ('method' in message) {
      void this.#answer(message.id, message.method, message.parameters).then((reply) => {
        if (this.#closedBy === undefined) this.#send(reply);
      });
      return;
    }
    const call = this.#pending.get(message.id);
    this.#pending.delete(message.id);
    if ('result' in message) call?.resolve(message.result as never);
    else if (message.kind !== undefined) call?.reject(new FerryError(message.kind, message.error));
    else call?.reject(Object.assign(new Error(message.error), { stack: message.stack }));
  }

  close(reason: Error): void {
    this.#closedBy ??= reason;
    for (const call of this.#pending.values()) call.reject(this.#closedBy);
    this.#pending.clear();
  }

  async #answer(id: number, method: string, parameters: unknown[]): Promise<Message> {
    try {
      return { id, result: await Reflect.apply(Reflect.get(this.#local, method), this.#local, parameters) };
    } catch (error) {
      const kind = error instanceof FerryError ? error.kind : undefined;
      return { id, error: messageOf(error), kind, stack: error instanceof Error ? error.stack : undefined };
    }
  }
}
