import { MIB } from '../model/units.ts';
import { callSync } from '../system/libc.ts';
import { BufferPool } from '../util/buffer-pool.ts';
import { koffi } from '../util/lazy-libraries.ts';

/** Large files are read and written in blocks of this size, which is that of a huge page. */
export const BLOCK_BYTES = 2 * MIB;
const MADV_HUGEPAGE = 14;

/** Returns a pool of buffers that are aligned for direct I/O. */
export function blockBuffers(): BufferPool {
  return new BufferPool(allocateBlock);
}

/**
 * A block in one huge page reaches the disk as one request. In ordinary pages it is 512 pieces, which the kernel must
 * pin one by one and split among several requests. A kernel without huge pages refuses the advice, which does no harm.
 */
function allocateBlock(): Buffer {
  // Node cannot align a buffer. The bytes around the block are never touched, so they take no memory.
  const memory = Buffer.allocUnsafeSlow(2 * BLOCK_BYTES);
  const start = Number(-koffi().address(memory) & BigInt(BLOCK_BYTES - 1));
  const block = memory.subarray(start, start + BLOCK_BYTES);
  callSync('madvise', block, BLOCK_BYTES, MADV_HUGEPAGE);
  return block;
}
