import type { Fault, Faults } from './faults.ts';
import type { JobStatus, Testbed } from './testbed.ts';

/** A verdict says nothing of a change that came after its closing check began. This tells whether one may have. */
export class ChangeWatch {
  readonly #testbed: Testbed;
  /** How far the job had come just after each change. Null means that `stat` could not say. */
  readonly #statuses: Promise<JobStatus | null>[] = [];

  constructor(testbed: Testbed) {
    this.#testbed = testbed;
  }

  /** Returns the same faults, which now note when they have ended. */
  watching(changes: Faults): Faults {
    const note = (): void => void this.#statuses.push(this.#testbed.stat().catch(() => null));
    const watch =
      (change: Fault): Fault =>
      async () => {
        const end = await change();
        if (!end) return note();
        return async () => {
          await end();
          note();
        };
      };
    return Object.fromEntries(Object.entries(changes).map(([name, change]) => [name, watch(change)]));
  }

  /** Call it before a command that makes the job check afresh. */
  reset(): void {
    this.#statuses.length = 0;
  }

  async coversAllChanges(final: JobStatus): Promise<boolean> {
    const checkOf = ({ closingCheck }: JobStatus): number => closingCheck?.number ?? 0;
    return (await Promise.all(this.#statuses)).every(
      (status) => status !== null && (status.run < final.run || checkOf(status) < checkOf(final)),
    );
  }
}
