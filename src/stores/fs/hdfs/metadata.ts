// Reads and sets owners, modes, ACLs and extended attributes in HDFS. Hadoop's RPC and WebHDFS share these rules.

import { accessEntriesOf, aclOf, NO_ACL, type AclEntry } from '../../../model/acl.ts';
import { FerryError, hasKind, isStoreWide } from '../../../model/ferry-error.ts';
import {
  NO_XATTRS,
  type ExtendedMetadata,
  type Metadata,
  type TargetMetadata,
  type Xattrs,
} from '../../../model/metadata.ts';
import type { Owner } from '../../../model/owner.ts';
import { forEachConcurrently } from '../../../util/concurrency.ts';
import { changedError, storeError, TransientError, type Operation } from '../../net/errors.ts';
import { isText } from '../../net/names.ts';
import type { DirectoryEntry, FileStatus, ReadOptions } from '../file-system.ts';
import { setMetadata, type MetadataHolder } from '../set-metadata.ts';
import { MODE_BITS, OWNER_BITS } from './status.ts';

const LISTING_CONCURRENCY = 48;
/** A cluster that has ACLs or extended attributes turned off says so only in the text of its error. */
const ACLS_ARE_OFF = /ACL operation has been rejected/;
const XATTRS_ARE_OFF = /XAttr operation has been rejected/;

/** One request to the NameNode for each method. */
export interface MetadataRequests {
  status(operation: Operation, signal: AbortSignal): Promise<FileStatus | undefined>;
  getAcl(operation: Operation, signal: AbortSignal): Promise<AclEntry[]>;
  getXattrs(operation: Operation, signal: AbortSignal): Promise<[name: string, value: Buffer][]>;
  setOwner(operation: Operation, owner: Owner, signal: AbortSignal): Promise<unknown>;
  setMode(operation: Operation, mode: number, signal: AbortSignal): Promise<unknown>;
  setAcl(operation: Operation, entries: readonly AclEntry[], signal: AbortSignal): Promise<unknown>;
  removeDefaultAcl(operation: Operation, signal: AbortSignal): Promise<unknown>;
  /** Without a value, the attribute is removed. */
  setXattr(operation: Operation, name: string, value: Buffer | undefined, signal: AbortSignal): Promise<unknown>;
}

export class HdfsMetadata {
  readonly #requests: MetadataRequests;
  readonly #listsAll: boolean;
  readonly #listsOnlyOwners: boolean;
  readonly #showsAclSupport: boolean;
  #readsXattrs: boolean;
  /** It is undefined until the cluster has been asked. */
  #areAclsOff: boolean | undefined;

  constructor(
    requests: MetadataRequests,
    { showsMetadata = false, showsOwners = false, ignoresXattrs, showsAclSupport = false }: ReadOptions = {},
  ) {
    this.#requests = requests;
    this.#listsAll = showsMetadata;
    this.#listsOnlyOwners = showsOwners;
    this.#readsXattrs = !ignoresXattrs;
    this.#showsAclSupport = showsAclSupport;
  }

  /** Adds the ACL and the extended attributes to the metadata of a status. */
  async complete(operation: Operation, metadata: Metadata, signal: AbortSignal): Promise<Metadata> {
    return { ...(await this.#withAcl(operation, metadata, signal)), xattrs: await this.#readXattrs(operation, signal) };
  }

  /** Implements `stat`. Without `isExact`, it reads an ACL but no attributes. */
  async stat(operation: Operation, signal: AbortSignal, isExact = false): Promise<FileStatus | undefined> {
    const status = await this.#requests.status(operation, signal);
    if (status?.metadata === undefined || (!isExact && status.metadata.acl !== undefined)) return status;
    try {
      const { metadata } = status;
      if (!isExact) return { ...status, metadata: await this.#withAcl(operation, metadata, signal) };
      const all = await this.#completeIfAllowed(operation, metadata, signal);
      if (this.#showsAclSupport) this.#areAclsOff ??= !(await this.#supportsAcls(operation, signal));
      return { ...status, metadata: this.#areAclsOff ? { ...all, acl: undefined } : all };
    } catch (error) {
      if (hasKind(error, 'not-found')) return undefined;
      throw error;
    }
  }

  /**
   * An entry's version shows its mode and owner, so a listing needs its metadata only for the rest. An ACL decides who may
   * read the file, and is always read. Attributes cost a request for every entry.
   */
  async forListing(
    directoryPath: string,
    entries: readonly DirectoryEntry[],
    signal: AbortSignal,
  ): Promise<DirectoryEntry[]> {
    if (this.#listsOnlyOwners) return [...entries];
    const listed: DirectoryEntry[] = entries.map((entry) => ({ ...entry, metadata: undefined }));
    const unread = [...entries.entries()].filter(([, { metadata }]) => this.#listsAll || metadata?.acl === undefined);
    await forEachConcurrently(unread, LISTING_CONCURRENCY, async ([index, entry]) => {
      const operation = { verb: 'look up', path: `${directoryPath.replace(/\/$/, '')}/${entry.name}` };
      // The copy of an entry that has vanished, or may not be read, will find that out too.
      const metadata = await this.complete(operation, entry.metadata as Metadata, signal).catch((error: unknown) => {
        if (!hasKind(error, 'not-found', 'denied', 'conflict')) throw error;
        return entry.metadata;
      });
      listed[index] = { ...entry, metadata };
    });
    return listed;
  }

  /** `before` is the status of a file that has just been created, which has no attributes. Returns the new status. */
  async setOnNewFile(
    operation: Operation,
    before: FileStatus,
    target: TargetMetadata,
    signal: AbortSignal,
  ): Promise<FileStatus> {
    const metadata = before.metadata as Metadata;
    const all = { ...(await this.#withAcl(operation, metadata, signal)), xattrs: NO_XATTRS };
    return this.#set(operation, all, target, signal);
  }

  /** With an `identity`, it throws unless the path still has that. Returns the new status. */
  async set(
    operation: Operation,
    identity: string | undefined,
    target: TargetMetadata,
    signal: AbortSignal,
  ): Promise<FileStatus> {
    const before = await this.#requireStatus(operation, signal);
    if (identity !== undefined && before.identity !== identity) throw changedError(operation);
    return this.#set(
      operation,
      await this.#completeIfAllowed(operation, before.metadata as Metadata, signal),
      target,
      signal,
    );
  }

  async #set(operation: Operation, before: Metadata, target: TargetMetadata, signal: AbortSignal): Promise<FileStatus> {
    const extended = await setMetadata(this.#holderOf(operation, target, signal), before, target);
    const status = await this.#requireStatus(operation, signal);
    return { ...status, metadata: { ...(status.metadata as Metadata), ...extended } };
  }

  #holderOf(operation: Operation, { kind }: TargetMetadata, signal: AbortSignal): MetadataHolder {
    const requests = this.#requests;
    const readModeAndOwner = async (): Promise<Metadata> =>
      (await this.#requireStatus(operation, signal)).metadata as Metadata;
    return {
      hasNames: true,
      readModeAndOwner,
      trySetOwner: (owner) => ignoreRefusal(requests.setOwner(operation, owner, signal)),
      trySetMode: (mode) => ignoreRefusal(requests.setMode(operation, mode & MODE_BITS, signal)),
      extended: {
        read: async (): Promise<ExtendedMetadata> => {
          const { acl, xattrs } = await this.#completeIfAllowed(operation, await readModeAndOwner(), signal);
          return { acl, xattrs };
        },
        trySetAcl: async (acl, mode) => {
          // A new ACL without default entries would leave the old ones in place.
          if (kind === 'directory') await ignoreRefusal(requests.removeDefaultAcl(operation, signal));
          const entries = [...accessEntriesOf(acl, mode), ...acl.filter(({ isDefault }) => isDefault)];
          await ignoreRefusal(requests.setAcl(operation, entries, signal));
        },
        async trySetXattr(name, value) {
          const bytes = value === undefined ? undefined : Buffer.from(value, 'base64');
          if (/^(user|trusted)\./.test(name) && isText(name))
            await ignoreRefusal(requests.setXattr(operation, name, bytes, signal));
        },
      },
    };
  }

  /** Only those who may read a file may read its attributes. */
  async #completeIfAllowed(operation: Operation, metadata: Metadata, signal: AbortSignal): Promise<Metadata> {
    try {
      return await this.complete(operation, metadata, signal);
    } catch (error) {
      if (!hasKind(error, 'denied')) throw error;
      return this.#withAcl(operation, metadata, signal);
    }
  }

  async #requireStatus(operation: Operation, signal: AbortSignal): Promise<FileStatus> {
    const status = await this.#requests.status(operation, signal);
    if (status === undefined) throw storeError('not-found', 'no such file in HDFS', operation);
    return status;
  }

  async #withAcl(operation: Operation, metadata: Metadata, signal: AbortSignal): Promise<Metadata> {
    if (metadata.acl !== undefined) return metadata;
    try {
      return { ...metadata, acl: aclOf(await this.#requests.getAcl(operation, signal)) };
    } catch (error) {
      if (!(error instanceof FerryError) || !ACLS_ARE_OFF.test(error.detail)) throw error;
      return { ...metadata, mode: metadata.mode & OWNER_BITS, acl: NO_ACL, hasHiddenAcl: true };
    }
  }

  async #supportsAcls(operation: Operation, signal: AbortSignal): Promise<boolean> {
    try {
      await this.#requests.getAcl(operation, signal);
      return true;
    } catch (error) {
      if (!isTurnedOff(error, ACLS_ARE_OFF)) throw error;
      return false;
    }
  }

  async #readXattrs(operation: Operation, signal: AbortSignal): Promise<Xattrs | undefined> {
    if (!this.#readsXattrs) return undefined;
    try {
      const pairs = await this.#requests.getXattrs(operation, signal);
      return pairs.length === 0
        ? NO_XATTRS
        : Object.fromEntries(pairs.map(([name, value]) => [name, value.toString('base64')]));
    } catch (error) {
      if (!isTurnedOff(error, XATTRS_ARE_OFF)) throw error;
      this.#readsXattrs = false;
      return undefined;
    }
  }
}

function isTurnedOff(error: unknown, message: RegExp): boolean {
  return error instanceof FerryError && (error.kind === 'unsupported' || message.test(error.detail));
}

/** A refusal shows when the metadata is read back. */
async function ignoreRefusal(request: Promise<unknown>): Promise<void> {
  try {
    await request;
  } catch (error) {
    const isRefusal = error instanceof FerryError && !(error instanceof TransientError) && !isStoreWide(error);
    if (!isRefusal || hasKind(error, 'not-found')) throw error;
  }
}
