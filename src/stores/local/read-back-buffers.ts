import { BufferPool } from '../../runtime/buffer-pool.ts';

declare const WebAssembly: { Memory: new (size: { initial: number; maximum: number }) => { buffer: ArrayBuffer } };

/** Pages of 64 KiB. */
const PAGES = 32;

/** A read past the cache needs memory that starts on a page boundary. In Node, only WebAssembly's does. */
export function readBackBuffers(): BufferPool {
  return new BufferPool(() => Buffer.from(new WebAssembly.Memory({ initial: PAGES, maximum: PAGES }).buffer));
}
