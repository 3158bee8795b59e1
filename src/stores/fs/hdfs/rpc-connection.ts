import { randomBytes } from 'node:crypto';
import { messageOf } from '../../../model/ferry-error.ts';
import type { Address } from '../../../model/location.ts';
import { MIB } from '../../../model/units.ts';
import { decode, encodeDelimited, splitDelimited } from './messages.ts';
import { Wire, WireError } from './wire.ts';

const PROTOCOL = 'org.apache.hadoop.hdfs.protocol.ClientProtocol';
/** `hrpc`, version 9, the default service class, no SASL. */
const GREETING = Buffer.from('hrpc\x09\x00\x00', 'latin1');
const CONTEXT_CALL_ID = -3;
const PROTOBUF_RPC = 2;
const [SUCCESS, FATAL] = [0, 2];
/** Hadoop's own default limit on a reply. */
const MAX_REPLY_BYTES = 128 * MIB;

/** An exception that the NameNode threw. A fatal one ended the connection, and is about no one call. */
export class RemoteError extends Error {
  /** Without its package. */
  readonly className: string;
  readonly isFatal: boolean;

  constructor(className: string, message: string, isFatal: boolean) {
    // The lines after the first are a Java stack trace.
    super(message.split('\n', 1)[0]);
    this.className = className.slice(className.lastIndexOf('.') + 1);
    this.isFatal = isFatal;
  }
}

/** One connection to one NameNode, with any number of calls in flight. */
export class RpcConnection {
  readonly #wire: Wire;
  readonly #clientId = randomBytes(16);
  readonly #pending = new Map<number, { resolve(body: Buffer): void; reject(error: Error): void }>();
  #lastCallId = 0;
  #hasAnswered = false;
  #isReceiving = false;
  #failure: Error | undefined;

  constructor(address: Address, user: string) {
    this.#wire = new Wire(address);
    const context = encodeDelimited('ConnectionContext', { user: { name: user }, protocol: PROTOCOL });
    this.#wire.write([GREETING, ...framed(this.#header(CONTEXT_CALL_ID), context)]);
  }

  get isBroken(): boolean {
    return this.#failure !== undefined;
  }

  /** Whether it ever worked. The NameNode closes idle connections, and that is no reason to give up on it. */
  get hasAnswered(): boolean {
    return this.#hasAnswered;
  }

  call(method: string, request: Uint8Array): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      if (this.#failure !== undefined) throw this.#failure;
      this.#lastCallId = (this.#lastCallId + 1) % 2 ** 31;
      this.#pending.set(this.#lastCallId, { resolve, reject });
      const methodHeader = encodeDelimited('MethodHeader', { method, protocol: PROTOCOL, version: 1 });
      this.#wire.write(framed(this.#header(this.#lastCallId), methodHeader, request));
      if (!this.#isReceiving) void this.#receive();
    });
  }

  close(reason: Error = new WireError('the connection was closed')): void {
    this.#failure ??= reason;
    this.#wire.close();
    for (const call of this.#pending.values()) call.reject(this.#failure);
    this.#pending.clear();
  }

  async #receive(): Promise<void> {
    this.#isReceiving = true;
    try {
      while (this.#pending.size > 0) this.#settle(await this.#readFrame());
    } catch (error) {
      const isKnown = error instanceof WireError || error instanceof RemoteError;
      this.close(isKnown ? error : new WireError(`its answer is not Hadoop RPC (${messageOf(error)})`));
    }
    this.#isReceiving = false;
  }

  async #readFrame(): Promise<Buffer> {
    const start = await this.#wire.exact(4);
    if (start.toString('latin1') === 'HTTP') throw new WireError('this port speaks HTTP, not Hadoop RPC');
    const length = start.readUInt32BE();
    if (length > MAX_REPLY_BYTES) throw new WireError('this port does not speak Hadoop RPC');
    // Copied, since decoded messages point into it.
    return Buffer.from(await this.#wire.exact(length));
  }

  #settle(frame: Buffer): void {
    const [headerBytes, rest] = splitDelimited(frame);
    const { callId, status, exception, message } = decode('RpcResponseHeader', headerBytes);
    if (status === FATAL) throw new RemoteError(exception, message, true);
    const call = this.#pending.get(callId);
    if (call === undefined) throw new RangeError('it answers no call');
    if (status === SUCCESS) call.resolve(splitDelimited(rest)[0]);
    else call.reject(new RemoteError(exception, message, false));
    this.#pending.delete(callId);
    this.#hasAnswered = true;
  }

  #header(callId: number): Uint8Array {
    const header = { kind: PROTOBUF_RPC, operation: 0, callId, clientId: this.#clientId, retryCount: -1 };
    return encodeDelimited('RpcRequestHeader', header);
  }
}

function framed(...messages: Uint8Array[]): Uint8Array[] {
  const length = Buffer.allocUnsafe(4);
  length.writeUInt32BE(messages.reduce((sum, message) => sum + message.length, 0));
  return [length, ...messages];
}
