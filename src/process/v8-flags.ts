// Tunes V8. By default it lets the heap of a long job grow to several times the memory that is in use. The flags are
// set after a program has loaded: with any flag set, V8 rejects the precompiled code that comes with Node, and a start
// takes half as long again.

import { setFlagsFromString } from 'node:v8';

/** How far the heap may grow between two full garbage collections. Less saves memory, and more saves CPU time. */
const HEAP_GROWTH_PERCENT = {
  logging: 30,
  scanning: 50,
  copying: 100,
  /**
   * Saves CPU time on large downloads. V8 counts a socket's used buffers against the heap's limit, so with a small heap
   * it would run a full collection for every 32 MiB.
   */
  'copying over sockets': 500,
};

/** Saves memory in a program whose objects are short-lived, by keeping the young generation at its first size. */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1 --heap-growing-percent=30');
}

/**
 * Saves memory in a program that holds whole batches. Those would outlive a small young generation, so only the growth
 * of the heap is limited. The setting applies to all threads of the process.
 */
export function setHeapGrowthFor(work: keyof typeof HEAP_GROWTH_PERCENT): void {
  setFlagsFromString(`--heap-growing-percent=${HEAP_GROWTH_PERCENT[work]}`);
}

/**
 * Saves CPU time at the start of a job. V8 would optimize undici's WebAssembly parser at the first response, which
 * takes as long as parsing many thousands of responses.
 */
export function optimizeWasmLate(): void {
  setFlagsFromString('--wasm-tiering-budget=200000000');
}

/**
 * Saves CPU time in a program whose work is spread over many small asynchronous functions. V8 would compile each of them
 * again into all of its callers, which costs more time than the faster code saves in a short run.
 */
export function limitInlining(): void {
  setFlagsFromString('--max-inlined-bytecode-size-cumulative=150');
}
