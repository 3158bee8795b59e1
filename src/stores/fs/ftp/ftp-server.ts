import { randomUUID } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import type { Writable } from 'node:stream';
import { escapeLine } from '../../../model/escape.ts';
import { hasKind } from '../../../model/ferry-error.ts';
import type { ServerLocation } from '../../../model/location.ts';
import { inLanes, sharedAbortController } from '../../../util/concurrency.ts';
import type { RangeReader } from '../../contract.ts';
import { storeError, type Doing } from '../../net/errors.ts';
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
  readonly abilities: ServerAbilities = {
    timePrecisionUs: 1e6,
    lanes: CONNECTIONS,
    partLanes: CONNECTIONS,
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
    this.#names = new FtpNames(location.route.charset);
  }

  requireName(doing: Doing): void {
    this.#names.toServer(doing);
  }

  /** One reply stands for "no such file" and for much else, so absence needs the word of the directory above. */
  async stat(doing: Doing, signal: AbortSignal, mustBeSure = false): Promise<Found | undefined> {
    const found = await this.#use(doing, signal, async (ftp, path) => {
      const size = doing.followsLink ? undefined : await ftp.ask(`SIZE ${path}`, doing);
      const mtimeUs = size === undefined ? undefined : await timeOf(ftp, path, doing);
      if (mtimeUs !== undefined) return { kind: 'file', sizeBytes: Number(size?.slice(4)), mtimeUs } as const;
      if (await ftp.ask(`CWD ${path}`, doing)) return DIRECTORY;
      if (size !== undefined) throw storeError('denied', NO_ATTRIBUTES, doing);
      const isAbsent = !mustBeSure && !doing.followsLink && (await ftp.ask(`CWD ${posix.dirname(path)}`, doing));
      return isAbsent ? undefined : 'unsure';
    });
    return found === 'unsure' ? this.#findAbove(doing, signal) : found;
  }

  async *list(doing: Doing, _cursor: unknown, signal: AbortSignal): AsyncGenerator<{ found: Named[] }> {
    for await (const lines of this.#lines(doing, signal)) {
      const found: Named[] = [];
      await inLanes(lines, CONNECTIONS, async ({ name, kind, sizeBytes, mtimeUs: listedUs }) => {
        const own = { ...doing, path: posix.join(doing.path, name), followsLink: false };
        const asked = (): Promise<number | undefined> =>
          this.#use(own, signal, (ftp, path) => timeOf(ftp, path, own)).catch(unlessFilesOwn);
        const mtimeUs = kind === 'file' ? (listedUs ?? (await asked())) : 0;
        found.push({
          name,
          kind,
          sizeBytes,
          mtimeUs: mtimeUs ?? Date.now() * 1000,
          isUndescribed: mtimeUs === undefined,
        });
      });
      yield { found };
    }
  }

  read(doing: Doing, offsetBytes: number, _lengthBytes: number, sizeBytes: number, signal: AbortSignal): RangeReader {
    const begin = (into: Writable) =>
      this.#connections.hold(async (lease) => {
        const { connection } = lease;
        return {
          lease,
          ended: connection.download(`RETR ${this.#pathOn(connection, doing)}`, offsetBytes, into, doing),
        };
      }, signal);
    return new FtpRange(begin, sizeBytes - offsetBytes, doing, signal);
  }

  async write(doing: Doing, { from }: Writing): Promise<Writer> {
    const { signal } = this.#closing;
    return new Segments(
      {
        send: async (offsetBytes, content) => {
          const lease = await this.#connections.hold(async (held) => held, signal);
          try {
            const ftp = lease.connection;
            const path = this.#pathOn(ftp, doing);
            // vsftpd restarts past the end of a file, and fills the gap with zeros.
            if (offsetBytes > 0 && Number((await ftp.ask(`SIZE ${path}`, doing))?.slice(4) ?? 0) < offsetBytes)
              throw storeError('io', 'its temporary is gone or cut short', doing);
            await ftp.upload(path, offsetBytes, content, doing);
          } finally {
            lease.release();
          }
        },
        finish: (mtimeUs) => this.#setTime(doing, mtimeUs, signal).then(() => this.stat(doing, signal)),
      },
      // What lies past the checkpoint is written over.
      from?.writtenBytes,
    );
  }

  makeDirectory(doing: Doing, signal: AbortSignal): Promise<void> {
    return this.#use(doing, signal, (ftp, path) => ftp.order(`MKD ${path}`, doing));
  }

  /** Few servers can set a directory's time. */
  async stampDirectory(): Promise<void> {}

  rename(doing: Doing, to: string, signal: AbortSignal, onSend?: () => void): Promise<void> {
    return this.#use(doing, signal, async (ftp, path) => {
      const target = this.#pathOn(ftp, { ...doing, path: to });
      onSend?.();
      await ftp.order(`RNFR ${path}`, doing);
      await ftp.order(`RNTO ${target}`, doing).catch((error: unknown) => {
        // Pure-FTPd says 451 whatever is in the way.
        throw ftp.isClosed
          ? error
          : storeError('denied', (error as Error).message.replace(/^.*?: (?=the server)/, ''), doing);
      });
    });
  }

  async remove(doing: Doing, signal: AbortSignal): Promise<void> {
    await this.#use(doing, signal, (ftp, path) => ftp.ask(`DELE ${path}`, doing));
  }

  close(): void {
    this.#closing.abort();
    this.#connections.close();
  }

  /** A server that cannot is found out by the audit, and by the probe before it. */
  async #setTime(doing: Doing, mtimeUs: number, signal: AbortSignal): Promise<void> {
    await this.#use(doing, signal, (ftp, path) =>
      ftp.ask(`${ftp.has('MFMT') ? 'MFMT' : 'MDTM'} ${formatFtpTime(mtimeUs)} ${path}`, doing),
    ).catch(unlessFilesOwn);
  }

  async #findAbove(doing: Doing, signal: AbortSignal): Promise<Found | undefined> {
    const [above, name] = [posix.dirname(doing.path), posix.basename(doing.path)];
    if (above === doing.path) throw storeError('denied', 'the server does not let the login in there', doing);
    try {
      for await (const lines of this.#lines({ ...doing, path: above }, signal)) {
        const kind = lines.find((line) => line.name === name)?.kind;
        if (kind === 'file' && !doing.followsLink) throw storeError('denied', NO_ATTRIBUTES, doing);
        if (kind !== undefined) return { ...DIRECTORY, kind };
      }
    } catch (error) {
      if (!hasKind(error, 'not-found', 'conflict')) throw error;
    }
    return undefined;
  }

  /** The listing goes to a nameless file first: it may be long, and its connection may be the only one. */
  async *#lines(doing: Doing, signal: AbortSignal): AsyncGenerator<Line[]> {
    const spoolPath = join(tmpdir(), `ferry-listing-${randomUUID()}`);
    const spool = await open(spoolPath, 'wx+', 0o600);
    try {
      await unlink(spoolPath);
      const got = await this.#use(doing, signal, async (ftp, path) => {
        // Given as an argument, the path could be taken for a pattern or an option.
        if (!(await ftp.ask(`CWD ${path}`, doing))) return undefined;
        const fetch = async (command: string): Promise<string> => {
          await spool.truncate();
          const into = createWriteStream('', { fd: spool.fd, start: 0, autoClose: false });
          const reply = await ftp.download(command, 0, into, doing);
          if (!says(reply, /fail|denied|sorry/i, path)) return reply;
          throw storeError('denied', `the server says: ${escapeLine(reply)}`, doing);
        };
        const isMlsd = ftp.has('MLST');
        let reply = await fetch(isMlsd ? 'MLSD' : 'LIST -a');
        // A server that takes -a for a name lists nothing.
        if (!isMlsd && (await spool.stat()).size === 0) reply = await fetch('LIST');
        return { isMlsd, reply, isCutShort: await ftp.isCutShort(reply, path, doing) };
      });
      if (got === undefined) throw await this.#whyClosed(doing, signal);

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
      if (fault !== undefined) throw storeError('unsupported', fault, doing);
    } finally {
      await spool.close();
    }
  }

  async #whyClosed(doing: Doing, signal: AbortSignal): Promise<Error> {
    const found = await this.#findAbove({ ...doing, followsLink: true }, signal);
    if (found === undefined) return storeError('not-found', 'no such directory', doing);
    return found.kind === 'directory'
      ? storeError('denied', 'the server does not let the login in there', doing)
      : storeError('conflict', 'it is not a directory', doing);
  }

  async #use<Result>(
    doing: Doing,
    signal: AbortSignal,
    work: (ftp: FtpConnection, path: string) => Promise<Result>,
  ): Promise<Result> {
    this.requireName(doing);
    return this.#connections.use((ftp) => work(ftp, this.#pathOn(ftp, doing)), signal);
  }

  #pathOn({ home }: FtpConnection, doing: Doing): string {
    const path = this.#names.toServer(doing);
    return path.startsWith('/') ? path : posix.join(home, path);
  }
}

async function timeOf(ftp: FtpConnection, path: string, doing: Doing): Promise<number | undefined> {
  return parseFtpTime((await ftp.ask(`MDTM ${path}`, doing))?.slice(4).trim());
}

/** Trouble with one file will show when it is copied. */
function unlessFilesOwn(error: unknown): undefined {
  if (hasKind(error, 'denied', 'invalid-name', 'unsupported')) return undefined;
  throw error;
}
