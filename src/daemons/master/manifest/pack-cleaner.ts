// Leaves a job's packs with live members alone, so that unpacking them all gives exactly the files that the job has.
//
// A pack with a dead member, or one that someone has altered, is written again. The old one is removed only once the ledger and
// the manifest name the new one. A pack that may hold something which exists nowhere else goes to the trash instead.

import { matchesRecordedChecksum } from '../../../execute/stream/digest.ts';
import { encodeEntries } from '../../../ledger/codecs/batches.ts';
import type { CatalogueUpdate } from '../../../model/catalogue-update.ts';
import type { Entry } from '../../../model/entry.ts';
import { FerryError, hasKind } from '../../../model/ferry-error.ts';
import { keepsPackTimes } from '../../../model/job-policy.ts';
import { destinationsOf } from '../../../model/job.ts';
import type { DestinationLocation } from '../../../model/location.ts';
import { isUnalteredPack, packAttributesOf } from '../../../model/pack.ts';
import { idInIdentity, type PackMember } from '../../../model/recorded-copy.ts';
import { nameOf, parentOf, ROOT, withAncestors, type RelativePath } from '../../../model/relative-path.ts';
import { hasStableIds, type StoreProfile } from '../../../model/store-profile.ts';
import { MIB } from '../../../model/units.ts';
import type { LiveMember, PackRows } from '../../../scan/pack-rows.ts';
import { listPackFolder } from '../../../scan/packed-copies.ts';
import type { Destination } from '../../../stores/contract/destination.ts';
import type { Source } from '../../../stores/contract/source.ts';
import { openLocalDestination } from '../../../stores/fs/open.ts';
import { openDestination, openDestinationReader, type StoreConfig } from '../../../stores/open.ts';
import { readPackRange } from '../../../stores/packs/pack-reader.ts';
import { writePack, type PackPiece } from '../../../stores/packs/pack-writer.ts';
import { NewTarEntry, readTarEntry } from '../../../stores/packs/tar.ts';
import { isTemporaryName } from '../../../stores/temporary-name.ts';
import type { OwnFolderHolder } from '../../../stores/trash.ts';
import { NEVER_ABORTED } from '../../../util/concurrency.ts';
import { openHolder } from './job-manifest.ts';

/** The manifest is updated, and the old packs are removed, each time that this much has been written. */
const MAX_SURPLUS_BYTES = 256 * MIB;

export interface CleanerJournal {
  /** Whether any task of the run is still to be done, as after a `retry`. */
  hasTasks(): Promise<boolean>;
  /** Stores the updates in the ledger, and brings the catalogue up to date. */
  record(updates: readonly CatalogueUpdate[]): Promise<void>;
  updateManifest(): Promise<void>;
  addWarning(warning: string): Promise<void>;
}

export interface CleanerRequest extends StoreConfig {
  readonly jobId: string;
  readonly runNumber: number;
  readonly packFolder: RelativePath;
  /** A closing check follows, which copies again what a damaged pack has lost. */
  readonly isCheckNext: boolean;
}

interface OpenFolder {
  readonly destination: Destination;
  readonly holder: OwnFolderHolder;
  readonly reader: Source;
  readonly profile: StoreProfile;
}

/** It does nothing while the run has tasks, since a pack whose outcomes are about to be recorded would look like a crash's. */
export async function cleanPacks(request: CleanerRequest, rows: PackRows, journal: CleanerJournal): Promise<void> {
  const { settings, profiles } = request;
  for (const [index, profile] of profiles.destinations.entries()) {
    const location = destinationsOf(settings)[index] as DestinationLocation;
    // Each folder is opened by itself, so that a pack stays in its folder. It frees space, so it may use the pool's reserve.
    const destination =
      location.type === 'local' ? openLocalDestination(location, profile, true) : await openDestination(request);
    const holder = await openHolder(settings, index, profile);
    const reader = await openDestinationReader(location, profile);
    try {
      await new FolderCleaner(request, { destination, holder, reader, profile }, rows, journal).run();
    } finally {
      for (const store of [destination, holder, reader]) store.close();
    }
  }
}

class FolderCleaner {
  readonly #request: CleanerRequest;
  readonly #folder: OpenFolder;
  readonly #rows: PackRows;
  readonly #journal: CleanerJournal;
  /** The packs that the catalogue no longer needs, each with whether it must go to the trash. */
  readonly #outdated = new Map<RelativePath, boolean>();
  #hasForgottenMembers: boolean | undefined;
  #hasOtherId: ReturnType<PackRows['collectPackIds']> | undefined;

  constructor(request: CleanerRequest, folder: OpenFolder, rows: PackRows, journal: CleanerJournal) {
    this.#request = request;
    this.#folder = folder;
    this.#rows = rows;
    this.#journal = journal;
  }

  async run(): Promise<void> {
    const { holder, reader } = this.#folder;
    await holder.check(NEVER_ABORTED);
    await this.#journal.record([]);
    const listed: Entry[] = [];
    for await (const entry of listPackFolder(reader, this.#request.packFolder, NEVER_ABORTED))
      if (entry.kind === 'file' && this.#needsCleaning(entry)) listed.push(entry);
    if (listed.length === 0 || (await this.#journal.hasTasks())) return;
    await this.#journal.record([]);

    for (const { path } of listed) if (isTemporaryName(nameOf(path))) await holder.remove(path, NEVER_ABORTED);
    const packs = listed.filter(({ path }) => packAttributesOf(path) !== undefined);
    const liveMembersOf = this.#rows.collectLiveMembers(packs.map(({ path }) => path));
    const partlyLive: Entry[] = [];
    for (const pack of packs) {
      if (!this.#needsCleaning(pack)) continue;
      if (liveMembersOf(pack.path).length > 0) partlyLive.push(pack);
      else this.#outdated.set(pack.path, this.#mayHoldOnlyCopy(pack));
    }
    // The packs without a live member go first, which makes room.
    let surplusBytes = MAX_SURPLUS_BYTES;
    for (const pack of partlyLive) {
      if (surplusBytes >= MAX_SURPLUS_BYTES) {
        if (!(await this.#removeOutdated())) return;
        surplusBytes = 0;
      }
      await this.#unlessRefused(() => this.#rewrite(pack, liveMembersOf(pack.path)));
      surplusBytes += pack.sizeBytes;
    }
    await this.#removeOutdated();
  }

  #needsCleaning(pack: Entry): boolean {
    return this.#rows.stateOf(pack.path) !== 'current' || this.#isAltered(pack);
  }

  /** The closing check sees a new ETag only for the members that the source still has, and a pack may have none of those. */
  #hasAnotherEtag({ path, etag }: Entry): boolean {
    if (etag === undefined || !hasStableIds(this.#folder.profile)) return false;
    this.#hasOtherId ??= this.#rows.collectPackIds();
    return this.#hasOtherId(path, etag);
  }

  /** Once the job has forgotten a member, any pack may hold that file's last version, since the newer one may be lost. */
  #mayHoldOnlyCopy(pack: Entry): boolean {
    this.#hasForgottenMembers ??= this.#rows.hasForgottenMembers();
    return this.#hasForgottenMembers || this.#rows.stateOf(pack.path) === 'unknown' || this.#isAltered(pack);
  }

  #isAltered(pack: Entry): boolean {
    const comparesTime = keepsPackTimes(this.#request.settings, this.#folder.profile);
    return !isUnalteredPack(pack.path, pack, comparesTime) || this.#hasAnotherEtag(pack);
  }

  /** A pack that has to stay does no harm to what ferry reads, since the manifest is right either way. */
  async #unlessRefused(work: () => Promise<unknown>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (!(error instanceof FerryError) || !hasKind(error, 'archived', 'denied', 'full')) throw error;
      await this.#journal.addWarning(
        `a pack could not be written again, so tar may unpack deleted or replaced files from it: ${error.summary}`,
      );
    }
  }

  async #rewrite(pack: Entry, live: readonly LiveMember[]): Promise<void> {
    const { isCheckNext } = this.#request;
    const { reader } = this.#folder;
    const range = { offsetBytes: 0, lengthBytes: packAttributesOf(pack.path)?.sizeBytes ?? 0 };
    const content = await readPackRange(reader, pack.path, range, NEVER_ABORTED);
    const intact: LiveMember[] = [];
    for (const member of live) if (await isIntact(content, member)) intact.push(member);
    const isDamaged = intact.length < live.length;
    if (isDamaged && !isCheckNext) throw new FerryError('corrupt', `the pack ${pack.path} is damaged`);
    if (intact.length > 0) await this.#writeAgain(content, intact);
    this.#outdated.set(pack.path, isDamaged || this.#mayHoldOnlyCopy(pack));
    if (isDamaged)
      await this.#journal.addWarning(
        'a pack was damaged, and has gone to the trash; the closing check copies again those of its files that the source still has',
      );
  }

  async #writeAgain(content: Buffer, intact: readonly LiveMember[]): Promise<void> {
    const { settings, jobId, packFolder } = this.#request;
    const { destination, profile } = this.#folder;
    const { places, standIns } = directoryHeadersIn(content, intact);
    const ranges = [...places, ...intact.map(({ member }) => member)].sort((a, b) => a[1] - b[1]);
    const pieces = ranges.map(([, start, lengthBytes]): PackPiece => ({
      lengthBytes,
      writeTo: (archive, offsetBytes) => void content.copy(archive, offsetBytes, start, start + lengthBytes),
    }));
    const config = { settings, profiles: { source: {}, destinations: [profile] } };
    const { written, members } = await writePack(destination, config, {
      folder: packFolder,
      tag: `${jobId}-repack`,
      pieces: [...standIns, ...pieces],
      readsBack: true,
    });
    const committedMs = destination.capabilities.hasLocalClock ? Date.now() : undefined;
    const newMemberOf = new Map(ranges.map((range, index) => [range, members[standIns.length + index]]));
    const moved = intact.map(({ path, member }): Entry => ({
      path,
      kind: 'file',
      sizeBytes: 0,
      mtimeUs: 0,
      details: {
        listedCopy: { sizeBytes: 0, member },
        recordedCopy: {
          sizeBytes: 0,
          member: newMemberOf.get(member),
          id: idInIdentity(written.identity),
          committedMs,
        },
      },
    }));
    await this.#journal.record([{ kind: 'repacked', entries: encodeEntries(moved) }]);
  }

  /** Returns false, and removes nothing, if the run has tasks again. Those may still refer to the old packs. */
  async #removeOutdated(): Promise<boolean> {
    const { destination, holder } = this.#folder;
    const { jobId, runNumber, packFolder } = this.#request;
    if (this.#outdated.size === 0) return true;
    await this.#journal.updateManifest();
    if (await this.#journal.hasTasks()) return false;
    for (const [path, goesToTrash] of this.#outdated) {
      await this.#unlessRefused(() =>
        goesToTrash
          ? destination.moveToTrash(path, `${jobId}/${runNumber}`, NEVER_ABORTED)
          : holder.remove(path, NEVER_ABORTED),
      );
    }
    await holder.syncDirectories?.([packFolder], NEVER_ABORTED);
    this.#outdated.clear();
    return true;
  }
}

async function isIntact(
  pack: Buffer,
  { path, member: [, offsetBytes, lengthBytes], checksum }: LiveMember,
): Promise<boolean> {
  const entry = readTarEntry(pack.subarray(offsetBytes, offsetBytes + lengthBytes));
  return entry?.path === path && (await matchesRecordedChecksum(entry.content, checksum));
}

/**
 * Returns the places of the headers of the directories that hold these members. If damage may hide some headers, `standIns` close
 * those directories to all but their owner, since tar would open them to all.
 */
function directoryHeadersIn(
  pack: Buffer,
  members: readonly LiveMember[],
): { places: PackMember[]; standIns: PackPiece[] } {
  const wanted = new Set(withAncestors(members.map(({ path }) => parentOf(path))));
  const unseen = new Set([...wanted].filter((path) => path !== ROOT).sort());
  const places: PackMember[] = [];
  // A pack from a source without modes has no headers. In any other, one is missing only through damage.
  let shouldHaveHeaders = false;
  let offsetBytes = 0;
  for (const memberOffset of members.map(({ member }) => member[1]).sort((a, b) => a - b)) {
    while (offsetBytes < memberOffset) {
      const entry = readTarEntry(pack.subarray(offsetBytes));
      shouldHaveHeaders ||= entry === undefined || entry.kind === 'directory';
      if (entry?.kind === 'directory' && wanted.has(entry.path)) {
        places.push([ROOT, offsetBytes, entry.lengthBytes]);
        unseen.delete(entry.path);
      }
      offsetBytes = entry === undefined ? memberOffset : offsetBytes + entry.lengthBytes;
    }
  }
  const header = { kind: 'directory', sizeBytes: 0, mtimeUs: Date.now() * 1000, metadata: { mode: 0o700 } } as const;
  return { places, standIns: shouldHaveHeaders ? [...unseen].map((path) => new NewTarEntry({ ...header, path })) : [] };
}
