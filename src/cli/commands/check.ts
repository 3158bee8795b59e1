import { loadValidContext } from '../../app/context.ts';
import { checkJob } from '../../app/jobs/check.ts';
import { checkMessages } from '../../output/commands/check-messages.ts';
import { consoleInvocation, overridesOf, type OverrideOptions } from '../invocation.ts';
import { printJson, printMessages, type ExitCode } from '../output.ts';

export async function check(path: string, options: OverrideOptions & { json?: boolean }): Promise<ExitCode> {
  const context = await loadValidContext(consoleInvocation());
  const result = await checkJob(context, { path }, overridesOf(options));
  const messages = checkMessages(result);
  if (!options.json) return printMessages(messages);
  printJson(result.findings);
  return printMessages({ ...messages, output: [] });
}
