import { manageTrash, type TrashReport } from '../../app/jobs/trash.ts';
import { usageError } from '../../model/ferry-error.ts';
import { formatBytes, formatCount } from '../../model/units.ts';
import { withConsoleLedger } from '../invocation.ts';
import { EXIT, print, printError, printJson, type ExitCode } from '../output.ts';

interface Options {
  readonly restore?: boolean;
  readonly empty?: boolean;
  readonly run?: string;
  readonly json?: boolean;
}

const TITLES = { show: 'In the trash', restore: 'Restored', empty: 'Deleted' } as const;

export async function trash(jobOrFolder: string, { restore, empty, run, json }: Options): Promise<ExitCode> {
  if (restore && empty) throw usageError('give --restore or --empty, not both');
  if (run !== undefined && !/^\d+$/.test(run)) throw usageError(`--run takes the number of a run, not ${run}`);
  const action = restore ? 'restore' : empty ? 'empty' : 'show';
  const runNumbers = run === undefined ? undefined : [Number(run)];
  const report = await withConsoleLedger((context) => manageTrash(context, jobOrFolder, action, runNumbers));
  if (json) printJson(report);
  else print(...linesOf(TITLES[action], report));
  for (const error of report.errors) printError(error);
  return report.errors.length === 0 ? EXIT.done : EXIT.failed;
}

function linesOf(title: string, { files, bytes, runs }: TrashReport): string[] {
  const amount = (part: { files: number; bytes: number }): string =>
    `${formatCount(part.files, 'file')}, ${formatBytes(part.bytes)}`;
  return [
    `${title}: ${amount({ files, bytes })}`,
    ...runs.map((part) => `  run ${part.run}: ${amount(part)}, ${part.place}`),
  ];
}
