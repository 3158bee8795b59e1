// The main thread of an isolated process. It only passes messages between the parent and the worker threads, so it
// never blocks, and always notices when the parent dies.

import { Worker } from 'node:worker_threads';
import type { ParentMessage, ThreadMessage } from './isolated-process.ts';
import { programPath, type ThreadProgram } from './programs.ts';
import type { Message } from './rpc-channel.ts';

/** Saves memory: V8 would let the young generation of each thread grow to twice this size. */
const YOUNG_GENERATION_MB = 24;

/** The command-line arguments are the program that the threads run, and the number of threads to start at once. */
export function runThreadHost(): void {
  const [program, threadCount] = process.argv.slice(2) as [ThreadProgram, string];
  // `ps` shows this title. Operators' scripts know the helper as `ferry-errand`.
  const title = `ferry-${program === 'helper' ? 'errand' : program}`;
  process.title = `${title} (idle)`;

  const threads = Array.from({ length: Number(threadCount) }, (_, index) => startThread(program, index));
  process.on('message', (received: ParentMessage) => {
    if (typeof received === 'string') {
      process.title = `${title} ${received}`;
      return;
    }
    const [threadIndex, message] = received;
    threads[threadIndex] ??= startThread(program, threadIndex);
    threads[threadIndex].postMessage(message);
  });
  process.on('disconnect', killSelf);
  if (!process.connected) killSelf();
  // A signal to the whole process group is left to the parent, which first tells the threads to save their progress.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});
}

function startThread(program: ThreadProgram, threadIndex: number): Worker {
  const worker = new Worker(programPath(program), {
    resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB },
    // Node need not keep a list of open files to close when the thread ends, because the whole process ends with it.
    trackUnmanagedFds: false,
  });
  worker.on('message', (message: Message) => {
    process.send?.([threadIndex, message] satisfies ThreadMessage, (error: unknown) => {
      if (error) killSelf();
    });
  });
  worker.on('error', (error) => {
    console.error(error);
    killSelf();
  });
  return worker;
}

/** Ends the process at once. `process.exit()` would wait for a thread that is blocked in a file system call. */
function killSelf(): void {
  process.kill(process.pid, 'SIGKILL');
}
