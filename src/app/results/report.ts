import { writeReport } from '../../output/reports/report.ts';
import type { LedgerContext } from '../context.ts';
import { chosenRunOf } from '../jobs/lookup.ts';

/** A full report gives every file's latest outcome over all runs. Any other covers one run, by default the latest. */
export type ReportScope = { readonly isFull: true } | { readonly isFull: false; readonly runNumber?: string };

/** Writes a report, and returns its folder. */
export async function reportJob(context: LedgerContext, nameOrId: string, scope: ReportScope): Promise<string> {
  const { home, ledger, warn } = context;
  const run = await chosenRunOf(ledger, nameOrId, scope.isFull ? undefined : scope.runNumber);
  if (run.state === 'running') warn(`run ${run.number} has not ended, so the report is not complete`);
  const { folder } = await writeReport(home, ledger, { run, isFull: scope.isFull, uid: home.system.settings.uid });
  return folder;
}
