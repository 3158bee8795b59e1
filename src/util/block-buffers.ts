import { KIB, MIB } from '../model/units.ts';
import { BufferPool } from './buffer-pool.ts';

declare const WebAssembly: { Memory: new (size: { initial: number; maximum: number }) => { buffer: ArrayBuffer } };

/** Large files are read and written in blocks of this size. */
export const BLOCK_BYTES = 2 * MIB;
const WASM_PAGES_PER_BLOCK = BLOCK_BYTES / (64 * KIB);

/** Direct I/O needs memory that starts on a page boundary. In Node, only WebAssembly's memory does. */
export function blockBuffers(): BufferPool {
  return new BufferPool(() =>
    Buffer.from(new WebAssembly.Memory({ initial: WASM_PAGES_PER_BLOCK, maximum: WASM_PAGES_PER_BLOCK }).buffer),
  );
}
