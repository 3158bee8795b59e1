import type { SFTPWrapper } from 'ssh2';
import type { ServerLocation } from '../../../model/location.ts';
import type { Operation } from '../../net/errors.ts';
import { textPathOf } from '../../net/names.ts';
import { ConnectionPool } from '../server/connections.ts';
import type { OpenHandle } from './open-handle.ts';
import { Session } from './session.ts';

/** OpenSSH lets each channel have 2 MiB in flight, and starts to refuse connections when ten log in at once. */
export const SESSIONS_PER_THREAD = 4;
const IDLE_MS = 10_000;

/** Sends one request about `path`, and passes its reply to `done`. */
type Request<Value> = (
  sftp: SFTPWrapper,
  path: string,
  done: (error?: Error | null, value?: Value) => void,
  session: Session,
) => void;

/** One thread's SFTP sessions with a server. A request that meets a transient error is sent again. */
export class SessionPool extends ConnectionPool<Session> {
  constructor(location: ServerLocation, side: string) {
    const limits = {
      maxConnections: SESSIONS_PER_THREAD,
      maxLeasesPerConnection: location.connectionOptions.maxOpenFiles ?? Infinity,
      exemptsBriefWork: true,
      idleMs: IDLE_MS,
    };
    super(location, side, limits, () => Session.open(location, side));
  }

  async call<Value = void>(operation: Operation, signal: AbortSignal, request: Request<Value>): Promise<Value> {
    const path = textPathOf(operation);
    return this.use(
      (session) => session.call<Value>(operation, (sftp, done) => request(sftp, path, done, session)),
      signal,
    );
  }

  /**
   * Sends a request that returns a handle, which the caller must close. `explain` may replace an error with a better
   * one.
   */
  async open(
    operation: Operation,
    signal: AbortSignal,
    request: Request<Buffer>,
    explain?: (error: unknown, session: Session) => Promise<unknown>,
  ): Promise<OpenHandle> {
    const path = textPathOf(operation);
    return this.hold(async (lease) => {
      const session = lease.connection;
      try {
        const handle = await session.call<Buffer>(operation, (sftp, done) => request(sftp, path, done, session));
        return { ...lease, handle };
      } catch (error) {
        throw explain === undefined ? error : await explain(error, session);
      }
    }, signal);
  }
}
