// Lists several batches of directories at once. A bucket answers slowly, so it should not wait for the scan between two batches,
// and the small prefixes of a large directory should not wait for that directory's last page.

import type { PendingDirectory } from '../model/scan.ts';

const MAX_BATCHES = 3;
/** While a batch is being listed, this is how often the journal is asked for the directories that it has found. */
const POLL_MS = 50;

/** Visits `first`, and then what `take` gives, until there is neither. An error is thrown only when all visits have ended. */
export async function visitOverlapping(
  first: readonly PendingDirectory[],
  take: () => Promise<readonly PendingDirectory[]>,
  visit: (batch: readonly PendingDirectory[]) => Promise<void>,
): Promise<void> {
  const errors: unknown[] = [];
  let runningCount = 0;
  let wake = (): void => {};
  const start = async (batch: readonly PendingDirectory[]): Promise<void> => {
    runningCount += 1;
    await visit(batch).catch((error: unknown) => errors.push(error));
    runningCount -= 1;
    wake();
  };
  const noteError = (error: unknown): [] => {
    errors.push(error);
    return [];
  };

  let batch = first;
  while (batch.length > 0 || runningCount > 0) {
    if (batch.length > 0) void start(batch);
    if (batch.length === 0 || runningCount === MAX_BATCHES) {
      const timer = runningCount < MAX_BATCHES ? setTimeout(() => wake(), POLL_MS) : undefined;
      await new Promise<void>((resolve) => (wake = resolve));
      clearTimeout(timer);
    }
    batch = errors.length === 0 ? await take().catch(noteError) : [];
  }
  if (errors.length > 0) throw errors[0];
}
