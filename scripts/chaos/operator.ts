import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PLAIN_NODE } from '../lab/programs.ts';

/** No command has this much to do, so one that takes longer hangs. */
export const PATIENCE_SECONDS = 150;

export interface Answer {
  readonly code: number;
  readonly output: string;
  readonly errors: string;
}

/** Someone at the console of one home. */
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

  try(...words: string[]): Promise<Answer> {
    const env = { ...process.env, ...PLAIN_NODE, FERRY_HOME: this.home, TMPDIR: this.#temporaryFolder };
    const options = { env, timeout: 1200 * PATIENCE_SECONDS, killSignal: 'SIGKILL' } as const;
    return new Promise((resolve, reject) =>
      execFile(process.execPath, [join(this.#build, 'console.js'), ...words], options, (error, output, errors) => {
        if (error?.killed) reject(new Error(`${words[0]} hangs: ${output}${errors}`));
        else resolve({ code: Number(error?.code ?? 0), output, errors });
      }),
    );
  }

  async must(...words: string[]): Promise<string> {
    const { code, output, errors } = await this.try(...words);
    if (code !== 0) throw new Error(`${words.join(' ')} exited with ${code}: ${output}${errors}`);
    return output;
  }

  /** Those of this home whose name in `ps` starts so. */
  pids(title = 'ferry-'): number[] {
    const isMeant = (pid: string): boolean => {
      try {
        const [name, environment] = ['cmdline', 'environ'].map((file) =>
          readFileSync(`/proc/${pid}/${file}`, 'latin1'),
        );
        return name!.startsWith(title) && environment!.includes(`FERRY_HOME=${this.home}\0`);
      } catch {
        return false;
      }
    };
    return readdirSync('/proc').filter(isMeant).map(Number);
  }
}

/** The process may have ended by itself. */
export function signal(pids: readonly number[], name: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, name);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
    }
  }
}

/** A daemon's process group, which holds its supervisor and its children. It is negative, as `process.kill` takes one. */
export function groupOf(pid: number): number {
  return -Number(/\) \w \d+ (\d+)[^)]*$/.exec(readFileSync(`/proc/${pid}/stat`, 'latin1'))?.[1]);
}
