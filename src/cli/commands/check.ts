import { loadValidContext, type Context } from '../../app/context.ts';
import { checkJob } from '../../app/jobs/check.ts';
import { readJobFiles } from '../../app/jobs/job-files.ts';
import { escapeMessage } from '../../model/escape.ts';
import { usageError } from '../../model/ferry-error.ts';
import type { JobSettings } from '../../model/job.ts';
import { changeLine } from '../../model/path-change.ts';
import { checkMessages, type CheckFindings } from '../../output/commands/check-messages.ts';
import { consoleInvocation, overridesOf, type OverrideOptions } from '../invocation.ts';
import { forEachItem, printInBulk, printJson, printMessages, type ExitCode } from '../output.ts';

export async function check(
  paths: readonly string[],
  options: OverrideOptions & { json?: boolean; list?: boolean },
): Promise<ExitCode> {
  if (options.json && options.list) throw usageError('give --json or --list, not both');
  const context = await loadValidContext(consoleInvocation());
  const jobs = await readJobFiles(
    context,
    paths.map((path) => ({ path })),
    overridesOf(options),
  );
  const findings: CheckFindings[] = [];
  const code = await forEachItem(jobs, async (job) => {
    if (options.list) return printPlan(context, job);
    const result = await checkJob(context, job).catch((error: Error) => {
      throw jobs.length === 1 ? error : new Error(`job ${job.name}: ${error.message}`);
    });
    findings.push(result.findings);
    return printMessages({ ...checkMessages(result), ...(options.json && { output: [] }) });
  });
  if (options.json && findings.length > 0) printJson(jobs.length === 1 ? findings[0]! : findings);
  return code;
}

/** Standard output gets only the changes, so that a script can read it. The totals go to standard error. */
export async function printPlan(context: Context, job: JobSettings): Promise<ExitCode> {
  const result = await checkJob(context, job, async (changes) => void (await printInBulk(changes.map(changeLine))));
  const messages = checkMessages({ ...result, findings: { ...result.findings, examples: [] } });
  for (const line of messages.output) console.error(escapeMessage(line));
  return printMessages({ ...messages, output: [] });
}
