// Downloads the listing of a directory, and parses it a page at a time.

import { randomUUID } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { open, unlink, type FileHandle } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { escapeLine } from '../../../model/escape.ts';
import { storeError, type Operation } from '../../net/errors.ts';
import { ListingRefusedError, replyMatches, type FtpConnection } from './ftp-connection.ts';
import type { FtpNames } from './ftp-names.ts';
import { parseListLine, parseMlsdLine, type ListingLine } from './listing-lines.ts';

const PAGE_ENTRIES = 500;
const MAX_SHOWN_LINE_BYTES = 200;
/** The best comes first. A plain `LIST` may leave out hidden files, so `LIST -a` must be refused twice before that. */
const LISTING_COMMANDS = ['MLSD', 'LIST -a', 'LIST -a', 'LIST'];
/** Some servers answer the listing of an empty directory with an error. */
const NO_FILES = /no (more )?files? (were )?(found|match)|(directory|folder) (is )?empty|empty (directory|folder)/i;
const NO_PERMISSION = /denied|permission/i;

/** How the server has answered the request for a listing. */
export interface ListingReply {
  readonly isMlsd: boolean;
  readonly text: string;
  readonly isTruncated: boolean;
}

/**
 * A listing in a temporary file that has no name. It is stored before it is parsed, because it may be long, and because
 * its connection may be the only one, which the caller needs in order to ask about the entries.
 */
export class SpooledListing {
  readonly #file: FileHandle;
  readonly #operation: Operation;

  private constructor(file: FileHandle, operation: Operation) {
    this.#file = file;
    this.#operation = operation;
  }

  static async create(operation: Operation): Promise<SpooledListing> {
    const path = join(tmpdir(), `ferry-listing-${randomUUID()}`);
    const file = await open(path, 'wx+', 0o600);
    try {
      await unlink(path);
    } catch (error) {
      await file.close();
      throw error;
    }
    return new SpooledListing(file, operation);
  }

  /** Returns undefined if the server refuses to enter the directory. It may be called again, on another connection. */
  async download(ftp: FtpConnection, path: string): Promise<ListingReply | undefined> {
    // As an argument of the listing command, the path could be taken for a pattern or an option.
    if (!(await ftp.tryCommand(`CWD ${path}`, this.#operation))) return undefined;
    const { refusedListings } = ftp.quirks;
    const commands = LISTING_COMMANDS.filter(
      (each) => !refusedListings.has(each) && (each !== 'MLSD' || ftp.has('MLST')),
    );
    const refusals = new Map<string, ListingRefusedError>();
    let reply: ListingReply | undefined;
    for (const [index, command] of commands.entries()) {
      if (command === commands[index - 1] && !refusals.has(command)) continue;
      let text: string;
      try {
        text = await this.#store(ftp, command, path);
      } catch (error) {
        if (!(error instanceof ListingRefusedError)) throw error;
        const isEmpty = replyMatches(error.detail, NO_FILES, path) && !replyMatches(error.detail, NO_PERMISSION, path);
        if (isEmpty) reply = { isMlsd: false, text: '', isTruncated: false };
        else if (error.retryable) throw error;
        else refusals.set(command, error);
        continue;
      }
      reply = { isMlsd: command === 'MLSD', text, isTruncated: await ftp.isTruncated(text, path, this.#operation) };
      refusals.delete(command);
      if (command === 'LIST -a' && (await this.#mayHaveListedOption())) continue;
      // An empty listing may be the answer to a directory that cannot be read.
      if (refusals.size > 0 && (await this.#namesNothing())) break;
      for (const refused of refusals.keys()) refusedListings.add(refused);
      return reply;
    }
    // A refusal that is about the command itself says nothing about the directory.
    const refusal = [...refusals].findLast(
      ([command, { kind, detail }]) =>
        command === 'LIST' || (command === 'MLSD' ? kind === 'denied' : replyMatches(detail, NO_PERMISSION, path)),
    );
    if (refusal !== undefined || reply === undefined) throw refusal?.[1] ?? [...refusals.values()][0];
    await this.#file.truncate();
    return reply;
  }

  /** Yields every line that can be read. If the listing is not complete, it throws after the last page. */
  async *pages(reply: ListingReply, names: FtpNames): AsyncGenerator<ListingLine[]> {
    const parse = reply.isMlsd ? parseMlsdLine : parseListLine;
    const lastReplyLine = reply.text.split('\n').at(-1) ?? '';
    let problem = reply.isTruncated ? `the server cut the listing short (${escapeLine(lastReplyLine)})` : undefined;
    const page: ListingLine[] = [];
    let incompleteLine = '';
    const stream = createReadStream('', { fd: this.#file.fd, start: 0, autoClose: false, encoding: 'latin1' });
    for await (const chunk of stream) {
      const texts = (incompleteLine + chunk).split(/\r?\n/);
      incompleteLine = texts.pop() ?? '';
      for (const text of texts) {
        const line = text === '' ? null : parse(text);
        if (line === null) continue;
        const name = line && names.fromServer(line.name);
        if (line === undefined || name === undefined) problem ??= unreadableLine(text);
        else page.push({ ...line, name });
        if (page.length === PAGE_ENTRIES) yield page.splice(0);
      }
    }
    yield page;
    if (incompleteLine !== '') problem ??= 'the listing ends in the middle of a line';
    if (problem !== undefined) throw storeError('unsupported', problem, this.#operation);
  }

  close(): Promise<void> {
    return this.#file.close();
  }

  /** The output of `LIST` for an empty directory may still have a total, `.` and `..`. */
  async #namesNothing(): Promise<boolean> {
    const { buffer, bytesRead } = await this.#file.read({ position: 0 });
    const lines = buffer.toString('latin1', 0, bytesRead).split(/\r?\n/);
    return lines.every((line) => line === '' || parseListLine(line) === null);
  }

  /** A server that takes -a for a name lists nothing, or a file of that name. */
  async #mayHaveListedOption(): Promise<boolean> {
    const { buffer, bytesRead } = await this.#file.read({ buffer: Buffer.alloc(MAX_SHOWN_LINE_BYTES), position: 0 });
    return /^(.* -a\r?\n)?$/.test(buffer.toString('latin1', 0, bytesRead));
  }

  /** Replaces the file's content with the output of the command, and returns the server's closing reply. */
  async #store(ftp: FtpConnection, command: string, path: string): Promise<string> {
    await this.#file.truncate();
    const into = createWriteStream('', { fd: this.#file.fd, start: 0, autoClose: false });
    const reply = await ftp.download(command, 0, into, this.#operation);
    if (replyMatches(reply, /fail|denied|sorry/i, path))
      throw storeError('denied', `the server says: ${escapeLine(reply)}`, this.#operation);
    return reply;
  }
}

function unreadableLine(text: string): string {
  const shown = escapeLine(Buffer.from(text.slice(0, MAX_SHOWN_LINE_BYTES), 'latin1'));
  return `the listing has a line that ferry cannot read: ${shown}`;
}
