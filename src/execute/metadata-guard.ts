// Keeps each copy, and each directory above it, from being open to more people than its source.

import { jobCommand } from '../model/command-line.ts';
import { FerryError } from '../model/ferry-error.ts';
import { hasModes, keepsMetadata, keepsModes } from '../model/job-policy.ts';
import type { JobSettings } from '../model/job.ts';
import { formatMode, type Metadata, type TargetMetadata } from '../model/metadata.ts';
import { excessBits } from '../model/permissions.ts';
import { parentOf, Prefix, ROOT, type RelativePath } from '../model/relative-path.ts';
import type { StagedDestination } from '../stores/contract/destination.ts';
import type { Source } from '../stores/contract/source.ts';
import type { FileStat } from '../stores/contract/store.ts';
import type { MetadataTargets } from '../stores/metadata-targets.ts';

interface GuardedStores {
  readonly source: Source;
  /** A destination without modes lacks the two methods. */
  readonly destination: Pick<StagedDestination, 'capabilities' | 'setFileMode' | 'restrictDirectory'>;
  readonly targets: MetadataTargets;
}

/** Each shard has its own guard, so that what it has cached about a directory is never old. */
export class MetadataGuard {
  readonly #stores: GuardedStores;
  readonly #settings: JobSettings;
  readonly #signal: AbortSignal;
  readonly #keepsMetadata: boolean;
  readonly #keepsModes: boolean;
  readonly #destinationHasModes: boolean;
  readonly #restricted = new Map<RelativePath, Promise<void>>();

  constructor(stores: GuardedStores, settings: JobSettings, signal: AbortSignal) {
    this.#stores = stores;
    this.#settings = settings;
    this.#signal = signal;
    this.#keepsMetadata = keepsMetadata(settings);
    this.#keepsModes = keepsModes(settings);
    this.#destinationHasModes = hasModes(settings.destination);
  }

  /** The metadata that a copy should get. It is undefined if the job keeps none, or the original has none. */
  targetFor(original: Metadata | undefined, kind: TargetMetadata['kind']): TargetMetadata | undefined {
    return this.#keepsMetadata && original !== undefined ? this.#stores.targets.targetFor(original, kind) : undefined;
  }

  /** Like `targetFor`, but it throws, before any byte is written, if the destination cannot make the file that private. */
  targetForFile(path: RelativePath, original: Metadata | undefined): TargetMetadata | undefined {
    const target = this.targetFor(original, 'file');
    for (const { file } of this.#stores.destination.capabilities.fixedAccess ?? [])
      this.requirePrivate(path, file, target);
    return target;
  }

  /** Checks the metadata that a new copy really has. A destination that opens one copy too far does so with all. */
  requirePrivate(path: RelativePath, actual: Metadata | undefined, target: TargetMetadata | undefined): void {
    const modes = this.#describeExcess(actual, target);
    if (modes === undefined) return;
    const { destination } = this.#settings;
    const mend = destination.type === 'local' ? 'mount it so that it keeps modes' : 'have the server keep modes';
    const remedy = `${mend}, or accept that with ${jobCommand('update', '--set preserve=none')}`;
    throw new FerryError('exposed', `the destination would give it ${modes}; ${remedy}`, {
      operation: 'write',
      path: new Prefix(destination.prefix).resolve(path),
    });
  }

  /** Like `requirePrivate`, for a file that was there already. That may belong to someone else, so only it fails. */
  requireNarrowed(actual: Metadata | undefined, target: TargetMetadata | undefined): void {
    const modes = this.#describeExcess(actual, target);
    if (modes !== undefined) throw new FerryError('denied', `its copy has ${modes}, and ferry may not change that`);
  }

  /** A directory that existed before the run may be more open than its source. This narrows it before a file is put there. */
  async restrictAncestors(path: RelativePath): Promise<void> {
    if (!this.#keepsModes || path === ROOT) return;
    const directory = parentOf(path);
    let restricted = this.#restricted.get(directory);
    if (restricted === undefined) {
      restricted = this.#restrictDirectory(directory);
      this.#restricted.set(directory, restricted);
      restricted.catch(() => this.#restricted.delete(directory));
    }
    await restricted;
  }

  /** Narrows the mode of an existing file that stands for a copy, and changes nothing else. Returns its new status. */
  async restrictFile(path: RelativePath, original: FileStat, copy: FileStat): Promise<FileStat> {
    const target = this.targetFor(original.metadata, 'file');
    if (target === undefined || copy.metadata === undefined || copy.kind !== 'file' || !this.#destinationHasModes)
      return copy;
    const excess = excessBits(copy.metadata, target);
    if (excess === 0) return copy;
    // It is called for its check: a destination with a fixed mode would accept the change, and ignore it.
    this.targetForFile(path, original.metadata);
    const mode = copy.metadata.mode & ~excess;
    await this.#stores.destination.setFileMode?.(path, mode, this.#signal);
    return { ...copy, metadata: { ...copy.metadata, mode } };
  }

  async #restrictDirectory(path: RelativePath): Promise<void> {
    const { source, destination } = this.#stores;
    await this.restrictAncestors(path);
    const readTarget = async (): Promise<TargetMetadata | undefined> => {
      const original = await source.stat(path, this.#signal);
      return original?.kind === 'directory' ? this.targetFor(original.metadata, 'directory') : undefined;
    };

    const fixedModes = (destination.capabilities.fixedAccess ?? []).flatMap(({ directory }) => directory ?? []);
    if (fixedModes.length > 0) {
      const target = await readTarget();
      for (const fixed of fixedModes) this.requirePrivate(path, fixed, target);
    }

    const excessOf = async (actual: Metadata): Promise<number> => {
      const target = await readTarget();
      return target === undefined ? 0 : excessBits(actual, target);
    };
    await destination.restrictDirectory?.(path, excessOf, this.#signal);
  }

  #describeExcess(actual: Metadata | undefined, target: TargetMetadata | undefined): string | undefined {
    if (actual === undefined || target === undefined || !this.#destinationHasModes || excessBits(actual, target) === 0)
      return undefined;
    return `the mode ${formatMode(actual.mode)}, which is more open than its source's ${formatMode(target.original.mode)}`;
  }
}
