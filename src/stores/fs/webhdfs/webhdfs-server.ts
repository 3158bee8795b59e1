import type { Client } from 'webhdfs';
import { modeForOwner, type TargetAccess } from '../../../model/access.ts';
import type { EntryKind } from '../../../model/entry.ts';
import { hasKind } from '../../../model/ferry-error.ts';
import type { ServerLocation } from '../../../model/location.ts';
import { pathFrom } from '../../../model/relative-path.ts';
import { sharedAbortController } from '../../../util/concurrency.ts';
import type { RangeReader } from '../../contract.ts';
import { trustedCertificates } from '../../net/credentials.ts';
import { networkCause, TransientError, RESPONSE_TIMEOUT_MS, storeError, type Operation } from '../../net/errors.ts';
import { encodePath } from '../../net/http-client.ts';
import { HttpRange } from '../../net/http-range.ts';
import type { Reply } from '../../net/http-reply.ts';
import { textPathOf } from '../../net/names.ts';
import { hdfsAccess } from '../hdfs/permission.ts';
import type { FileServer, Found, Named, ServerAbilities, Writer, Writing } from '../server/file-server.ts';
import { Segments } from '../server/segments.ts';
import { NameNodes, ROOT_PATH, type Query } from './name-nodes.ts';
import { upload } from './webhdfs-upload.ts';

const KINDS: Readonly<Record<string, EntryKind>> = { FILE: 'file', DIRECTORY: 'directory', SYMLINK: 'symlink' };

interface Status {
  readonly pathSuffix: string;
  readonly type: string;
  readonly length: number;
  readonly modificationTime: number;
  readonly fileId?: number;
  readonly permission: string;
  readonly aclBit?: boolean;
  readonly ecBit?: boolean;
}

type Statuses = { FileStatuses: { FileStatus: Status[] } };

export class WebHdfsServer implements FileServer {
  readonly capabilities: ServerAbilities = {
    timePrecisionUs: 1000,
    concurrency: 8,
    partConcurrency: 2,
    isSequential: true,
  };
  readonly #nameNodes: NameNodes;
  readonly #tls: object;
  readonly #closing = sharedAbortController();

  constructor(location: ServerLocation) {
    this.#nameNodes = new NameNodes(location);
    this.#tls = trustedCertificates(location.connectionOptions);
  }

  requireName(operation: Operation): void {
    if (textPathOf(operation).includes(':'))
      throw storeError('invalid-name', 'a name in HDFS cannot hold a colon', operation);
  }

  async stat(operation: Operation, signal: AbortSignal): Promise<Found | undefined> {
    const status = await this.#status(operation, signal);
    return status && foundOf(status);
  }

  async *list(
    operation: Operation,
    cursor: string | undefined,
    signal: AbortSignal,
  ): AsyncGenerator<{ found: Named[]; cursor?: string }> {
    for (let after = cursor, hasMore = true; hasMore;) {
      const { statuses, remaining } = await this.#page(operation, after, signal);
      const last = statuses.at(-1)?.pathSuffix;
      if (last === '') throw storeError('conflict', 'it is not a directory', operation);
      hasMore = remaining > 0;
      if (hasMore && (last ?? after) === after) throw storeError('io', 'the listing makes no progress', operation);
      after = last ?? after;
      yield {
        found: statuses.map((status) => ({ name: pathFrom(status.pathSuffix), ...foundOf(status) })),
        cursor: after,
      };
    }
  }

  /** The length of a file that is being written is stale, and its status does not say that it is. */
  async requireReadable(operation: Operation, { sizeBytes }: Found, signal: AbortSignal): Promise<void> {
    const isOpen = await this.#nameNodes
      .call<{ LocatedBlocks?: { isUnderConstruction: boolean } }>(
        'GET',
        { op: 'GET_BLOCK_LOCATIONS', offset: '0', length: '1' },
        operation,
        signal,
      )
      .then(({ LocatedBlocks }) => LocatedBlocks?.isUnderConstruction)
      .catch(async (error: unknown) => {
        if (!hasKind(error, 'unsupported')) throw error;
        // A gateway may lack that operation. Then what lies past the end must tell.
        const reply = await this.#open({ offset: String(Math.max(0, sizeBytes - 1)) }, operation, signal);
        if (sizeBytes > 0) await reply.next(1);
        return (await reply.next().finally(() => reply.close())) !== undefined;
      });
    if (isOpen)
      throw storeError(
        'unsupported',
        'it is still being written; retry once its writer has closed it, or after hdfs debug recoverLease',
        operation,
      );
  }

  read(
    operation: Operation,
    offsetBytes: number,
    lengthBytes: number,
    _sizeBytes: number,
    signal: AbortSignal,
  ): RangeReader {
    const range = { offset: String(offsetBytes), length: String(lengthBytes) };
    return new HttpRange(
      offsetBytes,
      async () => ({ reply: await this.#open(range, operation, signal), positionBytes: offsetBytes }),
      operation,
      signal,
    );
  }

  async write(operation: Operation, { from, isPrivate }: Writing): Promise<Writer> {
    const { signal } = this.#closing;
    const nameNodes = this.#nameNodes;
    const create = { op: 'CREATE', createflag: 'CREATE,OVERWRITE,SYNC_BLOCK', ...(isPrivate && { permission: '600' }) };
    return new Segments(
      {
        send: async (offsetBytes, content) => {
          const [method, query] = offsetBytes === 0 ? ['PUT', create] : ['POST', { op: 'APPEND' }];
          const dataNode = await nameNodes.withFailover(operation, signal, (origin) =>
            nameNodes.dataNodeFor(origin, method, query, operation, signal),
          );
          if (!(dataNode instanceof URL))
            throw storeError('unavailable', 'the NameNode names no DataNode to write to', operation);
          const { status, text } = await upload(dataNode, method, content, this.#tls, operation).catch(
            namingUnknown(dataNode, operation),
          );
          if (status !== (offsetBytes === 0 ? 201 : 200)) throw nameNodes.refusal(status, text, operation);
        },
        // Nothing can be appended to an erasure-coded file.
        mayEnd: async () =>
          (await this.#status(operation, signal).then((status) => status && status.ecBit !== true)) ?? false,
        finish: (mtimeUs, access) =>
          this.setDirectoryMetadata(operation, mtimeUs, access, signal).then(() => this.stat(operation, signal)),
      },
      // HDFS only appends. What it holds past the checkpoint came from the same version, and has passed its checksums.
      from?.heldBytes,
    );
  }

  async makeDirectory(operation: Operation, signal: AbortSignal, isPrivate: boolean): Promise<void> {
    await this.#nameNodes.call('PUT', { op: 'MKDIRS', ...(isPrivate && { permission: '700' }) }, operation, signal);
  }

  setMode(operation: Operation, mode: number, signal: AbortSignal): Promise<void> {
    return this.#byPackage(operation, signal, (client, path, done) =>
      client.chmod(path, (mode & 0o1777).toString(8), done),
    );
  }

  /** It serves for files too. */
  async setDirectoryMetadata(
    operation: Operation,
    mtimeUs: number,
    access: TargetAccess | undefined,
    signal: AbortSignal,
  ): Promise<void> {
    const modificationtime = String(Math.max(0, Math.floor(mtimeUs / 1000)));
    await this.#nameNodes.call('PUT', { op: 'SETTIMES', modificationtime }, operation, signal);
    if (access === undefined) return;
    // A list that it has inherited would let those whom it names read it as soon as its group may.
    if ((await this.#status(operation, signal))?.aclBit)
      await this.#nameNodes.call('PUT', { op: 'REMOVEACL' }, operation, signal);
    await this.setMode(operation, modeForOwner(undefined, access), signal);
  }

  async rename(operation: Operation, to: string, signal: AbortSignal): Promise<void> {
    const destination = textPathOf({ ...operation, path: to });
    const answer = await this.#nameNodes.call<{ boolean?: boolean }>(
      'PUT',
      { op: 'RENAME', destination, renameoptions: 'OVERWRITE' },
      operation,
      signal,
    );
    if (answer.boolean === false) throw storeError('io', 'the NameNode refuses', operation);
  }

  remove(operation: Operation, signal: AbortSignal): Promise<void> {
    return this.#byPackage(operation, signal, (client, path, done) => client.unlink(path, false, done));
  }

  close(): void {
    this.#closing.abort();
    this.#nameNodes.http.close();
  }

  async #status(operation: Operation, signal: AbortSignal): Promise<Status | undefined> {
    try {
      const answer = await this.#nameNodes.call<{ FileStatus?: Status }>(
        'GET',
        { op: 'GETFILESTATUS' },
        operation,
        signal,
      );
      if (answer.FileStatus === undefined) throw storeError('io', 'the reply holds no status', operation);
      return answer.FileStatus;
    } catch (error) {
      if (hasKind(error, 'not-found', 'conflict')) return undefined;
      throw error;
    }
  }

  async #page(
    operation: Operation,
    after: string | undefined,
    signal: AbortSignal,
  ): Promise<{ statuses: Status[]; remaining: number }> {
    try {
      type Batch = { DirectoryListing: { partialListing: Statuses; remainingEntries: number } };
      const query = { op: 'LISTSTATUS_BATCH', ...(after && { startafter: after }) };
      const { partialListing, remainingEntries } = (await this.#nameNodes.call<Batch>('GET', query, operation, signal))
        .DirectoryListing;
      return { statuses: partialListing.FileStatuses.FileStatus, remaining: remainingEntries };
    } catch (error) {
      // Before Hadoop 2.8, a directory comes whole.
      if (!hasKind(error, 'unsupported')) throw error;
      const all = (await this.#nameNodes.call<Statuses>('GET', { op: 'LISTSTATUS' }, operation, signal)).FileStatuses
        .FileStatus;
      return {
        statuses: all.filter(({ pathSuffix }) => after === undefined || pathFrom(pathSuffix) > pathFrom(after)),
        remaining: 0,
      };
    }
  }

  #open(range: Query, operation: Operation, signal: AbortSignal): Promise<Reply> {
    return this.#nameNodes.withFailover(operation, signal, async (origin) => {
      const dataNode = await this.#nameNodes.dataNodeFor(origin, 'GET', { op: 'OPEN', ...range }, operation, signal);
      if (!(dataNode instanceof URL)) return dataNode;
      return this.#nameNodes
        .send(dataNode.origin, 'GET', dataNode.search, operation, signal)
        .catch(namingUnknown(dataNode, operation));
    });
  }

  /** The package's errors keep only their message, which is enough for calls that need no more than yes or no. */
  async #byPackage(
    operation: Operation,
    signal: AbortSignal,
    call: (client: Client, path: string, done: (error?: Error | null) => void) => void,
  ): Promise<void> {
    const { default: webhdfs } = await import('webhdfs');
    const path = encodePath(textPathOf(operation));
    const requestOptions = {
      ...this.#tls,
      qs: this.#nameNodes.login,
      proxy: false,
      followRedirect: false,
      timeout: RESPONSE_TIMEOUT_MS,
    };
    await this.#nameNodes.withFailover(operation, signal, (origin) => {
      const { protocol, hostname, port } = new URL(origin);
      const options = {
        protocol,
        host: hostname.replace(/^\[|\]$/g, ''),
        port: port || (protocol === 'https:' ? 443 : 80),
        path: ROOT_PATH,
      };
      return new Promise<void>((resolve, reject) => {
        call(webhdfs.createClient(options, requestOptions), path, (error) =>
          error ? reject(new TransientError('broken', networkCause(error).split('\n')[0]!, operation)) : resolve(),
        );
      });
    });
  }
}

function namingUnknown({ host }: URL, operation: Operation): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof TransientError && error.message.includes('host name'))) throw error;
    const remedy = 'if its name does not resolve here, give its address in the HostMap';
    throw storeError('unavailable', `DataNode ${host} is unknown; ${remedy}`, operation);
  };
}

function foundOf({ type, length, modificationTime, fileId, permission, aclBit }: Status): Found {
  const kind = KINDS[type] ?? 'special';
  return {
    kind,
    sizeBytes: kind === 'file' ? length : 0,
    mtimeUs: modificationTime * 1000,
    id: fileId,
    access: hdfsAccess(Number.parseInt(permission, 8), aclBit === true),
  };
}
