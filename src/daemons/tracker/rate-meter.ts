const WINDOW_MS = 10_000;
const SAMPLE_MS = 1000;

/** Measures a run's bytes per second over the last ten seconds. */
export class RateMeter {
  readonly #samples: { timeMs: number; bytes: number }[] = [];

  /** Takes the total bytes so far, and returns the rate. It returns undefined if it is too soon for a new rate. */
  sample(bytes: number, timeMs: number): number | undefined {
    if (timeMs - (this.#samples.at(-1)?.timeMs ?? -Infinity) < SAMPLE_MS) return undefined;
    this.#samples.push({ timeMs, bytes });
    while (timeMs - (this.#samples[1]?.timeMs ?? timeMs) >= WINDOW_MS) this.#samples.shift();
    const [oldest = { timeMs, bytes }] = this.#samples;
    if (oldest.timeMs === timeMs) return undefined;
    return Math.max(0, Math.round(((bytes - oldest.bytes) * 1000) / (timeMs - oldest.timeMs)));
  }
}
