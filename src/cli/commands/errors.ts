import { readErrors, type ErrorsJson, type FailureGroup } from '../../app/results/errors.ts';
import { commandLine } from '../../model/command-line.ts';
import { formatCount, formatNumber } from '../../model/units.ts';
import { withConsoleLedger } from '../invocation.ts';
import { EXIT, print, printJson, type ExitCode } from '../output.ts';

export async function errors(job: string, options: { run?: string; json?: boolean }): Promise<ExitCode> {
  const result = await withConsoleLedger((context) => readErrors(context, job, options.run));
  if (options.json) printJson(result);
  else print(...errorLines(result, options.run));
  return EXIT.done;
}

function errorLines({ job, run, failed, groups, runs }: ErrorsJson, runOption: string | undefined): string[] {
  const otherRuns = runs.map((each) => each.run).filter((number) => number !== run);
  const hasOtherRuns = otherRuns.length > 0;
  const scope = hasOtherRuns ? `run ${run}, and what is outstanding of run ${otherRuns.join(', ')}` : `run ${run}`;
  const lines = [
    `job ${job}, ${scope}: ${formatCount(failed, 'failed file')}`,
    ...runs
      .filter(({ cause }) => cause !== null)
      .map((each) => `${hasOtherRuns ? `Run ${each.run}` : 'The run'} itself failed: ${each.cause}`),
    ...groups.flatMap(groupLines),
  ];
  if (groups.some(({ needsRetry }) => needsRetry) || (groups.length === 0 && hasOtherRuns))
    lines.push(
      '',
      `Then: ${commandLine(runOption === undefined ? `retry ${job}` : `retry ${job} --run ${runOption}`)}`,
    );
  return lines;
}

function groupLines({ cause, remedy, count, examples }: FailureGroup): string[] {
  const lines = ['', `${formatNumber(count)} × ${cause}`, ...examples.map((path) => `    ${path}`)];
  if (count > examples.length) lines.push(`    and ${formatNumber(count - examples.length)} more`);
  return [...lines, `  What to do: ${remedy}`];
}
