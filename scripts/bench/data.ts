import { createCipheriv, createHash } from 'node:crypto';
import { appendFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { MIB } from '../../src/model/units.ts';

const ZEROS = Buffer.alloc(4 * MIB);

export interface DataSet {
  readonly files: number;
  readonly fileBytes: number;
  readonly filesPerFolder?: number;
}

/**
 * Writes files whose content depends only on the seed. The content is a cipher's key stream, so nothing can compress or
 * deduplicate it.
 */
export function makeData(directory: string, { files, fileBytes, filesPerFolder = 1000 }: DataSet, seed: string): void {
  const stream = createCipheriv('aes-256-ctr', createHash('sha256').update(seed).digest(), Buffer.alloc(16));
  for (let file = 0; file < files; file += 1) {
    const folder = join(directory, `folder-${Math.floor(file / filesPerFolder)}`);
    if (file % filesPerFolder === 0) mkdirSync(folder, { recursive: true });
    let remainingBytes = fileBytes;
    do {
      appendFileSync(join(folder, `file-${file}.bin`), stream.update(ZEROS.subarray(0, remainingBytes)));
      remainingBytes -= ZEROS.length;
    } while (remainingBytes > 0);
  }
}
