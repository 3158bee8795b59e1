import { isUtf8 } from 'node:buffer';
import { posix } from 'node:path';
import type { FileEntryWithStats, InputAttributes, OpenMode, SFTPWrapper, Stats } from 'ssh2';
import type { TargetAccess } from '../../../model/access.ts';
import { escapeLine } from '../../../model/escape.ts';
import { hasKind, type FerryError } from '../../../model/ferry-error.ts';
import type { ServerLocation } from '../../../model/location.ts';
import { pathFrom } from '../../../model/relative-path.ts';
import type { SymbolicLink, RangeReader } from '../../contract.ts';
import { TransientError, storeError, ignoreUnlessTransient, type Operation } from '../../net/errors.ts';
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
  readonly capabilities: ServerAbilities = { timePrecisionUs: 1e6, concurrency: 64, partConcurrency: 2 };
  readonly #sessions: Connections<Session>;
  /** For a large file that is written far away. */
  readonly #handlesEach: number;

  constructor(location: ServerLocation, side: string) {
    const policy = {
      connections: SESSIONS,
      leasesEach: location.connectionOptions.maxOpenFiles ?? Infinity,
      idleMs: IDLE_MS,
    };
    this.#sessions = new Connections(location, side, policy, () => Session.open(location, side));
    this.#handlesEach = location.connectionOptions.maxOpenFiles === undefined ? SESSIONS : 1;
  }

  requireName(operation: Operation): void {
    textPathOf(operation);
  }

  async stat(operation: Operation, signal: AbortSignal, confirmAbsent = false): Promise<Found | undefined> {
    try {
      const found = foundOf(
        await this.#call<Stats>(operation, signal, (sftp, path, done) =>
          sftp[operation.followsLink ? 'stat' : 'lstat'](path, done),
        ),
      );
      if (confirmAbsent && found.lacksAttributes)
        throw storeError('unsupported', 'the server does not give its kind, size and time', operation);
      return found;
    } catch (error) {
      if (!hasKind(error, 'not-found')) throw error;
      // A name that was garbled in the listing is not found either, and its file has not vanished.
      if (confirmAbsent && textPathOf(operation).includes(REPLACEMENT))
        throw storeError('invalid-name', 'the name is not UTF-8, and ferry cannot ask for it over SFTP', operation);
      return undefined;
    }
  }

  async *list(operation: Operation, _cursor: unknown, signal: AbortSignal): AsyncGenerator<{ found: Named[] }> {
    const directory = await this.#open(operation, signal, (sftp, path, done) => sftp.opendir(path, done)).catch(
      async (error: unknown) => {
        if (hasKind(error, 'not-found') && (await this.stat(operation, signal, true)))
          throw storeError('conflict', 'it is not a directory', operation);
        throw error;
      },
    );
    const { connection, handle } = directory;
    const readSome = (): Promise<FileEntryWithStats[] | undefined> =>
      connection.call(operation, (sftp, done) =>
        sftp.readdir(handle, (error?: Error & { code?: unknown }, names?: FileEntryWithStats[]) =>
          done(error?.code === END_OF_FILE ? undefined : error, names),
        ),
      );
    const lookUp = (name: string): Promise<Stats> =>
      connection.call(operation, (sftp, done) =>
        sftp.lstat(`${textPathOf(operation).replace(/\/$/, '')}/${name}`, done),
      );
    const describe = async ({ filename, attrs }: FileEntryWithStats): Promise<Named> => {
      const listed = foundOf(attrs);
      const asked = listed.lacksAttributes ? await lookUp(filename).catch(ignoreUnlessTransient) : undefined;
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
          const { name, kind, lacksAttributes } = named;
          isEmpty = false;
          if (name.includes(REPLACEMENT_BYTES) && garbled.size === garbled.add(name).size)
            fault ??= storeError('invalid-name', TWINS, operation);
          // It may be a directory, whose files nobody would miss if it were skipped or filtered out.
          else if (lacksAttributes && kind !== 'file')
            fault ??= storeError(
              'unsupported',
              `the server does not say what ${escapeLine(Buffer.from(name, 'latin1'))} is`,
              operation,
            );
          else found.push(named);
        }
        yield { found };
      }
      // OpenSSH leaves out the names that it cannot look up, so a directory that may be read but not searched seems empty.
      if (isEmpty)
        await lookUp('.').catch((error: unknown) =>
          hasKind(error, 'denied') ? Promise.reject(error) : ignoreUnlessTransient(error),
        );
    } finally {
      await closeFile(directory, operation).catch(() => {});
    }
    if (fault !== undefined) throw fault;
  }

  read(
    operation: Operation,
    offsetBytes: number,
    lengthBytes: number,
    _sizeBytes: number,
    signal: AbortSignal,
  ): RangeReader {
    return new SftpRange(() => this.#openFile(operation, 'r', {}, signal), offsetBytes, lengthBytes, operation, signal);
  }

  async write(operation: Operation, { from, isPrivate }: Writing, signal: AbortSignal): Promise<Writer> {
    const open = (): Promise<OpenFile> =>
      this.#openFile(operation, from ? 'r+' : 'wx', isPrivate ? { mode: 0o600 } : {}, signal);
    const file = await open().catch(async (error: unknown) => {
      if (from || error instanceof TransientError || !hasKind(error, 'io')) throw error;
      // An OPEN whose reply was lost has made the file, which would be in the way of every later one.
      await this.remove(operation, signal);
      return open();
    });
    const openAgain = (): Promise<OpenFile> => this.#openFile(operation, 'r+', {}, signal);
    return new SftpWriter(file, operation, Array<typeof openAgain>(this.#handlesEach - 1).fill(openAgain));
  }

  makeDirectory(operation: Operation, signal: AbortSignal, isPrivate: boolean): Promise<void> {
    return this.#call(operation, signal, (sftp, path, done) =>
      sftp.mkdir(path, isPrivate ? { mode: 0o700 } : {}, done),
    );
  }

  setMode(operation: Operation, mode: number, signal: AbortSignal): Promise<void> {
    return this.#call(operation, signal, (sftp, path, done) => sftp.setstat(path, { mode }, done));
  }

  setDirectoryMetadata(
    operation: Operation,
    mtimeUs: number,
    access: TargetAccess | undefined,
    signal: AbortSignal,
  ): Promise<void> {
    const target: AttributeTarget = {
      stat: () => this.#call<Stats>(operation, signal, (sftp, path, done) => sftp.stat(path, done)),
      set: (attributes) => this.#call(operation, signal, (sftp, path, done) => sftp.setstat(path, attributes, done)),
    };
    return setAttributes(target, mtimeUs, access);
  }

  async realPath(operation: Operation, signal: AbortSignal): Promise<string> {
    return pathFrom(await this.#call<string>(operation, signal, (sftp, path, done) => sftp.realpath(path, done)));
  }

  async readLink(operation: Operation, signal: AbortSignal): Promise<Buffer> {
    const target = await this.#call<string>(operation, signal, (sftp, path, done) => sftp.readlink(path, done));
    if (target.includes(REPLACEMENT)) throw storeError('invalid-name', TARGET_NOT_TEXT, operation);
    return Buffer.from(target);
  }

  async makeLink(operation: Operation, { target, mtimeUs, owner }: SymbolicLink, signal: AbortSignal): Promise<void> {
    if (!isUtf8(target)) throw storeError('invalid-name', TARGET_NOT_TEXT, operation);
    // A request whose reply was lost may have made it.
    await this.remove(operation, signal);
    await this.#call(operation, signal, (sftp, path, done) => sftp.symlink(target.toString(), path, done)).catch(
      (error: unknown) =>
        Promise.reject(hasKind(error, 'unsupported') ? storeError('unsupported', NO_LINKS, operation) : error),
    );
    // Only OpenSSH can change a link, and not what it leads to.
    for (const attributes of [timesOf(mtimeUs), ...(owner === undefined ? [] : [owner])]) {
      await this.#call(operation, signal, (sftp, path, done, session) =>
        session.has('lsetstat') ? (sftp as WithLinkAttributes).ext_openssh_lsetstat(path, attributes, done) : done(),
      ).catch(ignoreUnlessTransient);
    }
  }

  /** OpenSSH opens a directory as it does a file. A server that does not has no way to sync one. */
  async syncDirectory(operation: Operation, signal: AbortSignal): Promise<void> {
    const path = textPathOf(operation);
    await this.#sessions.use(async (session) => {
      if (!session.has('fsync')) return;
      const handle = await session
        .call<Buffer>(operation, (sftp, done) => sftp.open(path, 'r', done))
        .catch(ignoreUnlessTransient);
      if (handle === undefined) return;
      await session
        .call(operation, (sftp, done) => sftp.ext_openssh_fsync(handle, done))
        .finally(() => session.call(operation, (sftp, done) => sftp.close(handle, done)));
    }, signal);
  }

  rename(operation: Operation, to: string, signal: AbortSignal, onSend?: () => void): Promise<void> {
    const target = textPathOf({ ...operation, path: to });
    return this.#call(operation, signal, (sftp, path, done, session) => {
      onSend?.();
      sftp[session.has('posix-rename') ? 'ext_openssh_rename' : 'rename'](path, target, done);
    });
  }

  async remove(operation: Operation, signal: AbortSignal): Promise<void> {
    await this.#call(operation, signal, (sftp, path, done) => sftp.unlink(path, done)).catch((error: unknown) => {
      if (!hasKind(error, 'not-found')) throw error;
    });
  }

  close(): void {
    this.#sessions.close();
  }

  async #call<Value = void>(operation: Operation, signal: AbortSignal, request: Request<Value>): Promise<Value> {
    const path = textPathOf(operation);
    return this.#sessions.use(
      (session) => session.call<Value>(operation, (sftp, done) => request(sftp, path, done, session)),
      signal,
    );
  }

  #openFile(operation: Operation, mode: OpenMode, attributes: InputAttributes, signal: AbortSignal): Promise<OpenFile> {
    return this.#open(operation, signal, (sftp, path, done) => sftp.open(path, mode, attributes, done));
  }

  async #open(operation: Operation, signal: AbortSignal, request: Request<Buffer>): Promise<OpenFile> {
    const path = textPathOf(operation);
    return this.#sessions.hold(async (lease) => {
      const { connection } = lease;
      try {
        return {
          ...lease,
          handle: await connection.call<Buffer>(operation, (sftp, done) => request(sftp, path, done, connection)),
        };
      } catch (error) {
        throw operation.verb === 'write' ? await explained(error, connection, posix.dirname(path), operation) : error;
      }
    }, signal);
  }
}
