// V8's flags. Left alone, it lets the garbage of a long job grow to several times what is in use. They are set once a
// program has loaded: under any flag V8 refuses the compiled code that Node brings, which adds half to the cost of a start.

import { setFlagsFromString } from 'node:v8';

const GROWTH_PERCENT = {
  logging: 30,
  scanning: 50,
  copying: 100,
  /** V8 counts a socket's spent buffers against the heap's limit, and would collect a small heap whole every 32 MiB. */
  'copying over sockets': 500,
};

/** For a program whose garbage is short-lived. */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1 --heap-growing-percent=30');
}

/** For one that holds whole batches, which would outlive a small young generation. It covers all the process's threads. */
export function fitHeapTo(work: keyof typeof GROWTH_PERCENT): void {
  setFlagsFromString(`--heap-growing-percent=${GROWTH_PERCENT[work]}`);
}

/** V8 would optimize undici's parser at the first reply. That takes as long as parsing many thousands of them. */
export function optimizeWasmLate(): void {
  setFlagsFromString('--wasm-tiering-budget=200000000');
}
