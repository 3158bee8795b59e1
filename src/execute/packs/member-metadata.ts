// What a pack holds of a file's metadata.

import { NO_EXTENDED_METADATA, NO_XATTRS, type Metadata, type TargetMetadata } from '../../model/metadata.ts';
import type { Owner } from '../../model/owner.ts';
import { aclFor, modeFor, SET_ID_BITS, xattrsFor } from '../../model/permissions.ts';
import type { FileStat } from '../../stores/contract/store.ts';
import { metadataSignatureOf } from '../../util/metadata-signature.ts';
import type { ShardContext } from '../context.ts';

const ROOT_OWNER: Owner = { user: 0, group: 0 };
const DEFAULT_MODES = { file: 0o644, directory: 0o755, symlink: 0o777 };

/** A pack can hold metadata even where the destination itself cannot. */
export function memberTargetFor(
  { settings, targets }: ShardContext,
  original: Metadata | undefined,
  kind: TargetMetadata['kind'],
): TargetMetadata | undefined {
  return original === undefined || settings.preserve.includes('none') ? undefined : targets.targetFor(original, kind);
}

/** Returns the metadata for a member's header. It is narrowed as that of any copy is. */
export function memberMetadataFor(target: TargetMetadata | undefined, kind: TargetMetadata['kind']): Metadata {
  if (target === undefined) return { mode: DEFAULT_MODES[kind], owner: ROOT_OWNER, ...NO_EXTENDED_METADATA };
  const owner = (target.keepsOwner && target.original.owner) || ROOT_OWNER;
  const acl = aclFor(owner, target);
  // Where a name is unknown, tar gives the file to root, whose rights a set-id bit would then grant.
  const hasName = typeof owner.user === 'string' || typeof owner.group === 'string';
  const mode = modeFor({ owner, acl }, target) & ~(hasName ? SET_ID_BITS : 0);
  return { mode, owner, acl, xattrs: xattrsFor(owner, target) ?? NO_XATTRS };
}

/** Whether a member has the metadata that a new one would get. It cannot be changed in place. */
export function hasMemberMetadata(context: ShardContext, original: FileStat, member: FileStat): boolean {
  const wanted = memberMetadataFor(memberTargetFor(context, original.metadata, 'file'), 'file');
  return metadataSignatureOf(member.metadata) === metadataSignatureOf(wanted);
}
