// Holds each entry of a source to what its manifest says, and gives it the metadata that its folder could not hold.

import type { Attributes, Entry } from '../../model/entry.ts';
import { escapeBytes } from '../../model/escape.ts';
import { FerryError, hasKind } from '../../model/ferry-error.ts';
import { lineOf, type ManifestLine } from '../../model/manifest.ts';
import { hasAcl, type Feature, type Metadata } from '../../model/metadata.ts';
import { isSameOwner } from '../../model/owner.ts';
import { CAPABILITY, SET_ID_BITS } from '../../model/permissions.ts';
import type { PackMember } from '../../model/recorded-copy.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import { compareTimes, formatTime, precisionShownBy } from '../../model/time.ts';
import { CRC32C } from '../../util/crc.ts';
import type { Source, SourceFile, WholeFile } from '../contract/source.ts';
import type { FileStat } from '../contract/store.ts';
import { withMethods } from '../middleware/intercept.ts';
import { openMember, PackReader } from '../packs/pack-reader.ts';
import type { TarEntry } from '../packs/tar.ts';
import { UNREADABLE_LINKS } from '../temporary-name.ts';

/** With `prefersNames`, a manifest's names for users and groups count even where the folder has held ids for them. */
export function checkedAgainstManifests(source: Source, prefersNames: boolean): Source {
  const checker = new LineChecker(source, prefersNames);
  const { readWhole } = source;
  return withMethods(source, {
    stat: (path, signal, listed) =>
      listed?.manifest && listed.path === path ? checker.stat(listed, signal) : source.stat(path, signal, listed),
    open: (listed, signal) => (listed.manifest ? checker.open(listed, signal) : source.open(listed, signal)),
    readWhole:
      readWhole &&
      ((listed, into) => (listed.manifest ? checker.readWhole(listed, into) : readWhole.call(source, listed, into))),
    async readLink(path, signal, listed) {
      if (listed?.manifest) return checker.readLink(listed, signal);
      if (source.readLink === undefined) throw new FerryError('unsupported', UNREADABLE_LINKS);
      return source.readLink(path, signal);
    },
  });
}

/** Each method takes an entry that has a `manifest`. */
class LineChecker {
  readonly #source: Source;
  readonly #prefersNames: boolean;
  readonly #packs: PackReader;

  constructor(source: Source, prefersNames: boolean) {
    this.#source = source;
    this.#prefersNames = prefersNames;
    this.#packs = new PackReader(source);
  }

  /** A directory holds nothing that its line does not, so one that is missing is no error. */
  async stat(listed: Entry, signal: AbortSignal): Promise<FileStat> {
    const line = lineOf(listed.manifest!);
    const hasNothingToAdd = line.type === 'directory' && this.#source.capabilities.lacksDirectoryTimes;
    const found = hasNothingToAdd ? undefined : await this.#find(listed, signal);
    const isOnlyInManifest =
      line.type === 'directory' ? found?.kind !== 'directory' : found === undefined && line.lacks.includes('symlink');
    if (isOnlyInManifest)
      return { kind: line.type, sizeBytes: 0, linkKey: listed.linkKey, ...this.#supplied(line, undefined) };
    if (found === undefined) throw missingError();
    this.#requireUnedited(line, found);
    const allocatedBytes = line.lacks.includes('sparse') ? 0 : found.allocatedBytes;
    return { ...found, linkKey: listed.linkKey, allocatedBytes, ...this.#supplied(line, found.metadata) };
  }

  /** The file is changed in place, since its methods may depend on its identity. */
  async open(listed: Entry, signal: AbortSignal): Promise<SourceFile> {
    const line = lineOf(listed.manifest!);
    const { member } = listed.manifest!;
    const opening =
      member === undefined
        ? this.#source.open(listed, signal)
        : this.#readMember(listed.path, member, signal).then((entry) => openMember(entry, member));
    const file = await opening.catch(async (error: unknown) => {
      if (hasKind(error, 'not-found', 'conflict')) await this.stat(listed, signal);
      throw error;
    });
    try {
      this.#requireUnedited(line, {
        kind: file.isLink ? 'symlink' : 'file',
        sizeBytes: file.sizeBytes,
        mtimeUs: file.mtimeUs,
      });
    } catch (error) {
      await file.close();
      throw error;
    }
    return Object.assign(file, this.#supplied(line, member ? undefined : file.metadata), {
      signature: file.signature && { ...file.signature, linkKey: listed.linkKey },
      firstChecksum: line.checksum || undefined,
      hasHoles: file.hasHoles || line.lacks.includes('sparse'),
    });
  }

  /** Whatever is wrong or unusual is left to `open`. */
  async readWhole(listed: Entry, into: Buffer): Promise<WholeFile | undefined> {
    const line = lineOf(listed.manifest!);
    const file =
      listed.manifest!.member === undefined &&
      line.checksum.startsWith('CRC32C:') &&
      !line.lacks.includes('sparse') &&
      (await this.#source.readWhole?.(listed, into));
    if (!file || this.#editIn(line, { ...file, kind: 'file' }) !== undefined) return undefined;
    if (CRC32C.of(file.content) !== Number.parseInt(line.checksum.slice('CRC32C:'.length), 16)) return undefined;
    return {
      ...file,
      signature: file.signature && { ...file.signature, linkKey: listed.linkKey },
      ...this.#supplied(line, file.metadata),
    };
  }

  async readLink(listed: Entry, signal: AbortSignal): Promise<Buffer> {
    const line = lineOf(listed.manifest!);
    const target = Buffer.from(line.target ?? '', 'latin1');
    await this.stat(listed, signal);
    const found = line.lacks.includes('symlink') ? target : await this.#source.readLink?.(listed.path, signal);
    if (found?.equals(target) === false) throw editedError('the link leads elsewhere');
    return target;
  }

  /** A member's metadata is left out, since the manifest has it and no checksum covers the member's own. */
  async #find(listed: Entry, signal: AbortSignal): Promise<FileStat | undefined> {
    const { member } = listed.manifest!;
    if (member === undefined) return this.#source.stat(listed.path, signal, listed);
    const { kind, sizeBytes, mtimeUs } = await this.#readMember(listed.path, member, signal);
    return { kind, sizeBytes, mtimeUs };
  }

  async #readMember(path: RelativePath, member: PackMember, signal: AbortSignal): Promise<TarEntry> {
    try {
      return await this.#packs.read(path, member, signal);
    } catch (error) {
      if (!(error instanceof FerryError) || !hasKind(error, 'not-found', 'conflict', 'corrupt')) throw error;
      const isDamaged = error.kind === 'corrupt';
      const detail = isDamaged ? error.detail : `it is missing: the source lacks its pack ${escapeBytes(member[0])}`;
      throw new FerryError('manifest', detail, { side: 'source', retryable: isDamaged, cause: error });
    }
  }

  #requireUnedited(line: ManifestLine, found: Attributes): void {
    const edit = this.#editIn(line, found);
    if (edit !== undefined) throw editedError(edit);
  }

  #editIn(line: ManifestLine, { kind, sizeBytes, mtimeUs }: Attributes): string | undefined {
    if (kind !== line.type) return `it is no longer a ${line.type === 'symlink' ? 'symbolic link' : 'plain file'}`;
    if (kind !== 'file') return undefined;
    if (sizeBytes !== line.sizeBytes) return `it has ${sizeBytes} bytes, not ${line.sizeBytes}`;
    // The folder may have been read through another protocol than it was written through.
    const precisionUs = Math.max(this.#source.capabilities.timePrecisionUs, precisionShownBy(mtimeUs));
    const hasItsTime = [line.copyMtimeUs, line.mtimeUs].some(
      (timeUs) => compareTimes(mtimeUs, timeUs, precisionUs) === 0,
    );
    return hasItsTime ? undefined : `it has the time ${formatTime(mtimeUs)}, not ${formatTime(line.copyMtimeUs)}`;
  }

  #supplied(line: ManifestLine, found: Metadata | undefined): { mtimeUs: number; metadata: Metadata | undefined } {
    return { mtimeUs: line.mtimeUs, metadata: suppliedMetadata(line, found, this.#prefersNames) };
  }
}

/** What the folder has held stays as it is there now. The rest comes from the line. */
function suppliedMetadata(
  { metadata: listed, lacks }: ManifestLine,
  found: Metadata | undefined,
  prefersNames: boolean,
): Metadata | undefined {
  if (listed === undefined || found === undefined) return found ?? (listed && { ...listed, isClaimed: true });
  const lacksAny = (...features: Feature[]): boolean => features.some((feature) => lacks.includes(feature));
  const hasName = (...principals: unknown[]): boolean =>
    prefersNames && principals.some((principal) => typeof principal === 'string');
  const takesOwner = lacksAny('owner') || found.owner === undefined || hasName(listed.owner?.user, listed.owner?.group);
  const isAclHidden = hasAcl(listed) && (listed.nfs4Acl ? found.nfs4Acl : found.acl) === undefined;
  const takesPermissions =
    takesOwner ||
    lacksAny('mode', 'acl', 'setid') ||
    isAclHidden ||
    hasName(...(listed.acl ?? []).map(({ principal }) => principal));
  const takesXattrs = lacksAny('xattr', 'setid') || found.xattrs === undefined;
  if (!takesPermissions && !takesXattrs) return found;
  const { mode, acl, nfs4Acl } = takesPermissions ? listed : found;
  const { owner } = takesOwner ? listed : found;
  const { xattrs } = takesXattrs ? listed : found;
  const grantsNoMore = (mode & ~found.mode & SET_ID_BITS) === 0 && xattrs?.[CAPABILITY] === found.xattrs?.[CAPABILITY];
  return { mode, owner, acl, nfs4Acl, xattrs, isClaimed: !grantsNoMore || !isSameOwner(owner, found.owner) };
}

function missingError(): FerryError {
  return new FerryError('manifest', 'it is missing: the manifest lists it, and the source lacks it', {
    side: 'source',
  });
}

function editedError(detail: string): FerryError {
  return new FerryError('manifest', `it has been edited since the manifest was written: ${detail}`, { side: 'source' });
}
