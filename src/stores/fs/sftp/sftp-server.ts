import { isUtf8 } from 'node:buffer';
import { posix } from 'node:path';
import type { FileEntryWithStats, InputAttributes, OpenMode, SFTPWrapper, Stats } from 'ssh2';
import type { WantedAccess } from '../../../model/access.ts';
import { escapeLine } from '../../../model/escape.ts';
import { hasKind, type FerryError } from '../../../model/ferry-error.ts';
import type { ServerLocation } from '../../../model/location.ts';
import { pathFrom } from '../../../model/relative-path.ts';
import type { Link, RangeReader } from '../../contract.ts';
import { Passing, storeError, unlessPassing, type Doing } from '../../net/errors.ts';
import { textPathOf } from '../../net/names.ts';
import { NO_LINKS } from '../../temporary-name.ts';
import { Connections } from '../server/connections.ts';
import type { FileServer, Found, Named, ServerAbilities, Writer, Writing } from '../server/file-server.ts';
import { explained, Session } from './session.ts';
import {
  closeFile,
  foundOf,
  setAttributes,
  SftpRange,
  SftpWriter,
  timesOf,
  type AttributeTarget,
  type OpenFile,
} from './sftp-files.ts';

/** OpenSSH lets each channel have 2 MiB in flight, and starts to refuse at ten logins at once. */
const SESSIONS = 4;
const IDLE_MS = 10_000;
/** Each answer holds about a hundred names. */
const READS_PER_PAGE = 4;
/** The status that ends a listing. To most other requests it is a failure. */
const END_OF_FILE = 1;
/** What ssh2 makes of a byte that is not UTF-8. */
const REPLACEMENT = '\ufffd';
const REPLACEMENT_BYTES = pathFrom(REPLACEMENT);
const TWINS = 'it holds names that are not UTF-8, which ferry cannot tell apart over SFTP';
const TARGET_NOT_TEXT = "the link's target is not UTF-8, which ferry cannot pass over SFTP";

/** ssh2 has this call, and its types do not. */
type WithLinkAttributes = SFTPWrapper & { ext_openssh_lsetstat: SFTPWrapper['setstat'] };

type Request<Value> = (
  sftp: SFTPWrapper,
  path: string,
  done: (error?: Error | null, value?: Value) => void,
  session: Session,
) => void;

export class SftpServer implements FileServer {
  readonly abilities: ServerAbilities = { timePrecisionUs: 1e6, lanes: 64, partLanes: 2 };
  readonly #sessions: Connections<Session>;
  /** For a large file that is written far away. */
  readonly #handlesEach: number;

  constructor(location: ServerLocation, side: string) {
    const policy = { connections: SESSIONS, leasesEach: location.route.maxOpenFiles ?? Infinity, idleMs: IDLE_MS };
    this.#sessions = new Connections(location, side, policy, () => Session.open(location, side));
    this.#handlesEach = location.route.maxOpenFiles === undefined ? SESSIONS : 1;
  }

  requireName(doing: Doing): void {
    textPathOf(doing);
  }

  async stat(doing: Doing, signal: AbortSignal, mustBeSure = false): Promise<Found | undefined> {
    try {
      const found = foundOf(
        await this.#call<Stats>(doing, signal, (sftp, path, done) =>
          sftp[doing.followsLink ? 'stat' : 'lstat'](path, done),
        ),
      );
      if (mustBeSure && found.isUndescribed)
        throw storeError('unsupported', 'the server does not give its kind, size and time', doing);
      return found;
    } catch (error) {
      if (!hasKind(error, 'not-found')) throw error;
      // A name that was garbled in the listing is not found either, and its file has not vanished.
      if (mustBeSure && textPathOf(doing).includes(REPLACEMENT))
        throw storeError('invalid-name', 'the name is not UTF-8, and ferry cannot ask for it over SFTP', doing);
      return undefined;
    }
  }

  async *list(doing: Doing, _cursor: unknown, signal: AbortSignal): AsyncGenerator<{ found: Named[] }> {
    const directory = await this.#open(doing, signal, (sftp, path, done) => sftp.opendir(path, done)).catch(
      async (error: unknown) => {
        if (hasKind(error, 'not-found') && (await this.stat(doing, signal, true)))
          throw storeError('conflict', 'it is not a directory', doing);
        throw error;
      },
    );
    const { connection, handle } = directory;
    const readSome = (): Promise<FileEntryWithStats[] | undefined> =>
      connection.call(doing, (sftp, done) =>
        sftp.readdir(handle, (error?: Error & { code?: unknown }, names?: FileEntryWithStats[]) =>
          done(error?.code === END_OF_FILE ? undefined : error, names),
        ),
      );
    const lookUp = (name: string): Promise<Stats> =>
      connection.call(doing, (sftp, done) => sftp.lstat(`${textPathOf(doing).replace(/\/$/, '')}/${name}`, done));
    const describe = async ({ filename, attrs }: FileEntryWithStats): Promise<Named> => {
      const listed = foundOf(attrs);
      const asked = listed.isUndescribed ? await lookUp(filename).catch(unlessPassing) : undefined;
      return { name: pathFrom(filename), ...(asked ? foundOf(asked) : listed) };
    };
    const garbled = new Set<string>();
    let fault: FerryError | undefined;
    let isEmpty = true;
    try {
      for (let isAtEnd = false; !isAtEnd;) {
        signal.throwIfAborted();
        const answers = await Promise.all(Array.from({ length: READS_PER_PAGE }, readSome));
        isAtEnd = answers.includes(undefined);
        const found: Named[] = [];
        for (const named of await Promise.all(answers.flatMap((answer) => answer ?? []).map(describe))) {
          const { name, kind, isUndescribed } = named;
          isEmpty = false;
          if (name.includes(REPLACEMENT_BYTES) && garbled.size === garbled.add(name).size)
            fault ??= storeError('invalid-name', TWINS, doing);
          // It may be a directory, whose files nobody would miss if it were skipped or filtered out.
          else if (isUndescribed && kind !== 'file')
            fault ??= storeError(
              'unsupported',
              `the server does not say what ${escapeLine(Buffer.from(name, 'latin1'))} is`,
              doing,
            );
          else found.push(named);
        }
        yield { found };
      }
      // OpenSSH leaves out the names that it cannot look up, so a directory that may be read but not searched seems empty.
      if (isEmpty)
        await lookUp('.').catch((error: unknown) =>
          hasKind(error, 'denied') ? Promise.reject(error) : unlessPassing(error),
        );
    } finally {
      await closeFile(directory, doing).catch(() => {});
    }
    if (fault !== undefined) throw fault;
  }

  read(doing: Doing, offsetBytes: number, lengthBytes: number, _sizeBytes: number, signal: AbortSignal): RangeReader {
    return new SftpRange(() => this.#openFile(doing, 'r', {}, signal), offsetBytes, lengthBytes, doing, signal);
  }

  async write(doing: Doing, { from, isPrivate }: Writing, signal: AbortSignal): Promise<Writer> {
    const open = (): Promise<OpenFile> =>
      this.#openFile(doing, from ? 'r+' : 'wx', isPrivate ? { mode: 0o600 } : {}, signal);
    const file = await open().catch(async (error: unknown) => {
      if (from || error instanceof Passing || !hasKind(error, 'io')) throw error;
      // An OPEN whose reply was lost has made the file, which would be in the way of every later one.
      await this.remove(doing, signal);
      return open();
    });
    const openAgain = (): Promise<OpenFile> => this.#openFile(doing, 'r+', {}, signal);
    return new SftpWriter(file, doing, Array<typeof openAgain>(this.#handlesEach - 1).fill(openAgain));
  }

  makeDirectory(doing: Doing, signal: AbortSignal, isPrivate: boolean): Promise<void> {
    return this.#call(doing, signal, (sftp, path, done) => sftp.mkdir(path, isPrivate ? { mode: 0o700 } : {}, done));
  }

  setMode(doing: Doing, mode: number, signal: AbortSignal): Promise<void> {
    return this.#call(doing, signal, (sftp, path, done) => sftp.setstat(path, { mode }, done));
  }

  stampDirectory(doing: Doing, mtimeUs: number, access: WantedAccess | undefined, signal: AbortSignal): Promise<void> {
    const target: AttributeTarget = {
      stat: () => this.#call<Stats>(doing, signal, (sftp, path, done) => sftp.stat(path, done)),
      set: (attributes) => this.#call(doing, signal, (sftp, path, done) => sftp.setstat(path, attributes, done)),
    };
    return setAttributes(target, mtimeUs, access);
  }

  async realPath(doing: Doing, signal: AbortSignal): Promise<string> {
    return pathFrom(await this.#call<string>(doing, signal, (sftp, path, done) => sftp.realpath(path, done)));
  }

  async readLink(doing: Doing, signal: AbortSignal): Promise<Buffer> {
    const target = await this.#call<string>(doing, signal, (sftp, path, done) => sftp.readlink(path, done));
    if (target.includes(REPLACEMENT)) throw storeError('invalid-name', TARGET_NOT_TEXT, doing);
    return Buffer.from(target);
  }

  async makeLink(doing: Doing, { target, mtimeUs, owner }: Link, signal: AbortSignal): Promise<void> {
    if (!isUtf8(target)) throw storeError('invalid-name', TARGET_NOT_TEXT, doing);
    // A request whose reply was lost may have made it.
    await this.remove(doing, signal);
    await this.#call(doing, signal, (sftp, path, done) => sftp.symlink(target.toString(), path, done)).catch(
      (error: unknown) =>
        Promise.reject(hasKind(error, 'unsupported') ? storeError('unsupported', NO_LINKS, doing) : error),
    );
    // Only OpenSSH can change a link, and not what it leads to.
    for (const attributes of [timesOf(mtimeUs), ...(owner === undefined ? [] : [owner])]) {
      await this.#call(doing, signal, (sftp, path, done, session) =>
        session.has('lsetstat') ? (sftp as WithLinkAttributes).ext_openssh_lsetstat(path, attributes, done) : done(),
      ).catch(unlessPassing);
    }
  }

  /** OpenSSH opens a directory as it does a file. A server that does not has no way to sync one. */
  async syncDirectory(doing: Doing, signal: AbortSignal): Promise<void> {
    const path = textPathOf(doing);
    await this.#sessions.use(async (session) => {
      if (!session.has('fsync')) return;
      const handle = await session.call<Buffer>(doing, (sftp, done) => sftp.open(path, 'r', done)).catch(unlessPassing);
      if (handle === undefined) return;
      await session
        .call(doing, (sftp, done) => sftp.ext_openssh_fsync(handle, done))
        .finally(() => session.call(doing, (sftp, done) => sftp.close(handle, done)));
    }, signal);
  }

  rename(doing: Doing, to: string, signal: AbortSignal, onSend?: () => void): Promise<void> {
    const target = textPathOf({ ...doing, path: to });
    return this.#call(doing, signal, (sftp, path, done, session) => {
      onSend?.();
      sftp[session.has('posix-rename') ? 'ext_openssh_rename' : 'rename'](path, target, done);
    });
  }

  async remove(doing: Doing, signal: AbortSignal): Promise<void> {
    await this.#call(doing, signal, (sftp, path, done) => sftp.unlink(path, done)).catch((error: unknown) => {
      if (!hasKind(error, 'not-found')) throw error;
    });
  }

  close(): void {
    this.#sessions.close();
  }

  async #call<Value = void>(doing: Doing, signal: AbortSignal, request: Request<Value>): Promise<Value> {
    const path = textPathOf(doing);
    return this.#sessions.use(
      (session) => session.call<Value>(doing, (sftp, done) => request(sftp, path, done, session)),
      signal,
    );
  }

  #openFile(doing: Doing, mode: OpenMode, attributes: InputAttributes, signal: AbortSignal): Promise<OpenFile> {
    return this.#open(doing, signal, (sftp, path, done) => sftp.open(path, mode, attributes, done));
  }

  async #open(doing: Doing, signal: AbortSignal, request: Request<Buffer>): Promise<OpenFile> {
    const path = textPathOf(doing);
    return this.#sessions.hold(async (lease) => {
      const { connection } = lease;
      try {
        return {
          ...lease,
          handle: await connection.call<Buffer>(doing, (sftp, done) => request(sftp, path, done, connection)),
        };
      } catch (error) {
        throw doing.operation === 'write' ? await explained(error, connection, posix.dirname(path), doing) : error;
      }
    }, signal);
  }
}
