// Reads an open directory, and finds out what the server has left out of its listing or garbled.

import type { FileEntryWithStats, Stats } from 'ssh2';
import { escapeLine } from '../../../model/escape.ts';
import { hasKind, type FerryError } from '../../../model/ferry-error.ts';
import { pathFrom } from '../../../model/relative-path.ts';
import { ignoreUnlessTransient, storeError, type Operation } from '../../net/errors.ts';
import { textPathOf } from '../../net/names.ts';
import type { DirectoryEntry, DirectoryPage } from '../file-system.ts';
import { statusOf } from './attributes.ts';
import type { OpenHandle } from './open-handle.ts';

/** Each reply holds about a hundred names. */
const REQUESTS_PER_PAGE = 4;
/** The status code that ends a listing. In reply to most other requests it means a failure. */
const END_OF_FILE = 1;
/** ssh2 puts this character in place of a byte that is not UTF-8. */
export const REPLACEMENT = '\ufffd';
const REPLACEMENT_BYTES = pathFrom(REPLACEMENT);
const AMBIGUOUS_NAMES = 'it holds names that are not UTF-8, which ferry cannot tell apart over SFTP';

/** Yields every entry that can be trusted. If there is any other, it throws after the last page. */
export async function* readDirectory(
  directory: OpenHandle,
  operation: Operation,
  signal: AbortSignal,
): AsyncGenerator<DirectoryPage> {
  const garbledNames = new Set<string>();
  let firstError: FerryError | undefined;
  let isEmpty = true;
  let isAtEnd = false;
  while (!isAtEnd) {
    signal.throwIfAborted();
    const replies = await Promise.all(Array.from({ length: REQUESTS_PER_PAGE }, () => readSome(directory, operation)));
    isAtEnd = replies.includes(undefined);
    const listed = replies.flatMap((reply) => reply ?? []);
    isEmpty &&= listed.length === 0;
    const entries: DirectoryEntry[] = [];
    for (const entry of await Promise.all(listed.map((each) => entryOf(each, directory, operation)))) {
      const error = errorFor(entry, garbledNames, operation);
      if (error === undefined) entries.push(entry);
      firstError ??= error;
    }
    yield { entries };
  }
  if (isEmpty) await requireSearchable(directory, operation);
  if (firstError !== undefined) throw firstError;
}

/** Returns undefined at the end of the listing. */
function readSome({ connection, handle }: OpenHandle, operation: Operation): Promise<FileEntryWithStats[] | undefined> {
  return connection.call(operation, (sftp, done) =>
    sftp.readdir(handle, (error?: Error & { code?: unknown }, names?: FileEntryWithStats[]) =>
      done(error?.code === END_OF_FILE ? undefined : error, names),
    ),
  );
}

function lstatIn({ connection }: OpenHandle, name: string, operation: Operation): Promise<Stats> {
  const path = `${textPathOf(operation).replace(/\/$/, '')}/${name}`;
  return connection.call(operation, (sftp, done) => sftp.lstat(path, done));
}

/** Asks for the attributes that the listing lacks. */
async function entryOf(
  { filename, attrs }: FileEntryWithStats,
  directory: OpenHandle,
  operation: Operation,
): Promise<DirectoryEntry> {
  const name = pathFrom(filename);
  const listed = statusOf(attrs);
  if (!listed.lacksAttributes) return { name, ...listed };
  const stats = await lstatIn(directory, filename, operation).catch(ignoreUnlessTransient);
  return { name, ...statusOf(stats ?? attrs) };
}

/** Returns why the entry cannot be trusted, if it cannot. It adds a garbled name to `garbledNames`. */
function errorFor(
  { name, kind, lacksAttributes }: DirectoryEntry,
  garbledNames: Set<string>,
  operation: Operation,
): FerryError | undefined {
  if (name.includes(REPLACEMENT_BYTES)) {
    if (garbledNames.has(name)) return storeError('invalid-name', AMBIGUOUS_NAMES, operation);
    garbledNames.add(name);
  }
  if (!lacksAttributes || kind === 'file') return undefined;
  // The entry may be a directory. If it were skipped or filtered out, nobody would miss its files.
  const shownName = escapeLine(Buffer.from(name, 'latin1'));
  return storeError('unsupported', `the server does not say what ${shownName} is`, operation);
}

/**
 * OpenSSH leaves out the names that it cannot look up, so a directory that may be read but not searched seems empty.
 */
async function requireSearchable(directory: OpenHandle, operation: Operation): Promise<void> {
  try {
    await lstatIn(directory, '.', operation);
  } catch (error) {
    if (hasKind(error, 'denied')) throw error;
    ignoreUnlessTransient(error);
  }
}
