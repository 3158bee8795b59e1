// Reads whole files from start to end for their checksum, and continues where a broken connection has left off.

import { hasKind } from '../../model/ferry-error.ts';
import type { Chunk } from '../../stores/contract/destination.ts';
import type { Extent, SourceFile } from '../../stores/contract/source.ts';
import { startDigester, type Digest, type Digester } from './digest.ts';

/** The progress of a read of one file, or of several files of one size side by side. */
export class ResumableRead {
  #positionBytes = 0;
  #begun: { readonly versions: string; readonly digester: Digester } | undefined;
  /** The error that ended the last attempt. */
  #interruption: unknown;

  /** `attempt` opens the files and reads on. After an I/O error it is called again, for as long as each call gets further. */
  static async run<Result>(attempt: (read: ResumableRead) => Promise<Result>): Promise<Result> {
    const read = new ResumableRead();
    for (;;) {
      const startBytes = read.#positionBytes;
      try {
        return await attempt(read);
      } catch (error) {
        if (!hasKind(error, 'io') || read.#positionBytes === startBytes) throw error;
        read.#interruption = error;
      }
    }
  }

  /**
   * Yields the ranges that are still to be read. The caller passes their bytes to `add`. What is a hole in all the files is
   * left out, if the algorithms of `checksums` allow that.
   */
  async *remainingRanges(
    files: readonly [SourceFile, ...SourceFile[]],
    checksums: readonly (string | undefined)[],
  ): AsyncGenerator<Extent> {
    const versions = JSON.stringify(files.map((file) => [file.version, file.sizeBytes]));
    this.#begun ??= { versions, digester: await startDigester(checksums) };
    // A file has changed, or its store cannot show that it has not. So only a new read can recover from the error.
    if (this.#begun.versions !== versions) throw this.#interruption;

    const [{ sizeBytes }] = files;
    if (!this.#begun.digester.takesHoles || files.some((file) => file.nextExtent === undefined))
      return yield { startBytes: this.#positionBytes, endBytes: sizeBytes };
    while (this.#positionBytes < sizeBytes) {
      const extents = await Promise.all(files.map((file) => file.nextExtent!(this.#positionBytes)));
      const extent = extents.reduce((first, each) => (each.startBytes < first.startBytes ? each : first));
      this.add(extent.startBytes - this.#positionBytes);
      yield extent;
    }
  }

  add(chunk: Chunk): void {
    this.#begun!.digester.update(chunk);
    this.#positionBytes += typeof chunk === 'number' ? chunk : chunk.length;
  }

  finish(): Digest {
    return this.#begun!.digester.finish();
  }
}
