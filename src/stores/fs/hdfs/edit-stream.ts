// HDFS's change feed: the NameNode's stream of edits, which only a superuser may read.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Change } from '../../../model/change-feed.ts';
import { FerryError, hasKind, isStoreWide } from '../../../model/ferry-error.ts';
import type { HdfsLocation } from '../../../model/location.ts';
import { pathFrom, ROOT, type RelativePath } from '../../../model/relative-path.ts';
import type { ChangeFeed, ChangePage } from '../../contract/source.ts';
import { FolderOperations } from '../operation.ts';
import { Cluster } from './cluster.ts';
import { decode, type Edits } from './messages.ts';
import { ON_CLUSTER } from './name-node/name-node.ts';
import { wasCausedBy } from './name-node/remote-errors.ts';

const EVENTS = { create: 0, close: 1, append: 2, rename: 3, metadata: 4, unlink: 5, truncate: 6 };
const METADATA_TYPES = { times: 0, replication: 1 };
/** Asked for an edit that lies in the future, a NameNode only says how far it has synced. */
const FUTURE_TXID = Number.MAX_SAFE_INTEGER;
const NO_EDIT = -1;
/** A NameNode shows no edits while it finishes a segment of its log, or changes to standby. */
const EMPTY_REPLY = { tries: 5, pauseMs: 200 };

export class EditStream implements ChangeFeed {
  readonly #cluster: Cluster;
  /** The job's folder, which ends with `/`. */
  readonly #prefix: string;

  constructor(location: HdfsLocation) {
    this.#cluster = new Cluster(location, 'src');
    this.#prefix = pathFrom(location.prefix);
  }

  /** An edit that is not synced yet can be lost in a failover, and another edit then gets its number. */
  async head(signal: AbortSignal): ReturnType<ChangeFeed['head']> {
    const { nameNode, location } = this.#cluster;
    if (/\/\.(snapshot|reserved)\//.test(this.#prefix)) throw noFeedError('the edit stream does not cover srcPrefix');
    const position = (await this.#editsFrom(FUTURE_TXID, signal)).syncTxid.toNumber();
    if (position <= 0) throw noFeedError('the NameNode has not begun its edit stream');
    const top = await nameNode.status(new FolderOperations(location.prefix).on('look up', ROOT), signal);
    return { position, folderId: String(top?.id) };
  }

  async changesAfter(position: number, signal: AbortSignal): Promise<ChangePage> {
    for (let tries = 1; ; tries += 1) {
      const { firstTxid, lastTxid, syncTxid, batches } = await this.#editsFrom(position + 1, signal);
      if (syncTxid.toNumber() === position) return { changes: [], position, isAtEnd: true };
      if (firstTxid.toNumber() === position + 1) {
        const changes = batches.flatMap(({ events }) =>
          events.flatMap(({ type, content }) => this.#changesIn(type, content)),
        );
        return { changes, position: lastTxid.toNumber(), isAtEnd: lastTxid.equals(syncTxid) };
      }
      if (firstTxid.toNumber() !== NO_EDIT || tries === EMPTY_REPLY.tries)
        throw noFeedError('the NameNode no longer has all the edits since the last run');
      await sleep(EMPTY_REPLY.pauseMs, undefined, { signal });
    }
  }

  /** A Router has no edit stream of its own, and that is the only way to tell it from a NameNode. */
  isRouter(signal: AbortSignal): Promise<boolean> {
    return this.#editsFrom(FUTURE_TXID, signal).then(
      () => false,
      (error: unknown) => wasCausedBy((error as Error).cause, 'UnsupportedOperationException'),
    );
  }

  close(): void {
    this.#cluster.close();
  }

  async #editsFrom(txid: number, signal: AbortSignal): Promise<Edits> {
    try {
      return (await this.#cluster.nameNode.call('getEditsFromTxid', { txid }, ON_CLUSTER, signal)).edits;
    } catch (error) {
      if (!(error instanceof FerryError) || (isStoreWide(error) && !wasCausedBy(error, 'RpcNoSuchMethodException')))
        throw error;
      if (hasKind(error, 'denied')) throw noFeedError("only HDFS's superuser may read its edit stream", error);
      throw noFeedError(`the edit stream cannot be read (${error.detail})`, error);
    }
  }

  #changesIn(type: number, content: Buffer): Change[] {
    switch (type) {
      case EVENTS.create:
        return this.#changeAt(decode('CreateEvent', content).path, false);
      case EVENTS.close:
      case EVENTS.append:
      case EVENTS.truncate:
        return this.#changeAt(decode('PathEvent', content).path, false);
      case EVENTS.unlink:
        return this.#changeAt(decode('PathEvent', content).path, true);
      case EVENTS.rename: {
        const { path, newPath } = decode('RenameEvent', content);
        return [...this.#changeAt(path, true), ...this.#changeAt(newPath, true)];
      }
      case EVENTS.metadata: {
        const event = decode('MetadataEvent', content);
        // Each read of a file may set its access time, also ferry's own.
        const isAccessTime = event.type === METADATA_TYPES.times && event.mtimeMs.toNumber() === -1;
        return isAccessTime || event.type === METADATA_TYPES.replication ? [] : this.#changeAt(event.path, false);
      }
      default:
        return [{ path: ROOT, coversSubtree: true }];
    }
  }

  /** A rename or a deletion of a directory above the job's folder changes all of that folder. */
  #changeAt(fullPath: Buffer, coversSubtree: boolean): Change[] {
    const asFolder = `${pathFrom(fullPath)}/`.replace(/\/+/g, '/');
    if (asFolder.startsWith(this.#prefix))
      return [{ path: asFolder.slice(this.#prefix.length, -1) as RelativePath, coversSubtree }];
    return coversSubtree && this.#prefix.startsWith(asFolder) ? [{ path: ROOT, coversSubtree }] : [];
  }
}

function noFeedError(detail: string, cause?: unknown): FerryError {
  return new FerryError('unsupported', detail, { cause });
}
