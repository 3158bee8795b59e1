import { readChanges } from '../../app/results/changes.ts';
import { changeLine } from '../../model/path-change.ts';
import { withConsoleLedger } from '../invocation.ts';
import { EXIT, printInBulk, type ExitCode } from '../output.ts';

export function changes(job: string, options: { run?: string }): Promise<ExitCode> {
  return withConsoleLedger(async (context) => {
    for await (const some of readChanges(context, job, options.run))
      if (!(await printInBulk(some.map(changeLine)))) break;
    return EXIT.done;
  });
}
