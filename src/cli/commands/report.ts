import { usageError } from '../../model/ferry-error.ts';
import { writeReport } from '../../output/reports/report.ts';
import { anyHome, inHome } from '../installation.ts';
import { chosenRunOf } from '../job-choice.ts';
import { EXIT, print, printWarnings, type ExitCode } from '../output.ts';

export async function report(
  job: string,
  { run: number, full = false }: { run?: string; full?: boolean },
): Promise<ExitCode> {
  if (full && number !== undefined) throw usageError('--full covers every run, so it takes no --run');
  return inHome(await anyHome(), async ({ home, ledger }) => {
    const run = await chosenRunOf(ledger, job, number);
    if (run.state === 'running') printWarnings(`run ${run.number} has not ended, so the report is not complete`);
    print((await writeReport(home, ledger, { run, isFull: full, uid: home.system.settings.uid })).folder);
    return EXIT.done;
  });
}
