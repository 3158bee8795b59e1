import { encodeOutcomes } from '../../ledger/codecs/batches.ts';
import type { Outcome } from '../../model/outcome.ts';

/**
 * An upload has its name the moment that it ends. So that a successor does not take it for a file that was there
 * before, its intent is stored first. Those that come while one write is under way share the next.
 */
export class IntentBatcher {
  readonly #storeIntent: (batch: Buffer) => Promise<void>;
  #gathering: { outcomes: Outcome[]; stored: Promise<void> } | undefined;
  #last: Promise<unknown> = Promise.resolve();

  constructor(storeIntent: (batch: Buffer) => Promise<void>) {
    this.#storeIntent = storeIntent;
  }

  give(outcome: Outcome): Promise<void> {
    if (this.#gathering === undefined) {
      const outcomes: Outcome[] = [];
      const stored = this.#last.then(() => {
        this.#gathering = undefined;
        return this.#storeIntent(encodeOutcomes(outcomes));
      });
      this.#gathering = { outcomes, stored };
      this.#last = stored.catch(() => {});
    }
    this.#gathering.outcomes.push(outcome);
    return this.#gathering.stored;
  }
}
