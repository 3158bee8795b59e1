import { packOutcomes } from '../../ledger/codecs/batches.ts';
import type { Outcome } from '../../model/outcome.ts';

/**
 * An upload has its name the moment that it ends. So that a successor does not take it for a file that was there
 * before, its intent is stored first. Those that come while one write is under way share the next.
 */
export class Forewarning {
  readonly #intend: (batch: Buffer) => Promise<void>;
  #gathering: { outcomes: Outcome[]; stored: Promise<void> } | undefined;
  #last: Promise<unknown> = Promise.resolve();

  constructor(intend: (batch: Buffer) => Promise<void>) {
    this.#intend = intend;
  }

  give(outcome: Outcome): Promise<void> {
    if (this.#gathering === undefined) {
      const outcomes: Outcome[] = [];
      const stored = this.#last.then(() => {
        this.#gathering = undefined;
        return this.#intend(packOutcomes(outcomes));
      });
      this.#gathering = { outcomes, stored };
      this.#last = stored.catch(() => {});
    }
    this.#gathering.outcomes.push(outcome);
    return this.#gathering.stored;
  }
}
