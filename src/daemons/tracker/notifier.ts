import { spawn } from 'node:child_process';
import { jobStatuses } from '../../app/status/status.ts';
import { messageOf } from '../../model/ferry-error.ts';
import { currentResultOf, phaseOf, type Run, type RunState } from '../../model/run.ts';
import { jobJson } from '../../output/status/status-json.ts';
import type { Daemon } from '../daemon.ts';

/** A store that comes and goes should not ring the operator's phone each time. */
const QUIET_MS = 600_000;
const TIMEOUT_MS = 60_000;

/** Runs `notifyCommand`. Nothing waits for it, and it may outlive the tracker. */
export class Notifier {
  readonly #daemon: Daemon;
  readonly #interruptions = new Map<number, { toldMs: number; isOver: boolean }>();

  constructor(daemon: Daemon) {
    this.#daemon = daemon;
  }

  async follow(run: Run): Promise<void> {
    const last = this.#interruptions.get(run.id);
    if (phaseOf(run, Date.now()) !== 'interrupted') {
      if (last !== undefined) last.isOver = true;
    } else if (last === undefined || (last.isOver && performance.now() - last.toldMs > QUIET_MS)) {
      this.#interruptions.set(run.id, { toldMs: performance.now(), isOver: false });
      await this.#tell('interrupted', run);
    }
  }

  async end(run: Run): Promise<void> {
    this.#interruptions.delete(run.id);
    const { state = 'failed' } = currentResultOf(run);
    if (run.job.lifecycle === 'live' && run.abortReason !== 'replaced') await this.#tell(state, run);
  }

  async #tell(event: RunState | 'interrupted', run: Run): Promise<void> {
    const { home, ledger, log, system } = this.#daemon;
    const [{ notifyCommand }, { name }] = [system.settings, run.settings];
    if (notifyCommand === undefined) return;
    const [job] = (await jobStatuses(ledger, { home, system: system.settings }, [run])).map(jobJson);
    // It may hold a webhook's secret, and so goes where `ps` does not show it.
    const env = { ...process.env, FERRY_HOME: home.directory, FERRY_EVENT: event, FERRY_JOB: name, notifyCommand };
    const child = spawn('/bin/sh', ['-c', 'eval "$notifyCommand"'], {
      ...{ env, cwd: home.directory, detached: true },
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    const complain = (how: string): void => log.error(`notifyCommand for job ${name} (${event}) ${how}`);
    const timer = setTimeout(() => {
      try {
        process.kill(-child.pid!, 'SIGKILL');
      } catch (error) {
        complain(`takes too long, and cannot be ended: ${messageOf(error)}`);
      }
    }, TIMEOUT_MS);
    child.on('error', (error) => complain(`did not start: ${error.message}`));
    child.on('close', (code, signal) => {
      clearTimeout(timer);
      if (code !== 0) complain(signal === null ? `exited with ${code}` : `was ended by ${signal}`);
    });
    // A command need not read it.
    child.stdin.on('error', () => {}).end(`${JSON.stringify({ event, ...job })}\n`);
  }
}
