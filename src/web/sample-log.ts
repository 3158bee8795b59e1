// Keeps the chart's samples across restarts of the tracker. Two files take turns, each for one day.

import { appendFileSync, existsSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { RatePoint } from './api-types.ts';

const DAY_MS = 86_400_000;

export interface Sample extends RatePoint {
  /** The limit of each job that was at work and had one. */
  readonly maxBandwidths: Readonly<Record<string, number>>;
}

export class SampleLog {
  readonly #directory: string;

  constructor(directory: string) {
    this.#directory = directory;
  }

  /** A line that a crash has cut short is left out. */
  read(): Sample[] {
    const paths = [0, 1].map((day) => this.#pathOf(day)).filter(existsSync);
    const lines = paths.flatMap((path) => readFileSync(path, 'utf8').split('\n'));
    const samples = lines.flatMap((line) => {
      try {
        return JSON.parse(line) as Sample;
      } catch {
        return [];
      }
    });
    return samples.sort((a, b) => a.atMs - b.atMs);
  }

  /** Samples of an idle machine are not written, so that its disk may rest. */
  append(samples: readonly Sample[]): void {
    if (samples.every(({ bytesPerSecond }) => bytesPerSecond === 0)) return;
    const day = Math.floor(Date.now() / DAY_MS);
    const path = this.#pathOf(day);
    if (existsSync(path) && statSync(path).mtimeMs < day * DAY_MS) rmSync(path);
    appendFileSync(path, samples.map((sample) => `\n${JSON.stringify(sample)}`).join(''));
  }

  #pathOf(day: number): string {
    return join(this.#directory, `throughput-${day % 2}.jsonl`);
  }
}
