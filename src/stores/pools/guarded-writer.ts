import type { FileWriter } from '../contract/destination.ts';
import type { DestinationFolder } from './placement.ts';

export interface GuardedWriterOptions {
  readonly folder: DestinationFolder;
  /** How many bytes the file has yet to write. Other files leave that much space free for it. */
  readonly pendingBytes: number;
  open(): Promise<FileWriter>;
  /** Returns the error to throw in place of the one given. */
  handleError(error: unknown): unknown;
}

/** Opens a writer whose every write is checked against the free space of its folder. */
export async function openGuardedWriter(options: GuardedWriterOptions): Promise<FileWriter> {
  const { freeSpace, index } = options.folder;
  const handlingErrors = async <Result>(work: () => Promise<Result>): Promise<Result> => {
    try {
      return await work();
    } catch (error) {
      throw options.handleError(error);
    }
  };
  let pendingBytes = 0;
  const addPending = (bytes: number): void => {
    pendingBytes += bytes;
    freeSpace.addPending(bytes);
  };
  addPending(options.pendingBytes);
  const writer = await handlingErrors(options.open).catch((error: unknown) => {
    addPending(-pendingBytes);
    throw error;
  });
  return {
    write: (data, offsetBytes) =>
      handlingErrors(async () => {
        freeSpace.consume(data.length);
        await writer.write(data, offsetBytes);
        addPending(-Math.min(pendingBytes, data.length));
      }),
    sync: () => handlingErrors(() => writer.sync()),
    async finish(mtimeUs, metadata) {
      const result = await handlingErrors(() => writer.finish(mtimeUs, metadata));
      return { ...result, destinationIndex: index };
    },
    readBack: (signal) => writer.readBack(signal),
    close() {
      addPending(-pendingBytes);
      return handlingErrors(() => writer.close());
    },
  };
}
