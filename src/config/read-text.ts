import { createReadStream, readFileSync, statSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { codeOf, FerryError, messageOf, usageError } from '../model/ferry-error.ts';
import { formatBytes, MIB } from '../model/units.ts';

export const STANDARD_INPUT = '-';
const MAX_FILE_BYTES = MIB;

/** Reads a job file or `sys.properties`. Returns undefined if the file does not exist. */
export async function readSettingsText(path: string): Promise<string | undefined> {
  let bytes: Buffer;
  try {
    bytes = await buffer(createReadStream(path, { end: MAX_FILE_BYTES, fd: path === STANDARD_INPUT ? 0 : undefined }));
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    if (codeOf(error) === 'EISDIR') throw usageError(`${path} is a folder, and not a file of settings`);
    throw new FerryError('usage', `cannot read ${path}: ${messageOf(error)}`, { cause: error });
  }
  requireSmall(path, bytes.length);
  return decode(path, bytes);
}

/** Reads a file that a key names. */
export function readSettingsTextSync(path: string): string {
  try {
    const status = statSync(path);
    if (!status.isFile()) throw usageError(`${path} is not a file`);
    requireSmall(path, status.size);
    return decode(path, readFileSync(path));
  } catch (error) {
    if (error instanceof FerryError) throw error;
    throw usageError(
      codeOf(error) === 'ENOENT' ? `there is no file ${path}` : `cannot read ${path}: ${messageOf(error)}`,
    );
  }
}

function requireSmall(path: string, sizeBytes: number): void {
  if (sizeBytes > MAX_FILE_BYTES) throw usageError(`${path} is over ${formatBytes(MAX_FILE_BYTES)}, the limit`);
}

function decode(path: string, bytes: Buffer): string {
  if (bytes.includes(0)) throw usageError(`${path} is not UTF-8 text (UTF-16, perhaps); save it as UTF-8`);
  return new TextDecoder().decode(bytes);
}
