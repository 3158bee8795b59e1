import type { Operation } from '../../net/errors.ts';
import type { Lease } from '../server/connections.ts';
import type { Session } from './session.ts';

/** An open file or directory, with the lease on the connection that it is open on. */
export interface OpenHandle extends Lease<Session> {
  readonly handle: Buffer;
}

export function closeHandle({ connection, handle, release }: OpenHandle, operation: Operation): Promise<void> {
  return connection.call(operation, (sftp, done) => sftp.close(handle, done)).finally(release);
}
