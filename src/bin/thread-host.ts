// The main thread of an isolated process. It only passes messages on, so it is always free to see its parent die.

import { Worker } from 'node:worker_threads';
import type { Instruction } from '../process/isolated-process.ts';
import { programPath, type ThreadProgram } from '../process/programs.ts';
import type { Message } from '../process/rpc-channel.ts';

const [program, threadCount] = process.argv.slice(2) as [ThreadProgram, string];
/** The name that `ps` shows. Operators' scripts know the helper as `ferry-errand`. */
const title = `ferry-${program === 'helper' ? 'errand' : program}`;
process.title = `${title} (idle)`;

/** `process.exit()` would wait for a thread that is blocked in a file call. */
function die(): void {
  process.kill(process.pid, 'SIGKILL');
}

function startThread(thread: number): Worker {
  const worker = new Worker(programPath(program), {
    resourceLimits: { maxYoungGenerationSizeMb: 24 },
    trackUnmanagedFds: false,
  });
  worker.on('message', (message: Message) => process.send?.([thread, message], (error: unknown) => error && die()));
  worker.on('error', (error) => {
    console.error(error);
    die();
  });
  return worker;
}

const threads = Array.from({ length: Number(threadCount) }, (_, thread) => startThread(thread));
process.on('message', (instruction: Instruction) => {
  if (typeof instruction === 'string') process.title = `${title} ${instruction}`;
  else (threads[instruction[0]] ??= startThread(instruction[0])).postMessage(instruction[1]);
});
process.on('disconnect', die);
if (!process.connected) die();
// A signal to the whole process group is the parent's to act on: it first has the threads save their progress.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});
