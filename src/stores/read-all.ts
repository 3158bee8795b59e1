import type { SourceFile } from './contract/source.ts';

/** Reads a whole file into memory. The caller has checked its size. */
export function readAll(file: SourceFile, signal: AbortSignal): Promise<Buffer> {
  return readRange(file, 0, file.sizeBytes, signal);
}

export async function readRange(
  file: SourceFile,
  offsetBytes: number,
  lengthBytes: number,
  signal: AbortSignal,
): Promise<Buffer> {
  const content = Buffer.allocUnsafe(lengthBytes);
  if (content.length === 0) return content;
  const range = file.range(offsetBytes, content.length, signal);
  try {
    await range.read(content);
  } finally {
    range.close();
  }
  await file.requireUnchanged(signal);
  return content;
}

/** Returns the methods of a file whose content has been read already. */
export function servedFromMemory(content: Buffer): Pick<SourceFile, 'range' | 'requireUnchanged'> {
  return {
    range(offsetBytes) {
      let position = offsetBytes;
      return {
        async read(into) {
          position += content.copy(into, 0, position);
        },
        close: () => {},
      };
    },
    requireUnchanged: async () => {},
  };
}
