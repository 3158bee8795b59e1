import type { JobStatus } from '../../output/status/status-json.ts';
import { print } from '../output.ts';
import { plainLine } from './progress-text.ts';

const PLAIN_INTERVAL_MS = 5000;

export interface Progress {
  show(jobs: readonly JobStatus[]): void;
  /** Removes the bars from the terminal. Call this before printing anything else. */
  clear(): void;
}

/**
 * When the first plain line is printed, if standard output is not a terminal. With `delayed`, a short job prints no
 * progress before its result.
 */
export type PlainLines = 'immediate' | 'delayed' | 'never';

/** On a terminal, progress is shown as bars. Anywhere else it is a plain line for each job every few seconds. */
export async function openProgress(plainLines: PlainLines): Promise<Progress> {
  if (process.stdout.isTTY && process.env.TERM !== 'dumb') {
    // The drawing libraries are slow to load, so they are loaded only here.
    const { terminalProgress } = await import('./terminal-progress.ts');
    return terminalProgress();
  }
  const firstDelaysMs = { immediate: 0, delayed: PLAIN_INTERVAL_MS, never: Infinity };
  let dueMs = performance.now() + firstDelaysMs[plainLines];
  return {
    show(jobs) {
      if (performance.now() < dueMs) return;
      dueMs = performance.now() + PLAIN_INTERVAL_MS;
      print(...jobs.map(plainLine));
    },
    clear() {},
  };
}
