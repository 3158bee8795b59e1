import type { ObjectHeaders, Tags } from '../../model/headers.ts';
import type { TargetMetadata } from '../../model/metadata.ts';
import type { Checkpoint } from '../../model/task.ts';
import type { FileWriter, SymbolicLink, WriteResult } from '../../stores/contract/destination.ts';
import type { SourceFile, WholeFile } from '../../stores/contract/source.ts';
import type { CopyResult, WorkItem } from '../context.ts';
import type { Digest } from './digest.ts';
import type { PartLayout } from './part-layout.ts';

/** Where a file's bytes go. Each commit strategy is one. */
export interface WriteTarget {
  layoutOf(file: SourceFile): PartLayout;
  create(item: WorkItem, file: SourceFile, metadata: TargetMetadata | undefined): Promise<FileWriter>;
  /** Throws `unsupported` if the destination cannot hold a link. `headers` are those of a link in a bucket. */
  createLink(item: WorkItem, link: SymbolicLink, headers?: ObjectHeaders): Promise<WriteResult>;
  /** Throws `not-found` if the file must start again. */
  resume(
    item: WorkItem,
    file: SourceFile,
    metadata: TargetMetadata | undefined,
    checkpoint: Checkpoint,
  ): Promise<FileWriter>;
  /** Removes what has been written, and then the checkpoint. No new temporary may be made before both are gone. */
  abandon(item: WorkItem): Promise<void>;
  /** Returns undefined if the file must be read and written instead. The result has been verified by a checksum. */
  copyOnServer?(item: WorkItem, file: SourceFile): Promise<WriteResult | undefined>;
  /** Returns false if the finished copy does not have these tags afterwards. */
  setTags?(item: WorkItem, written: Pick<WriteResult, 'versionId'>, tags: Tags): Promise<boolean>;
  /** The last two are for a target whose files are visible once `finish` is called. */
  beforeFinish?(item: WorkItem, file: SourceFile): Promise<void>;
  /** It hears of an error from that call or after it. */
  onErrorAfterFinish?(item: WorkItem, error: unknown, hasFinished: boolean): void;
}

/** Where a small file goes that has been read into memory. */
export interface WholeFileTarget {
  readonly maxBytes: number;
  /** Whether the file may come this way. If not, it is streamed to the `WriteTarget`. */
  accepts?(file: Pick<SourceFile, 'metadata' | 'signature'>): boolean;
  /** The file's content is valid only until the promise settles. */
  write(item: WorkItem, file: WholeFile, digest: Digest): Promise<CopyResult>;
}
