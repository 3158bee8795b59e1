import { encodeOutcomes } from '../../ledger/codecs/batches.ts';
import type { Outcome } from '../../model/outcome.ts';

/** Stores the intents of uploads. Those that arrive while one write to the ledger is in progress share the next write. */
export class IntentBatcher {
  readonly #store: (batch: Buffer) => Promise<void>;
  #next: { intents: Outcome[]; stored: Promise<void> } | undefined;
  #lastWrite: Promise<unknown> = Promise.resolve();

  constructor(store: (batch: Buffer) => Promise<void>) {
    this.#store = store;
  }

  /** Resolves once the intent is in the ledger. */
  add(intent: Outcome): Promise<void> {
    if (this.#next === undefined) {
      const intents: Outcome[] = [];
      const stored = this.#lastWrite.then(() => {
        this.#next = undefined;
        return this.#store(encodeOutcomes(intents));
      });
      this.#next = { intents, stored };
      this.#lastWrite = stored.catch(() => {});
    }
    this.#next.intents.push(intent);
    return this.#next.stored;
  }
}
