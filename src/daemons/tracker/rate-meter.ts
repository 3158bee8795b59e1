const WINDOW_MS = 10_000;
const SAMPLE_MS = 1000;

/** A run's bytes a second, over the last ten. */
export class RateMeter {
  readonly #samples: { atMs: number; bytes: number }[] = [];

  /** Undefined if it is too soon for a new figure. */
  sample(bytes: number, atMs: number): number | undefined {
    if (atMs - (this.#samples.at(-1)?.atMs ?? -Infinity) < SAMPLE_MS) return undefined;
    this.#samples.push({ atMs, bytes });
    while (atMs - (this.#samples[1]?.atMs ?? atMs) >= WINDOW_MS) this.#samples.shift();
    const [oldest = { atMs, bytes }] = this.#samples;
    return oldest.atMs === atMs
      ? undefined
      : Math.max(0, Math.round(((bytes - oldest.bytes) * 1000) / (atMs - oldest.atMs)));
  }
}
