import { randomBytes } from 'node:crypto';
import { messageOf } from '../../../model/ferry-error.ts';
import type { Address } from '../../../model/location.ts';
import { MIB } from '../../../model/units.ts';
import { decode, encodeDelimited, splitDelimited } from './messages.ts';
import { SocketReader, ConnectionError } from './socket-reader.ts';

const PROTOCOL = 'org.apache.hadoop.hdfs.protocol.ClientProtocol';
/** The bytes mean `hrpc`, version 9, the default service class and no SASL. */
const CONNECTION_HEADER = Buffer.from('hrpc\x09\x00\x00', 'latin1');
const CONTEXT_CALL_ID = -3;
const PROTOBUF_RPC = 2;
const SUCCESS = 0;
const FATAL = 2;
/** Hadoop's own default limit on a reply. */
const MAX_REPLY_BYTES = 128 * MIB;

/** An exception that the NameNode threw. A fatal one ends the connection and belongs to no single call. */
export class RemoteError extends Error {
  /** The name of the Java class, without its package. */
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
  readonly #socket: SocketReader;
  readonly #clientId = randomBytes(16);
  readonly #pending = new Map<number, { resolve(body: Buffer): void; reject(error: Error): void }>();
  /**
   * The connection's header, until it is sent in one write with the first call. A NameNode that requires Kerberos answers
   * the header and resets the connection. A second write would then fail, and close the socket before the answer is read.
   */
  #unsentHeader: Uint8Array[];
  #lastCallId = 0;
  #hasAnswered = false;
  #isReceiving = false;
  #failure: Error | undefined;

  constructor(address: Address, user: string) {
    this.#socket = new SocketReader(address);
    const context = encodeDelimited('ConnectionContext', { user: { name: user }, protocol: PROTOCOL });
    this.#unsentHeader = [CONNECTION_HEADER, ...framed(this.#header(CONTEXT_CALL_ID), context)];
  }

  get isBroken(): boolean {
    return this.#failure !== undefined;
  }

  /** Whether any call has had a reply. The NameNode closes idle connections, which does not mean that it is down. */
  get hasAnswered(): boolean {
    return this.#hasAnswered;
  }

  call(method: string, request: Uint8Array): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      if (this.#failure !== undefined) throw this.#failure;
      this.#lastCallId = (this.#lastCallId + 1) % 2 ** 31;
      this.#pending.set(this.#lastCallId, { resolve, reject });
      const methodHeader = encodeDelimited('MethodHeader', { method, protocol: PROTOCOL, version: 1 });
      this.#socket.write([...this.#unsentHeader, ...framed(this.#header(this.#lastCallId), methodHeader, request)]);
      this.#unsentHeader = [];
      if (!this.#isReceiving) void this.#receive();
    });
  }

  close(reason: Error = new ConnectionError('the connection was closed')): void {
    this.#failure ??= reason;
    this.#socket.close();
    for (const call of this.#pending.values()) call.reject(this.#failure);
    this.#pending.clear();
  }

  async #receive(): Promise<void> {
    this.#isReceiving = true;
    try {
      while (this.#pending.size > 0) this.#handleReply(await this.#readFrame());
    } catch (error) {
      const isKnown = error instanceof ConnectionError || error instanceof RemoteError;
      this.close(isKnown ? error : new ConnectionError(`its answer is not Hadoop RPC (${messageOf(error)})`));
    }
    this.#isReceiving = false;
  }

  async #readFrame(): Promise<Buffer> {
    const start = await this.#socket.readExactly(4);
    if (start.toString('latin1') === 'HTTP') throw new ConnectionError('this port speaks HTTP, not Hadoop RPC');
    const length = start.readUInt32BE();
    if (length > MAX_REPLY_BYTES) throw new ConnectionError('this port does not speak Hadoop RPC');
    // The frame is copied, since decoded messages point into it and the socket reuses its buffer.
    return Buffer.from(await this.#socket.readExactly(length));
  }

  #handleReply(frame: Buffer): void {
    const [headerBytes, rest] = splitDelimited(frame);
    const { callId, status, exception, message } = decode('RpcResponseHeader', headerBytes);
    if (status === FATAL) throw new RemoteError(exception, message, true);
    const call = this.#pending.get(callId);
    if (call === undefined) throw new RangeError('the reply matches no call');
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
