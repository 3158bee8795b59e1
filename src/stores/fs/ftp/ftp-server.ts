import { randomUUID } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import type { Writable } from 'node:stream';
import { escapeLine } from '../../../model/escape.ts';
import { hasKind } from '../../../model/ferry-error.ts';
import type { ServerLocation } from '../../../model/location.ts';
import { forEachConcurrently, sharedAbortController } from '../../../util/concurrency.ts';
import type { RangeReader } from '../../contract.ts';
import { storeError, type Operation } from '../../net/errors.ts';
import { Connections } from '../server/connections.ts';
import type { FileServer, Found, Named, ServerAbilities, Writer, Writing } from '../server/file-server.ts';
import { Segments } from '../server/segments.ts';
import { FtpConnection, says } from './ftp-connection.ts';
import { FtpNames } from './ftp-names.ts';
import { FtpRange } from './ftp-range.ts';
import { formatFtpTime, parseFtpTime, parseListLine, parseMlsdLine, type Line } from './listing-lines.ts';

const CONNECTIONS = 4;
const IDLE_MS = 1000;
const PAGE_ENTRIES = 500;
const NO_ATTRIBUTES = 'the server has it, but gives no size or time for it';
const DIRECTORY: Found = { kind: 'directory', sizeBytes: 0, mtimeUs: 0 };

export class FtpServer implements FileServer {
  readonly capabilities: ServerAbilities = {
    timePrecisionUs: 1e6,
    concurrency: CONNECTIONS,
    partConcurrency: CONNECTIONS,
    isSequential: true,
    lacksDirectoryTimes: true,
  };
  readonly #connections: Connections<FtpConnection>;
  readonly #names: FtpNames;
  readonly #closing = sharedAbortController();

  constructor(location: ServerLocation, side: string) {
    const lessons = { avoidsEpsv: false };
    const policy = { connections: CONNECTIONS, leasesEach: 1, idleMs: IDLE_MS };
    this.#connections = new Connections(location, side, policy, () => FtpConnection.open(location, lessons));
    this.#names = new FtpNames(location.connectionOptions.charset);
  }

  requireName(operation: Operation): void {
    this.#names.toServer(operation);
  }

  /** One reply stands for "no such file" and for much else, so absence needs the word of the directory above. */
  async stat(operation: Operation, signal: AbortSignal, confirmAbsent = false): Promise<Found | undefined> {
    const found = await this.#use(operation, signal, async (ftp, path) => {
      const size = operation.followsLink ? undefined : await ftp.ask(`SIZE ${path}`, operation);
      const mtimeUs = size === undefined ? undefined : await timeOf(ftp, path, operation);
      if (mtimeUs !== undefined) return { kind: 'file', sizeBytes: Number(size?.slice(4)), mtimeUs } as const;
      if (await ftp.ask(`CWD ${path}`, operation)) return DIRECTORY;
      if (size !== undefined) throw storeError('denied', NO_ATTRIBUTES, operation);
      const isAbsent =
        !confirmAbsent && !operation.followsLink && (await ftp.ask(`CWD ${posix.dirname(path)}`, operation));
      return isAbsent ? undefined : 'unsure';
    });
    return found === 'unsure' ? this.#findAbove(operation, signal) : found;
  }

  async *list(operation: Operation, _cursor: unknown, signal: AbortSignal): AsyncGenerator<{ found: Named[] }> {
    for await (const lines of this.#lines(operation, signal)) {
      const found: Named[] = [];
      await forEachConcurrently(lines, CONNECTIONS, async ({ name, kind, sizeBytes, mtimeUs: listedUs }) => {
        const own = { ...operation, path: posix.join(operation.path, name), followsLink: false };
        const asked = (): Promise<number | undefined> =>
          this.#use(own, signal, (ftp, path) => timeOf(ftp, path, own)).catch(unlessFilesOwn);
        const mtimeUs = kind === 'file' ? (listedUs ?? (await asked())) : 0;
        found.push({
          name,
          kind,
          sizeBytes,
          mtimeUs: mtimeUs ?? Date.now() * 1000,
          lacksAttributes: mtimeUs === undefined,
        });
      });
      yield { found };
    }
  }

  read(
    operation: Operation,
    offsetBytes: number,
    _lengthBytes: number,
    sizeBytes: number,
    signal: AbortSignal,
  ): RangeReader {
    const begin = (into: Writable) =>
      this.#connections.hold(async (lease) => {
        const { connection } = lease;
        return {
          lease,
          ended: connection.download(`RETR ${this.#pathOn(connection, operation)}`, offsetBytes, into, operation),
        };
      }, signal);
    return new FtpRange(begin, sizeBytes - offsetBytes, operation, signal);
  }

  async write(operation: Operation, { from }: Writing): Promise<Writer> {
    const { signal } = this.#closing;
    return new Segments(
      {
        send: async (offsetBytes, content) => {
          const lease = await this.#connections.hold(async (held) => held, signal);
          try {
            const ftp = lease.connection;
            const path = this.#pathOn(ftp, operation);
            // vsftpd restarts past the end of a file, and fills the gap with zeros.
            if (offsetBytes > 0 && Number((await ftp.ask(`SIZE ${path}`, operation))?.slice(4) ?? 0) < offsetBytes)
              throw storeError('io', 'its temporary is gone or cut short', operation);
            await ftp.upload(path, offsetBytes, content, operation);
          } finally {
            lease.release();
          }
        },
        finish: (mtimeUs) => this.#setTime(operation, mtimeUs, signal).then(() => this.stat(operation, signal)),
      },
      // What lies past the checkpoint is written over.
      from?.writtenBytes,
    );
  }

  makeDirectory(operation: Operation, signal: AbortSignal): Promise<void> {
    return this.#use(operation, signal, (ftp, path) => ftp.order(`MKD ${path}`, operation));
  }

  /** Few servers can set a directory's time. */
  async setDirectoryMetadata(): Promise<void> {}

  rename(operation: Operation, to: string, signal: AbortSignal, onSend?: () => void): Promise<void> {
    return this.#use(operation, signal, async (ftp, path) => {
      const target = this.#pathOn(ftp, { ...operation, path: to });
      onSend?.();
      await ftp.order(`RNFR ${path}`, operation);
      await ftp.order(`RNTO ${target}`, operation).catch((error: unknown) => {
        // Pure-FTPd says 451 whatever is in the way.
        throw ftp.isClosed
          ? error
          : storeError('denied', (error as Error).message.replace(/^.*?: (?=the server)/, ''), operation);
      });
    });
  }

  async remove(operation: Operation, signal: AbortSignal): Promise<void> {
    await this.#use(operation, signal, (ftp, path) => ftp.ask(`DELE ${path}`, operation));
  }

  close(): void {
    this.#closing.abort();
    this.#connections.close();
  }

  /** A server that cannot is found out by the audit, and by the probe before it. */
  async #setTime(operation: Operation, mtimeUs: number, signal: AbortSignal): Promise<void> {
    await this.#use(operation, signal, (ftp, path) =>
      ftp.ask(`${ftp.has('MFMT') ? 'MFMT' : 'MDTM'} ${formatFtpTime(mtimeUs)} ${path}`, operation),
    ).catch(unlessFilesOwn);
  }

  async #findAbove(operation: Operation, signal: AbortSignal): Promise<Found | undefined> {
    const [above, name] = [posix.dirname(operation.path), posix.basename(operation.path)];
    if (above === operation.path) throw storeError('denied', 'the server does not let the login in there', operation);
    try {
      for await (const lines of this.#lines({ ...operation, path: above }, signal)) {
        const kind = lines.find((line) => line.name === name)?.kind;
        if (kind === 'file' && !operation.followsLink) throw storeError('denied', NO_ATTRIBUTES, operation);
        if (kind !== undefined) return { ...DIRECTORY, kind };
      }
    } catch (error) {
      if (!hasKind(error, 'not-found', 'conflict')) throw error;
    }
    return undefined;
  }

  /** The listing goes to a nameless file first: it may be long, and its connection may be the only one. */
  async *#lines(operation: Operation, signal: AbortSignal): AsyncGenerator<Line[]> {
    const spoolPath = join(tmpdir(), `ferry-listing-${randomUUID()}`);
    const spool = await open(spoolPath, 'wx+', 0o600);
    try {
      await unlink(spoolPath);
      const got = await this.#use(operation, signal, async (ftp, path) => {
        // Given as an argument, the path could be taken for a pattern or an option.
        if (!(await ftp.ask(`CWD ${path}`, operation))) return undefined;
        const fetch = async (command: string): Promise<string> => {
          await spool.truncate();
          const into = createWriteStream('', { fd: spool.fd, start: 0, autoClose: false });
          const reply = await ftp.download(command, 0, into, operation);
          if (!says(reply, /fail|denied|sorry/i, path)) return reply;
          throw storeError('denied', `the server says: ${escapeLine(reply)}`, operation);
        };
        const isMlsd = ftp.has('MLST');
        let reply = await fetch(isMlsd ? 'MLSD' : 'LIST -a');
        // A server that takes -a for a name lists nothing.
        if (!isMlsd && (await spool.stat()).size === 0) reply = await fetch('LIST');
        return { isMlsd, reply, isCutShort: await ftp.isCutShort(reply, path, operation) };
      });
      if (got === undefined) throw await this.#whyClosed(operation, signal);

      let fault = got.isCutShort
        ? `the server cut the listing short (${escapeLine(got.reply.split('\n').at(-1) ?? '')})`
        : undefined;
      const page: Line[] = [];
      let rest = '';
      for await (const chunk of createReadStream('', {
        fd: spool.fd,
        start: 0,
        autoClose: false,
        encoding: 'latin1',
      })) {
        const texts = (rest + chunk).split(/\r?\n/);
        rest = texts.pop() ?? '';
        for (const text of texts.filter((each) => each !== '')) {
          const line = (got.isMlsd ? parseMlsdLine : parseListLine)(text);
          const name = line && this.#names.fromServer(line.name);
          if (name === undefined)
            fault ??= `the listing has a line that ferry cannot read: ${escapeLine(Buffer.from(text.slice(0, 200), 'latin1'))}`;
          else if (line && name !== null && page.push({ ...line, name }) === PAGE_ENTRIES) yield page.splice(0);
        }
      }
      yield page;
      if (rest !== '') fault ??= 'the listing ends in the middle of a line';
      if (fault !== undefined) throw storeError('unsupported', fault, operation);
    } finally {
      await spool.close();
    }
  }

  async #whyClosed(operation: Operation, signal: AbortSignal): Promise<Error> {
    const found = await this.#findAbove({ ...operation, followsLink: true }, signal);
    if (found === undefined) return storeError('not-found', 'no such directory', operation);
    return found.kind === 'directory'
      ? storeError('denied', 'the server does not let the login in there', operation)
      : storeError('conflict', 'it is not a directory', operation);
  }

  async #use<Result>(
    operation: Operation,
    signal: AbortSignal,
    work: (ftp: FtpConnection, path: string) => Promise<Result>,
  ): Promise<Result> {
    this.requireName(operation);
    return this.#connections.use((ftp) => work(ftp, this.#pathOn(ftp, operation)), signal);
  }

  #pathOn({ home }: FtpConnection, operation: Operation): string {
    const path = this.#names.toServer(operation);
    return path.startsWith('/') ? path : posix.join(home, path);
  }
}

async function timeOf(ftp: FtpConnection, path: string, operation: Operation): Promise<number | undefined> {
  return parseFtpTime((await ftp.ask(`MDTM ${path}`, operation))?.slice(4).trim());
}

/** Trouble with one file will show when it is copied. */
function unlessFilesOwn(error: unknown): undefined {
  if (hasKind(error, 'denied', 'invalid-name', 'unsupported')) return undefined;
  throw error;
}
