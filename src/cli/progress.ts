import { clearScreenDown, cursorTo, moveCursor } from 'node:readline';
import type { JobStatus } from '../app/status/status.ts';
import { escapeMessage } from '../model/escape.ts';
import { causeOf, phaseOf, filesWithOutcome } from '../model/run.ts';
import { formatCount, formatDuration, formatNumber, formatRate } from '../model/units.ts';
import { bytesText, secondsLeft } from '../output/status/figures.ts';
import { BOTTLENECKS, shareDone } from '../output/status/words.ts';
import { print } from './output.ts';

const PIPED_MS = 5000;
const BAR_CELLS = 24;

/** Bars that are drawn over on a terminal. In a pipe, a plain line for each job now and then. */
export class Progress {
  static readonly isLive = process.stdout.isTTY === true && process.env.TERM !== 'dumb';
  #saidMs: number;
  #isDrawn = false;

  /** A short job needs no line of progress before its result, so only one that `isPrompt` gives the first at once. */
  constructor(isPrompt = false) {
    this.#saidMs = isPrompt ? -Infinity : performance.now();
  }

  show(jobs: readonly JobStatus[]): void {
    if (Progress.isLive) return this.#draw(jobs.flatMap(barOf));
    if (performance.now() - this.#saidMs < PIPED_MS) return;
    this.#saidMs = performance.now();
    print(...jobs.map((job) => `${job.run.settings.name}: ${[...amountsOf(job), ...outlookOf(job)].join(', ')}`));
  }

  /** Must come before anything else is said. */
  clear(): void {
    if (this.#isDrawn) this.#draw([]);
  }

  /** The cursor rests on the first line, so what is drawn must neither wrap nor outgrow the screen. */
  #draw(lines: readonly string[]): void {
    const { stdout } = process;
    const shown = lines.slice(0, (stdout.rows || 24) - 1).map((line) => fitted(line, (stdout.columns || 80) - 1));
    cursorTo(stdout, 0);
    clearScreenDown(stdout);
    stdout.write(shown.map((line) => `${line}\n`).join(''));
    moveCursor(stdout, 0, -shown.length);
    this.#isDrawn = shown.length > 0;
  }
}

/** A character that is not Latin may take two cells. */
function fitted(line: string, cells: number): string {
  let left = cells;
  return [...escapeMessage(line)].filter((each) => (left -= each < '\u2e80' ? 1 : 2) >= 0).join('');
}

function barOf(job: JobStatus): string[] {
  const share = job.run.state === 'succeed' ? 1 : shareDone(job.run);
  const bar = '#'.repeat(Math.floor(share * BAR_CELLS)).padEnd(BAR_CELLS, '-');
  return [
    `[${bar}] ${String(Math.floor(100 * share)).padStart(3)}%  ${job.run.settings.name}`,
    `  ${amountsOf(job).join(', ')}`,
    `  ${outlookOf(job).join(', ')}`,
  ];
}

function amountsOf({ run }: JobStatus): string[] {
  return [
    `${formatNumber(filesWithOutcome(run))} of ${formatCount(run.files.total, 'file')}`,
    bytesText(run),
    ...(run.files.failed > 0 ? [`${formatNumber(run.files.failed)} failed`] : []),
    ...(run.state === 'running' && !run.scanFinished ? ['still scanning'] : []),
  ];
}

function outlookOf({ run, limitBytesPerSecond, waitsFor }: JobStatus): string[] {
  const [phase, left] = [phaseOf(run, Date.now()), secondsLeft(run)];
  if (phase !== 'migrating')
    return [(phase === 'finished' && run.state) || phase, causeOf(run, Date.now()) ?? []].flat();
  return [
    formatRate(run.bytesPerSecond),
    limitBytesPerSecond === Infinity ? 'no limit' : `limit ${formatRate(limitBytesPerSecond)}`,
    ...(left === undefined ? [] : [`about ${formatDuration(left)} left`]),
    ...(waitsFor === undefined ? [] : [`waits for ${BOTTLENECKS[waitsFor]}`]),
  ];
}
