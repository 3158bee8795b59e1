// Finds what a copy lacks of its original, and says what its outcome must record of both.

import type { Entry } from '../model/entry.ts';
import { keepsHardLinks, keepsMetadata, writesManifest } from '../model/job-policy.ts';
import { sourcePrefixOf, type JobSettings } from '../model/job.ts';
import { escapeLine } from '../model/escape.ts';
import { isBucket } from '../model/location.ts';
import { formatDescription, sourceAddressOf, type Description } from '../model/manifest.ts';
import { hasAcl, hasXattrs, preserves, type Feature, type Metadata, type TargetMetadata } from '../model/metadata.ts';
import { ONLY_IN_MANIFEST, type RecordedMetadata } from '../model/outcome.ts';
import { CAPABILITY, findLacking, hasModeAsSet } from '../model/permissions.ts';
import type { StoreProfiles } from '../model/store-profile.ts';
import { featuresOf } from '../model/store-types.ts';
import type { MetadataTargets } from '../stores/metadata-targets.ts';
import { metadataSignatureOf, sourceSignatureOf } from '../util/metadata-signature.ts';
import { notPreservedError } from './not-preserved.ts';

const NOTHING: readonly Feature[] = [];
const OPEN_TO_ALL = 0o055;

/** An entry of the source, as it has just been read. */
export interface Original {
  readonly kind: Description['type'];
  readonly metadata: Metadata | undefined;
  readonly linkKey?: string;
  readonly hasHoles?: boolean;
  /** It takes less space than its copy, but may only be compressed. The manifest notes that, and no count does. */
  readonly mayHaveHoles?: boolean;
  /** A symbolic link's target. Only a manifest needs it. */
  readonly target?: Buffer;
}

export interface Copy {
  readonly metadata?: Metadata;
  readonly hasHoles?: boolean;
  /** It could not be made a hard link to the copy of its other names. */
  readonly isUnlinked?: boolean;
  /** It is a symbolic link that the destination cannot hold. */
  readonly isOnlyInManifest?: boolean;
  /** The overwrite policy has kept it as it was, so it need not have what `preserve` names. */
  readonly isForeign?: boolean;
}

export interface Recording {
  readonly notKept: readonly Feature[];
  readonly metadata: RecordedMetadata | undefined;
}

export class MetadataRecorder {
  readonly keepsHardLinks: boolean;
  readonly writesManifest: boolean;
  readonly #settings: JobSettings;
  readonly #targets: MetadataTargets;
  readonly #keepsMetadata: boolean;
  /** Neighbours mostly have the same description, which is slow to format. */
  #lastDescription = { key: '', text: '' };

  constructor(settings: JobSettings, { profiles, targets }: { profiles: StoreProfiles; targets: MetadataTargets }) {
    this.#settings = settings;
    this.#targets = targets;
    this.#keepsMetadata = keepsMetadata(settings);
    this.keepsHardLinks = keepsHardLinks(settings, profiles);
    this.writesManifest = writesManifest(settings, profiles);
  }

  /** It throws if the copy lacks something that `preserve` names. `target` is what the job has tried to give it. */
  record(entry: Entry, original: Original, copy: Copy, target: TargetMetadata | undefined): Recording {
    if (!this.#keepsMetadata && !this.writesManifest) return { notKept: NOTHING, metadata: undefined };
    const lacks = this.#lacking(original, copy, target);
    const notKept = lacks.length === 0 ? NOTHING : this.#countedAmong(lacks, original, copy);
    if (notKept.length > 0 && !copy.isForeign && !isBareDirectory(original, copy))
      this.#requirePreserved(notKept, copy, target);
    const source = sourceSignatureOf(entry, original.metadata);
    const copySignature = this.#keepsMetadata ? metadataSignatureOf(copy.metadata) : undefined;
    return {
      notKept,
      metadata: {
        source,
        copy: copy.isOnlyInManifest ? ONLY_IN_MANIFEST : copySignature,
        description: this.writesManifest ? this.#describe(entry, original, lacks, source) : undefined,
      },
    };
  }

  #lacking(original: Original, copy: Copy, target: TargetMetadata | undefined): Feature[] {
    const { kind, metadata } = original;
    const wanted = target ?? (metadata && this.#targets.targetFor(metadata, kind));
    // What a copy that was given no metadata has in common with its original is mere chance.
    const lacks =
      wanted === undefined
        ? []
        : findLacking((target && copy.metadata) ?? { mode: ~wanted.original.mode & 0o777 }, wanted);
    if (original.linkKey !== undefined && (copy.isUnlinked || copy.isOnlyInManifest || !this.keepsHardLinks))
      lacks.push('hardlinks');
    if ((original.hasHoles || original.mayHaveHoles) && !copy.hasHoles) lacks.push('sparse');
    if (copy.isOnlyInManifest) lacks.push('symlink');
    return lacks;
  }

  /** A lost ACL or set-id bit changes who may use the copy, so it counts whenever the job keeps modes. */
  #countedAmong(lacks: readonly Feature[], original: Original, copy: Copy): readonly Feature[] {
    const { preserve, destination } = this.#settings;
    const { hasHoles, metadata } = original;
    if (copy.isOnlyInManifest) return ['symlink'];
    if (!this.#keepsMetadata) return NOTHING;
    const counted = lacks.filter(
      (feature) =>
        (feature !== 'sparse' || hasHoles) &&
        (preserves(preserve, feature === 'acl' || feature === 'setid' ? 'mode' : feature) ||
          (feature === 'setid' && preserves(preserve, 'xattr') && metadata?.xattrs?.[CAPABILITY] !== undefined)),
    );
    if (!isBareDirectory(original, copy)) return counted;
    // A directory that is made again from a bucket is open to all, so only one that was not has lost something.
    const isPrivate = metadata !== undefined && ((metadata.mode & OPEN_TO_ALL) !== OPEN_TO_ALL || hasAcl(metadata));
    return isBucket(destination) && isPrivate ? counted.filter((each) => each === 'mode' || each === 'acl') : NOTHING;
  }

  /** A job file may name what its kind of destination cannot hold only if the manifest holds that. */
  #requirePreserved(notKept: readonly Feature[], { metadata }: Copy, target: TargetMetadata | undefined): void {
    const { preserve, destination } = this.#settings;
    const isNarrowedOnly = metadata !== undefined && target !== undefined && hasModeAsSet(metadata, target);
    const missing = notKept.find(
      (feature) =>
        feature !== 'symlink' &&
        preserve.includes(feature) &&
        featuresOf(destination.type).includes(feature) &&
        (feature !== 'mode' || !isNarrowedOnly),
    );
    if (missing === undefined) return;
    throw notPreservedError(this.#settings, missing, missing === 'owner' ? target?.original.owner : undefined);
  }

  #describe(
    entry: Entry,
    { kind, metadata, linkKey, target }: Original,
    lacks: readonly Feature[],
    signature: string,
  ): string {
    const prefix = sourcePrefixOf(this.#settings, entry);
    const ownSource =
      prefix === this.#settings.source.prefix ? undefined : sourceAddressOf(escapeLine(prefix), entry.path);
    const source = entry.manifest?.firstSource ?? ownSource;
    const isPlain =
      (linkKey ?? target ?? source) === undefined &&
      (metadata === undefined || !(hasAcl(metadata) || hasXattrs(metadata)));
    const key = isPlain ? `${kind} ${signature} ${lacks.join()}` : '';
    if (key === '' || key !== this.#lastDescription.key) {
      const text = formatDescription({
        type: kind,
        metadata,
        lacks,
        target: target?.toString('latin1'),
        linkKey,
        source,
      });
      this.#lastDescription = { key, text };
    }
    return this.#lastDescription.text;
  }
}

/** A bucket has no directories, and a top folder that is not the job's alone keeps its own metadata. */
function isBareDirectory({ kind }: Original, { metadata }: Copy): boolean {
  return kind === 'directory' && metadata === undefined;
}
