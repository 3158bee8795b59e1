import type { Run } from '../../model/run.ts';
import type { LedgerContext } from '../context.ts';
import { chosenRunOf, latestRunOf } from '../jobs/lookup.ts';

/** Returns all the runs of a job, or only the one with `runNumber`. */
export async function readHistory({ ledger }: LedgerContext, nameOrId: string, runNumber?: string): Promise<Run[]> {
  if (runNumber !== undefined) return [await chosenRunOf(ledger, nameOrId, runNumber)];
  const { job } = await latestRunOf(ledger, nameOrId);
  return ledger.runs.ofJob(job.id);
}
