import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PLAIN_NODE } from '../lab/programs.ts';

/** No command of a trial needs this long, so a command that takes longer is considered to hang. */
export const HANG_TIMEOUT_SECONDS = 150;

export interface CommandResult {
  readonly code: number;
  readonly output: string;
  readonly errors: string;
}

/** Runs console commands in one home, and finds the processes of that home. */
export class Operator {
  readonly home: string;
  readonly #build: string;
  readonly #temporaryFolder: string;

  constructor(build: string, home: string, temporaryFolder: string, settings: readonly string[]) {
    this.#build = build;
    this.home = home;
    this.#temporaryFolder = temporaryFolder;
    mkdirSync(join(home, 'conf'), { recursive: true });
    writeFileSync(join(home, 'conf', 'sys.properties'), settings.join('\n'));
  }

  /** Runs a command, and resolves whatever its exit code is. Rejects if the command hangs. */
  try(...args: string[]): Promise<CommandResult> {
    const env = { ...process.env, ...PLAIN_NODE, FERRY_HOME: this.home, TMPDIR: this.#temporaryFolder };
    const options = { env, timeout: 1200 * HANG_TIMEOUT_SECONDS, killSignal: 'SIGKILL' } as const;
    return new Promise((resolve, reject) =>
      execFile(process.execPath, [join(this.#build, 'console.js'), ...args], options, (error, output, errors) => {
        if (error?.killed) reject(new Error(`${args[0]} hangs: ${output}${errors}`));
        else resolve({ code: Number(error?.code ?? 0), output, errors });
      }),
    );
  }

  /** Runs a command, and resolves with its output. Rejects unless the command exits with 0. */
  async must(...args: string[]): Promise<string> {
    const { code, output, errors } = await this.try(...args);
    if (code !== 0) throw new Error(`${args.join(' ')} exited with ${code}: ${output}${errors}`);
    return output;
  }

  /** Returns the ids of this home's processes whose name in `ps` starts with `title`. */
  pids(title = 'ferry-'): number[] {
    const matches = (pid: string): boolean => {
      try {
        const [name, environment] = ['cmdline', 'environ'].map((file) =>
          readFileSync(`/proc/${pid}/${file}`, 'latin1'),
        );
        return name!.startsWith(title) && environment!.includes(`FERRY_HOME=${this.home}\0`);
      } catch {
        return false;
      }
    };
    return readdirSync('/proc').filter(matches).map(Number);
  }
}

/** Sends a signal to each process, and ignores the processes that have already ended. */
export function signal(pids: readonly number[], name: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, name);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
    }
  }
}

/**
 * Returns a daemon's process group, which also contains its supervisor and its children. The id is negative, because
 * that is how `process.kill` takes a group.
 */
export function groupOf(pid: number): number {
  return -Number(/\) \w \d+ (\d+)[^)]*$/.exec(readFileSync(`/proc/${pid}/stat`, 'latin1'))?.[1]);
}
