import { CommanderError } from 'commander';
import { printError, EXIT } from '../cli/output.ts';
import { buildProgram } from '../cli/program.ts';
import { keepHeapSmall } from '../process/v8-flags.ts';

// A reader that has seen enough, such as `head`, or a terminal that has hung up, must not cut a command short.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

keepHeapSmall();

try {
  await buildProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.usage;
  else process.exitCode = printError(error);
}
