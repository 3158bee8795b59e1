// The private parts of ssh2 that ferry uses. Its public API does not show a server's extensions or request limits,
// and cannot enlarge a channel's window.

import type { SFTPWrapper } from 'ssh2';
import { requireInternals } from '../../net/library-internals.ts';

export type OpenSshExtension = 'fsync' | 'posix-rename' | 'statvfs' | 'lsetstat';

interface PrivateParts {
  readonly _extensions: Readonly<Record<string, string>>;
  readonly _maxReadLen: number;
  readonly _maxWriteLen: number;
  readonly _protocol: { channelWindowAdjust(channelId: number, bytes: number): void };
  readonly outgoing: { readonly id: number };
}

export class SftpInternals {
  readonly #channel: PrivateParts;

  /** Throws if a part is missing. Without `_extensions`, for example, no server would seem to support fsync. */
  constructor(sftp: SFTPWrapper) {
    const channel = sftp as Partial<PrivateParts>;
    requireInternals('ssh2', {
      _extensions: [channel._extensions, 'object'],
      _maxReadLen: [channel._maxReadLen, 'number'],
      _maxWriteLen: [channel._maxWriteLen, 'number'],
      '_protocol.channelWindowAdjust': [channel._protocol?.channelWindowAdjust, 'function'],
      'outgoing.id': [channel.outgoing?.id, 'number'],
    });
    this.#channel = channel as PrivateParts;
  }

  /** The most data that ssh2 puts in one read or write request. It splits larger ones and sends them one by one. */
  get maxRequestBytes(): number {
    return Math.min(this.#channel._maxReadLen, this.#channel._maxWriteLen);
  }

  hasExtension(extension: OpenSshExtension): boolean {
    return this.#channel._extensions[`${extension}@openssh.com`] !== undefined;
  }

  /** Lets the server send this many more bytes before it must wait for an acknowledgement. */
  enlargeWindow(bytes: number): void {
    this.#channel._protocol.channelWindowAdjust(this.#channel.outgoing.id, bytes);
  }
}
