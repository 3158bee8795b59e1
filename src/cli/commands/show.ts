import { showJob } from '../../app/jobs/show.ts';
import { withConsoleLedger } from '../invocation.ts';
import { EXIT, print, printJson, type ExitCode } from '../output.ts';

export async function show(job: string, options: { json?: boolean }): Promise<ExitCode> {
  const settings = await withConsoleLedger((context) => showJob(context, job));
  if (options.json) printJson(settings);
  else print(...settings.config.trimEnd().split('\n'));
  return EXIT.done;
}
