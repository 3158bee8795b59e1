import { PassThrough, type Readable } from 'node:stream';
import pLimit from 'p-limit';
import type { Writer } from './file-server.ts';

export interface Sender {
  /** Sends a stream to this place in the file, and resolves once the server has confirmed all of it. */
  send(offsetBytes: number, content: Readable): Promise<void>;
  /** False if nothing can be added to the file once a transfer has ended. */
  mayEnd?(): Promise<boolean>;
  finish: Writer['finish'];
}

/** Writes a file in order. A server says what it holds only when a transfer ends, so each sync ends one. */
export class Segments implements Writer {
  readonly #sender: Sender;
  readonly #inTurn = pLimit(1);
  /** Bytes before this place are at the server already, or on their way. */
  #endBytes: number;
  #isMade: boolean;
  #open: { content: PassThrough; sent: Promise<void> } | undefined;

  /** With `heldBytes`, the file is there and ends at that place. */
  constructor(sender: Sender, heldBytes: number | undefined) {
    this.#sender = sender;
    this.#endBytes = heldBytes ?? 0;
    this.#isMade = heldBytes !== undefined;
  }

  write(data: Buffer, offsetBytes: number): Promise<void> {
    return this.#inTurn(async () => {
      if (offsetBytes > this.#endBytes) throw new RangeError('a write would leave a gap');
      // The caller will use its buffer again, while this may still wait in a socket's queue.
      const fresh = Buffer.from(data.subarray(this.#endBytes - offsetBytes));
      if (fresh.length === 0) return;
      const { content, sent } = this.#begin();
      this.#endBytes += fresh.length;
      await Promise.race([sent, new Promise((resolve) => content.write(fresh, resolve))]);
    });
  }

  sync(): Promise<void | false> {
    return this.#inTurn(async () =>
      this.#open !== undefined && (await this.#sender.mayEnd?.()) === false ? false : this.#end(),
    );
  }

  finish: Writer['finish'] = (mtimeUs, access) =>
    this.#inTurn(async () => {
      if (!this.#isMade) this.#begin();
      await this.#end();
      return this.#sender.finish(mtimeUs, access);
    });

  /** A transfer that is left must have ended before its file is removed, or the server might make it again. */
  async close(): Promise<void> {
    await this.#inTurn(() => this.#end()).catch(() => {});
  }

  #begin(): { content: PassThrough; sent: Promise<void> } {
    if (this.#open === undefined) {
      const content = new PassThrough().on('error', () => {});
      this.#open = { content, sent: this.#sender.send(this.#endBytes, content) };
      this.#open.sent.catch(() => {});
      this.#isMade = true;
    }
    return this.#open;
  }

  /** After a failure, the transfer stays, so that all that follows fails too. */
  async #end(): Promise<void> {
    this.#open?.content.end();
    await this.#open?.sent;
    this.#open = undefined;
  }
}
