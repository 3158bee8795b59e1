import { KIB, MIB } from '../model/units.ts';
import { BufferPool } from './buffer-pool.ts';

declare const WebAssembly: { Memory: new (size: { initial: number; maximum: number }) => { buffer: ArrayBuffer } };

/** The unit in which large files move. */
export const BLOCK_BYTES = 2 * MIB;
const PAGES = BLOCK_BYTES / (64 * KIB);

/** I/O past the cache needs memory that starts on a page boundary. In Node, only WebAssembly's does. */
export function blockBuffers(): BufferPool {
  return new BufferPool(() => Buffer.from(new WebAssembly.Memory({ initial: PAGES, maximum: PAGES }).buffer));
}
