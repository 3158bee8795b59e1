import { reportJob, type ReportScope } from '../../app/results/report.ts';
import { usageError } from '../../model/ferry-error.ts';
import { forEachJob, type BulkOptions } from '../bulk.ts';
import type { ExitCode } from '../output.ts';

export async function report(
  jobs: readonly string[],
  options: BulkOptions & { run?: string; full?: boolean },
): Promise<ExitCode> {
  if (options.full && options.run !== undefined) throw usageError('--full covers every run, so it takes no --run');
  const scope: ReportScope = options.full ? { isFull: true } : { isFull: false, runNumber: options.run };
  return forEachJob('report', jobs, options, async (context, job) => ({
    output: [await reportJob(context, job, scope)],
    warnings: [],
    errors: [],
  }));
}
