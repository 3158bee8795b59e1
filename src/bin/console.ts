import { CommanderError } from 'commander';
import { EXIT, printError } from '../cli/output.ts';
import { buildProgram } from '../cli/program.ts';
import { keepHeapSmall } from '../process/v8-flags.ts';

// Write errors are ignored. A command must finish its work even if `head` closes the pipe, or the terminal hangs up.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

keepHeapSmall();

try {
  await buildProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.usage;
  else process.exitCode = printError(error);
}
