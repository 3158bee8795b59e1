import { encodeOutcomes } from '../../ledger/codecs/batches.ts';
import type { Outcome } from '../../model/outcome.ts';
import type { NameClaim } from '../../model/task.ts';

/** Stores the intents of uploads. Those that arrive while one write to the ledger is in progress share the next write. */
export class IntentBatcher {
  readonly #store: (batch: Buffer) => Promise<readonly NameClaim[]>;
  #next: { intents: Outcome[]; stored: Promise<readonly NameClaim[]> } | undefined;
  #lastWrite: Promise<unknown> = Promise.resolve();

  constructor(store: (batch: Buffer) => Promise<readonly NameClaim[]>) {
    this.#store = store;
  }

  /** Resolves once the intent is in the ledger, with another job's claim on the name if there is one. */
  async add(intent: Outcome): Promise<NameClaim | undefined> {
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
    return (await this.#next.stored).find(({ index }) => index === intent.index);
  }
}
