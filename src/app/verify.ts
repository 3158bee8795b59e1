// `verify`: checks folders against their manifests, as a job that reads them would. It needs no home and writes nothing.

import { posix } from 'node:path';
import { CHUNK_BYTES } from '../execute/context.ts';
import { ResumableRead } from '../execute/stream/resumable-read.ts';
import { readDigest } from '../execute/stream/source-checksum.ts';
import { noLimit } from '../limits/thread-rate-limiter.ts';
import type { Entry } from '../model/entry.ts';
import { escapeLine } from '../model/escape.ts';
import { FerryError, isStoreWide } from '../model/ferry-error.ts';
import type { LocalLocation } from '../model/location.ts';
import { Prefix, ROOT, type RelativePath } from '../model/relative-path.ts';
import { isReserved } from '../model/reserved-names.ts';
import type { Source } from '../stores/contract/source.ts';
import { probeLocalSource } from '../stores/fs/local/probe.ts';
import { openLocalSource } from '../stores/fs/open.ts';
import { checkedAgainstManifests } from '../stores/manifest/checked-source.ts';
import type { ManifestHolder } from '../stores/manifest/files.ts';
import { SourceManifests, warningsAbout, withoutAbandoned } from '../stores/manifest/source-manifests.ts';
import { PooledSource } from '../stores/pools/pooled-source.ts';
import { BufferPool } from '../util/buffer-pool.ts';
import { forEachConcurrently, NEVER_ABORTED } from '../util/concurrency.ts';
import { EventLoopYielder } from '../util/event-loop-yielder.ts';
import { SpillMap } from '../util/spill-map.ts';

/** `verify --json` prints these fields under these names. Fields may be added, and none is renamed or removed. */
export interface Verification {
  /** Each listed file is there and unchanged, and each manifest is whole and counts. */
  isIntact: boolean;
  manifests: number;
  /** `sizeAndTimeOnly` are those of the `verified` files for which the manifest has no checksum. */
  readonly files: Record<'verified' | 'sizeAndTimeOnly' | 'unlisted' | 'failed', number>;
  bytes: number;
  readonly warnings: string[];
}

/** `onFailure` hears of each file or directory that fails, with its name and the cause. */
export async function verifyFolders(
  paths: readonly string[],
  onFailure: (message: string) => void,
): Promise<Verification> {
  const folders = paths.map((path): LocalLocation => ({ type: 'local', prefix: posix.join(posix.resolve(path), '/') }));
  const holders = folders.map((folder) => ({
    source: openLocalSource(folder, probeLocalSource(folder).profile),
    prefix: folder.prefix,
    isLocal: true,
  }));
  return new Verifier(holders, onFailure).run();
}

class Verifier {
  readonly #result: Verification = {
    isIntact: true,
    manifests: 0,
    files: { verified: 0, sizeAndTimeOnly: 0, unlisted: 0, failed: 0 },
    bytes: 0,
    warnings: [],
  };
  readonly #reading = {
    buffers: new BufferPool(() => Buffer.allocUnsafeSlow(CHUNK_BYTES)),
    byteLimiter: noLimit(),
    yielder: new EventLoopYielder(),
    signal: NEVER_ABORTED,
  };
  /** The checksum that each file with several names has been found to have, by the file's version. */
  readonly #checksums = new SpillMap<string>();
  readonly #source: Source;
  readonly #firstPrefix: string;
  readonly #onFailure: (message: string) => void;

  constructor(holders: readonly ManifestHolder[], onFailure: (message: string) => void) {
    const result = this.#result;
    const joined = holders.length === 1 ? (holders[0] as ManifestHolder).source : new PooledSource(holders);
    this.#firstPrefix = holders[0]?.prefix ?? '';
    this.#onFailure = onFailure;
    this.#source = new SourceManifests(checkedAgainstManifests(joined, false), {
      holders,
      indexPath: '',
      onFound(manifests, ignored) {
        result.manifests += manifests.length;
        result.warnings.push(...warningsAbout(manifests, ignored));
        result.isIntact &&= ignored.length === 0 && withoutAbandoned(manifests).every(({ header }) => header.isWhole);
      },
    }).source;
  }

  async run(): Promise<Verification> {
    const result = this.#result;
    // A stack makes the walk go depth first, so that it holds few directories at a time.
    const pending = [ROOT];
    try {
      for (let path = pending.pop(); path !== undefined; path = pending.pop()) {
        const directory = path;
        await this.#reporting({ path: directory }, () => this.#visit(directory, pending));
      }
      await this.#source.check(NEVER_ABORTED);
    } finally {
      this.#source.close();
      this.#checksums.close();
    }
    result.isIntact &&= result.manifests > 0 && result.files.failed === 0;
    return result;
  }

  async #visit(directory: RelativePath, pending: RelativePath[]): Promise<void> {
    for await (const { entries } of this.#source.list(directory, undefined, NEVER_ABORTED)) {
      await forEachConcurrently(entries, this.#source.capabilities.concurrency, async (entry) => {
        if (entry.kind === 'directory') {
          if (!isReserved(entry.path) || entry.manifest !== undefined) pending.push(entry.path);
        } else if (entry.manifest === undefined) this.#result.files.unlisted += 1;
        else await this.#reporting(entry, () => this.#check(entry));
      });
    }
  }

  async #check(entry: Entry): Promise<void> {
    if (entry.kind === 'symlink') await this.#source.readLink?.(entry.path, NEVER_ABORTED, entry);
    else await ResumableRead.run((read) => this.#checkContent(entry, read));
    this.#result.files.verified += 1;
  }

  async #checkContent(entry: Entry, read: ResumableRead): Promise<void> {
    const file = await this.#source.open(entry, NEVER_ABORTED);
    try {
      const { firstChecksum, sizeBytes } = file;
      const key = `${entry.locator} ${file.version}`;
      if (firstChecksum === undefined) this.#result.files.sizeAndTimeOnly += 1;
      if (firstChecksum === undefined || (entry.linkKey !== undefined && this.#checksums.get(key) === firstChecksum))
        return;
      await readDigest(this.#reading, read, file);
      this.#result.bytes += sizeBytes;
      if (entry.linkKey !== undefined) this.#checksums.set(key, firstChecksum);
    } finally {
      await file.close();
    }
  }

  async #reporting({ path, locator }: Pick<Entry, 'path' | 'locator'>, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (!(error instanceof FerryError) || isStoreWide(error)) throw error;
      this.#result.files.failed += 1;
      const name = escapeLine(new Prefix(locator ?? this.#firstPrefix).resolve(path));
      this.#onFailure(error.path === undefined ? `${name}: ${error.message}` : error.message);
    }
  }
}
