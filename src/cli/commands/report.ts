import { reportJob, type ReportScope } from '../../app/results/report.ts';
import { usageError } from '../../model/ferry-error.ts';
import { withConsoleLedger } from '../invocation.ts';
import { EXIT, print, type ExitCode } from '../output.ts';

export async function report(job: string, options: { run?: string; full?: boolean }): Promise<ExitCode> {
  if (options.full && options.run !== undefined) throw usageError('--full covers every run, so it takes no --run');
  const scope: ReportScope = options.full ? { isFull: true } : { isFull: false, runNumber: options.run };
  print(await withConsoleLedger((context) => reportJob(context, job, scope)));
  return EXIT.done;
}
