// Writes test files to a destination folder, to learn what its file system can keep.

import { isStoreWide } from '../../model/ferry-error.ts';
import type { Metadata, TargetMetadata } from '../../model/metadata.ts';
import { GROUP_AND_OTHERS, targetMetadataFor } from '../../model/permissions.ts';
import { pathFrom, textOf, type RelativePath } from '../../model/relative-path.ts';
import type { FixedAccess, FolderTraits } from '../../model/store-profile.ts';
import { PRECISIONS_US } from '../../model/time.ts';
import type { TemporaryName, WriteResult } from '../contract/destination.ts';
import { temporaryFileName, temporaryPath } from '../temporary-name.ts';
import { FileSystemDestination } from './destination.ts';
import type { FileSystem } from './file-system.ts';
import { otherSpellings } from './name-collisions.ts';
import { FolderOperations } from './operation.ts';

/** The last microsecond of an odd second. Every coarser clock must change this time. */
const PROBE_TIME_US = 1_600_000_001_999_999;
const PRIVATE_FILE = targetMetadataFor(['mode'], { mode: 0o600 }, 'file', false);
const PRIVATE_DIRECTORY = targetMetadataFor(['mode'], { mode: 0o700 }, 'directory', false);

export interface WriteProbeOptions {
  /** The tags of the test files start with this one. */
  readonly tag: string;
  /** The job keeps modes, so an empty destination folder is made private. */
  readonly keepsModes?: boolean;
  /** Called with the name of a test file while the folder holds it. */
  readonly onTestFile?: (name: RelativePath) => Promise<void>;
}

interface WriteProbeRequest extends WriteProbeOptions {
  /** The probe creates its test files private, and finds out whether the file system keeps them so. */
  readonly testsModes: boolean;
}

export interface WriteProbeResult extends Omit<FolderTraits, 'ownsTop'> {
  /** Undefined if the file system guarantees that a rename replaces a file. */
  readonly needsSwap?: boolean;
  readonly lacksResume?: boolean;
}

/** The folder must exist. */
export function probeWrites(
  fileSystem: FileSystem,
  prefix: string,
  options: WriteProbeRequest,
  signal: AbortSignal,
): Promise<WriteProbeResult> {
  return new WriteProbe(fileSystem, prefix, options, signal).run();
}

class WriteProbe {
  readonly #fileSystem: FileSystem;
  readonly #operations: FolderOperations;
  readonly #destination: FileSystemDestination;
  readonly #options: WriteProbeRequest;
  readonly #signal: AbortSignal;
  readonly #testFiles: TemporaryName[] = [];

  constructor(fileSystem: FileSystem, prefix: string, options: WriteProbeRequest, signal: AbortSignal) {
    this.#fileSystem = fileSystem;
    this.#operations = new FolderOperations(prefix);
    this.#destination = new FileSystemDestination(fileSystem, prefix, {}, options.testsModes);
    this.#options = options;
    this.#signal = signal;
  }

  async run(): Promise<WriteProbeResult> {
    const metadata = this.#options.testsModes ? PRIVATE_FILE : undefined;
    try {
      // A crash may have left the test directory, which has the name of the first test file.
      if (metadata !== undefined) await this.#removeTestDirectory().catch(ignoreUnlessStoreWide);
      const first = await this.#reserveName('');
      const written = await this.#write(first, metadata);
      await this.#options.onTestFile?.(temporaryPath(first));
      const foldsNames = (await this.#hasOtherSpelling(first)) || (await this.#foldsUnicode());
      const needsSwap = this.#fileSystem.guarantees?.renameReplaces ? undefined : await this.#needsSwap(first);
      await this.#destination.discard(first, this.#signal);
      const fixedAccess = metadata && (await this.#fixedAccessOf(written.metadata));
      const precisionUs = timePrecisionOf(written.mtimeUs);
      return {
        timePrecisionUs: precisionUs ?? 1,
        keepsTimes: precisionUs !== undefined,
        foldsNames,
        fixedAccess,
        needsSwap,
        lacksResume: await this.#lacksResume(),
      };
    } finally {
      for (const name of this.#testFiles) await this.#destination.discard(name, this.#signal).catch(() => {});
    }
  }

  /** Names a test file, and removes what a crash may have left under that name. */
  async #reserveName(suffix: string): Promise<TemporaryName> {
    const name = { path: 'probe' as RelativePath, tag: this.#options.tag + suffix };
    this.#testFiles.push(name);
    await this.#destination.discard(name, this.#signal);
    return name;
  }

  async #write(name: TemporaryName, metadata?: TargetMetadata): Promise<WriteResult> {
    const writer = await this.#destination.create(name, 0, this.#signal);
    try {
      return await writer.finish(PROBE_TIME_US, metadata);
    } finally {
      await writer.close();
    }
  }

  async #hasOtherSpelling(name: TemporaryName): Promise<boolean> {
    for (const spelling of otherSpellings(textOf(temporaryPath(name)))) {
      if ((await this.#destination.stat(pathFrom(spelling), this.#signal)) !== undefined) return true;
    }
    return false;
  }

  async #foldsUnicode(): Promise<boolean> {
    try {
      const accented = await this.#reserveName(pathFrom('\u00e9'));
      await this.#write(accented);
      return await this.#hasOtherSpelling(accented);
    } catch (error) {
      if (isStoreWide(error)) throw error;
      // A file system that refuses such names cannot confuse them.
      return false;
    }
  }

  async #lacksResume(): Promise<true | undefined> {
    if (this.#fileSystem.testResume === undefined) return undefined;
    const operation = this.#operations.on('write', temporaryPath(await this.#reserveName('r')));
    return (await this.#fileSystem.testResume(operation, this.#signal)) ? undefined : true;
  }

  /** Publishes two files under one name. It throws if even the first rename fails, since no job could succeed. */
  async #needsSwap(first: TemporaryName): Promise<boolean> {
    const second = await this.#reserveName('b');
    await this.#write(second);
    const path = temporaryPath(await this.#reserveName('c'));
    await this.#destination.publish({ ...first, path }, this.#signal);
    try {
      await this.#destination.publish({ ...second, path }, this.#signal);
      return false;
    } catch (error) {
      if (isStoreWide(error)) throw error;
      return true;
    }
  }

  /** Returns undefined if the test file has become private, as it was told to, or if the file system has no modes. */
  async #fixedAccessOf(file: Metadata | undefined): Promise<FixedAccess | undefined> {
    if (file === undefined || (file.mode & GROUP_AND_OTHERS) === 0) return undefined;
    const operation = this.#operations.on('make the directory', temporaryFileName(this.#options.tag));
    await this.#fileSystem.makeDirectory(operation, { isPrivate: true }, this.#signal);
    try {
      const directory = await this.#fileSystem.setDirectoryMetadata(
        operation,
        PROBE_TIME_US,
        PRIVATE_DIRECTORY,
        this.#signal,
      );
      return { file, directory };
    } finally {
      await this.#removeTestDirectory();
    }
  }

  async #removeTestDirectory(): Promise<void> {
    const operation = this.#operations.on('remove', temporaryFileName(this.#options.tag));
    await this.#fileSystem.removeDirectory(operation, this.#signal);
  }
}

/** Returns undefined if the file system has not kept the time at all. */
function timePrecisionOf(keptUs: number): number | undefined {
  const errorUs = Math.abs(keptUs - PROBE_TIME_US);
  // A clock that rounds up lands on a whole second whatever its step is, so it counts as the coarsest.
  const roundsUp = errorUs === 1;
  return roundsUp ? PRECISIONS_US.at(-1) : PRECISIONS_US.find((stepUs) => errorUs < stepUs);
}

function ignoreUnlessStoreWide(error: unknown): void {
  if (isStoreWide(error)) throw error;
}
