// The private parts of basic-ftp that ferry uses.

import type { Writable } from 'node:stream';
import type { FTPContext, FTPResponse } from 'basic-ftp';
import { ProgressTracker } from 'basic-ftp/dist/ProgressTracker.js';
import { connectForPassiveTransfer, downloadTo, parsePasvResponse } from 'basic-ftp/dist/transfer.js';
import { requireInternals } from '../../net/library-internals.ts';

export function requireFtpInternals(): void {
  requireInternals('basic-ftp', {
    ProgressTracker: [ProgressTracker, 'function'],
    connectForPassiveTransfer: [connectForPassiveTransfer, 'function'],
    downloadTo: [downloadTo, 'function'],
    parsePasvResponse: [parsePasvResponse, 'function'],
  });
}

/**
 * Sends a command and streams the data connection into `into`. The public API streams only `RETR`, and holds a whole
 * listing in memory.
 */
export function downloadByCommand(ftp: FTPContext, command: string, into: Writable): Promise<FTPResponse> {
  return downloadTo(into, { ftp, tracker: new ProgressTracker(), command, remotePath: '', type: 'download' });
}

/**
 * Opens a data connection with `PASV`, to the host of the control connection. The host in the reply is ignored, since
 * a server behind NAT often names its internal address. The public API either uses that host or refuses the reply.
 */
export async function enterPassiveModeOnControlHost(ftp: FTPContext): Promise<FTPResponse> {
  const reply = await ftp.request('PASV');
  await connectForPassiveTransfer(ftp.socket.remoteAddress ?? '', parsePasvResponse(reply.message).port, ftp);
  return reply;
}
