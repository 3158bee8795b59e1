import { execFile } from 'node:child_process';
import pLimit from 'p-limit';
import { MIB } from '../model/units.ts';
import { programPath } from '../process/programs.ts';
import type { Said } from './shapes.ts';

const AT_ONCE = 4;
const LONG_COMMANDS = ['check', 'report', 'errors'];
/** By exit code. */
const STATUSES = [200, 409, 400];

/**
 * Has the console carry out what the API is asked. So the two cannot differ, and neither a long report nor a hung mount
 * holds up the tracker.
 */
export class ConsoleCalls {
  readonly #home: string;
  /** What may take hours keeps no action waiting. */
  readonly #turns = { brief: pLimit(AT_ONCE), long: pLimit(AT_ONCE) };

  constructor(homeDirectory: string) {
    this.#home = homeDirectory;
  }

  call(words: readonly string[], input = ''): Promise<{ status: number; said: Said }> {
    const options = { cwd: this.#home, env: { ...process.env, FERRY_HOME: this.#home }, maxBuffer: 256 * MIB };
    return this.#turns[LONG_COMMANDS.includes(words[0]!) ? 'long' : 'brief'](
      () =>
        new Promise((resolve) => {
          const child = execFile(process.execPath, [programPath('console'), ...words], options, (error, out, err) => {
            const marked = (mark: string): string[] =>
              err.split('\n').flatMap((line) => (line.startsWith(mark) ? line.slice(mark.length) : []));
            const status = STATUSES[error === null ? 0 : (error.code as number)] ?? 500;
            const errors = status === 500 ? [`${words[0]} ended unexpectedly`] : marked('Error: ');
            resolve({ status, said: { output: out.split('\n').slice(0, -1), warnings: marked('Warning: '), errors } });
          });
          child.stdin?.on('error', () => {}).end(input);
        }),
    );
  }
}
