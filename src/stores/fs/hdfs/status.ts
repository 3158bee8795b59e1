// Turns what a NameNode says about a path into ferry's status. Hadoop's RPC and WebHDFS share these rules.

import { NO_ACL } from '../../../model/acl.ts';
import type { EntryKind } from '../../../model/entry.ts';
import { hdfsVersionOf } from '../../../model/hdfs-version.ts';
import { principalOf } from '../../../model/owner.ts';
import type { Metadata } from '../../../model/metadata.ts';
import { CRC32C } from '../../../util/crc.ts';
import type { FileStatus } from '../file-system.ts';
import type { FileStatus as StatusMessage } from './messages.ts';

export const STILL_BEING_WRITTEN = 'it is still being written';

const KINDS: Readonly<Record<number, EntryKind>> = { 1: 'directory', 2: 'file', 3: 'symlink' };
/** Hadoop 3 marks a file that has an ACL in the flags of its status. Hadoop 2 sets a bit above the mode. */
const HAS_ACL_FLAG = 1;
const HAS_ACL_BIT = 1 << 12;

/** HDFS has the sticky bit, and no set-id bits. */
export const MODE_BITS = 0o1777;
export const OWNER_BITS = 0o1700;

export interface Inode {
  readonly kind: EntryKind;
  readonly length: number;
  readonly mtimeMs: number;
  /** Some gateways give no id. */
  readonly id: number | undefined;
  readonly permissionBits: number;
  readonly hasAcl: boolean;
  readonly owner: string;
  readonly group: string;
}

/** Neighbours mostly have the same metadata, so the last digest is kept. */
let lastMetadata = { text: '', digest: 0 };

export function statusOfInode(inode: Inode): FileStatus {
  const { kind, id } = inode;
  const sizeBytes = kind === 'file' ? inode.length : 0;
  const mtimeUs = inode.mtimeMs * 1000;
  const metadata = metadataOf(inode);
  if (!id) return { kind, sizeBytes, mtimeUs, metadata };
  // Catalogues store this digest. The other bits of a file with an ACL are compared along with that.
  const text = `${inode.hasAcl ? metadata.mode & OWNER_BITS : metadata.mode} ${inode.hasAcl} ${inode.owner} ${inode.group}`;
  if (text !== lastMetadata.text) lastMetadata = { text, digest: CRC32C.of(Buffer.from(text)) };
  const versionNumber = hdfsVersionOf(id, lastMetadata.digest);
  return {
    kind,
    sizeBytes,
    mtimeUs,
    metadata,
    versionNumber,
    fileId: String(id),
    identity: `${id}:${sizeBytes}:${mtimeUs}`,
  };
}

export function statusOf(message: StatusMessage): FileStatus {
  return statusOfInode({
    kind: KINDS[message.type] ?? 'special',
    length: message.length.toNumber(),
    mtimeMs: message.mtimeMs.toNumber(),
    id: message.id.toNumber(),
    permissionBits: message.permission?.bits ?? 0,
    hasAcl: hasAcl(message),
    owner: message.owner,
    group: message.group,
  });
}

export function hasAcl({ flags, permission }: StatusMessage): boolean {
  return (flags & HAS_ACL_FLAG) !== 0 || ((permission?.bits ?? 0) & HAS_ACL_BIT) !== 0;
}

/** A status only says whether there is an ACL, so the field is absent if there is one. */
function metadataOf(inode: Inode): Metadata {
  const owner = inode.owner ? { user: principalOf(inode.owner), group: principalOf(inode.group) } : undefined;
  return { mode: inode.permissionBits & MODE_BITS, owner, acl: inode.hasAcl ? undefined : NO_ACL };
}
