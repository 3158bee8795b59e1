import { spawn, type ChildProcess } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { release } from 'node:os';
import { createInterface } from 'node:readline';

/** The number of the `syncfs` system call. */
const SYSCALLS: Partial<Record<NodeJS.Architecture, number>> = { x64: 306, arm64: 267 };

/** Says that it is ready, then answers each line with the `errno` of one `syncfs` on descriptor 3. */
const HELPER = `
  $0 = "ferry-sync"; $| = 1; $SIG{$_} = "IGNORE" for qw(INT TERM HUP);
  print "0\\n";
  print syscall($ARGV[0] + 0, 3) == 0 ? 0 : $! + 0, "\\n" while <STDIN>;`;

/**
 * Makes everything on one local disk durable with a single `syncfs`, a call that Node lacks.
 *
 * Linux reports a failed write to each descriptor that was open when it happened, but to only the first of those
 * opened later. So `sync -f`, which opens its own, can miss an error that another job's sync has seen. This helper
 * keeps one descriptor from before the first write, and after an error it never reports success again.
 */
export class DiskSync {
  readonly #child: ChildProcess;
  readonly #answers: AsyncIterator<string, undefined>;
  #last: Promise<void> = Promise.resolve();
  #next: Promise<void> | undefined;

  private constructor(child: ChildProcess, answers: AsyncIterator<string, undefined>) {
    this.#child = child;
    this.#answers = answers;
  }

  /** Undefined where there is no Perl, or the kernel is older than 5.8, whose `syncfs` reports no errors. */
  static async start(folder: string): Promise<DiskSync | undefined> {
    const syscall = SYSCALLS[process.arch];
    if (syscall === undefined || release().localeCompare('5.8', 'en', { numeric: true }) < 0) return undefined;
    const fd = openSync(folder, 'r');
    const child = spawn('perl', ['-e', HELPER, String(syscall)], { stdio: ['pipe', 'pipe', 'ignore', fd] });
    closeSync(fd);
    // Either error also ends the helper's output, which is where it is noticed.
    child.on('error', () => {});
    child.stdin?.on('error', () => {});
    if (child.stdout === null || child.pid === undefined) return undefined;
    const answers = createInterface(child.stdout)[Symbol.asyncIterator]();
    return (await answers.next()).value === '0' ? new DiskSync(child, answers) : undefined;
  }

  /** Callers that arrive while one sync runs share the next. */
  sync(): Promise<void> {
    this.#next ??= this.#last = this.#last.then(() => {
      this.#next = undefined;
      return this.#syncOnce();
    });
    return this.#next;
  }

  close(): void {
    this.#child.stdin?.end();
  }

  async #syncOnce(): Promise<void> {
    this.#child.stdin?.write('\n');
    const { value } = await this.#answers.next();
    if (value === undefined) throw new Error('the helper that syncs the disk has ended');
    if (value !== '0') throw Object.assign(new Error(`error ${value}`), { errno: -Number(value) });
  }
}
