// Asks an FTP server for the size and the time of one file, with whichever commands the server has.

import { posix } from 'node:path';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { Operation } from '../../net/errors.ts';
import { ListingRefusedError, type FtpConnection } from './ftp-connection.ts';
import { parseFtpTime, parseListLine, parseMlsdLine, type ListingLine } from './listing-lines.ts';

/** A reply starts with a code of three digits and a blank. */
const REPLY_CODE_LENGTH = 4;

/** `no-file` means that the server has `SIZE`, and that the path is absent or no file. */
export async function sizeOf(
  ftp: FtpConnection,
  path: string,
  operation: Operation,
): Promise<number | 'no-file' | 'unknown'> {
  const reply = await ftp.tryOptional(`SIZE ${path}`, operation);
  if (reply === undefined) return ftp.has('SIZE') && !ftp.quirks.hidesSizes ? 'no-file' : 'unknown';
  return reply.startsWith('213') ? Number(reply.slice(REPLY_CODE_LENGTH)) : 'unknown';
}

export async function timeOf(ftp: FtpConnection, path: string, operation: Operation): Promise<number | undefined> {
  const reply = await ftp.tryOptional(`MDTM ${path}`, operation);
  return parseFtpTime(reply?.slice(REPLY_CODE_LENGTH).trim());
}

/** Whether a listing command takes the path as it is, and not as a pattern or as several arguments. */
export function isPlainArgument(path: string): boolean {
  return !/[\s*?[\]{}\\~]/.test(path);
}

/** Returns the line that a listing would have for the path, which must be no directory. Undefined proves nothing. */
export async function lineFor(
  ftp: FtpConnection,
  path: string,
  operation: Operation,
): Promise<ListingLine | undefined> {
  if (ftp.has('MLST') && !ftp.quirks.refusedListings.has('MLSD')) {
    const facts = (await ftp.tryOptional(`MLST ${path}`, operation))?.split('\n')[1];
    return parseMlsdLine(facts?.trimStart() ?? '') ?? undefined;
  }
  if (!isPlainArgument(path)) return undefined;
  const output = new PassThrough();
  try {
    const [text] = await Promise.all([buffer(output), ftp.download(`LIST ${path}`, 0, output, operation)]);
    const lines = text.toString('latin1').split(/\r?\n/).map(parseListLine);
    return lines.find((line) => line?.name === path || line?.name === posix.basename(path)) ?? undefined;
  } catch (error) {
    if (error instanceof ListingRefusedError) return undefined;
    throw error;
  }
}
