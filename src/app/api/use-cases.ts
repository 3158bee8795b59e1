// The use cases that the API offers, and the program that runs one of them in an isolated process.

import { realpathSync } from 'node:fs';
import { messageOf } from '../../model/ferry-error.ts';
import { historyJson } from '../../output/commands/history-json.ts';
import { errorsIn, isUsageError } from '../../output/commands/messages.ts';
import { connectToParent } from '../../process/parent-channel.ts';
import { loadContext, loadValidContext, withLedger, type Invocation, type LedgerContext } from '../context.ts';
import { checkJob } from '../jobs/check.ts';
import { cancelJob, finishJob, pauseJob, resumeJob, triggerJob } from '../jobs/control.ts';
import { readJobFile } from '../jobs/job-files.ts';
import { retryJob, warnIfRetriesWait } from '../jobs/retry.ts';
import { submitJob } from '../jobs/submit.ts';
import { updateJob } from '../jobs/update.ts';
import { readErrors } from '../results/errors.ts';
import { readHistory } from '../results/history.ts';
import { reportJob } from '../results/report.ts';

type UseCase<Arguments extends unknown[], Result> = (invocation: Invocation, ...values: Arguments) => Promise<Result>;

/** Adapts a use case that needs an open ledger. */
function onLedger<Arguments extends unknown[], Result>(
  useCase: (context: LedgerContext, ...values: Arguments) => Promise<Result>,
): UseCase<Arguments, Result> {
  return async (invocation, ...values) =>
    withLedger(await loadContext(invocation), (context) => useCase(context, ...values));
}

const USE_CASES = {
  async check(invocation: Invocation, text: string) {
    return checkJob(await loadValidContext(invocation), { text }, []);
  },
  async submit(invocation: Invocation, text: string, isHeld: boolean) {
    const context = await loadValidContext(invocation);
    const settings = await readJobFile(context, { text }, []);
    return withLedger(context, (opened) => submitJob(opened, settings, isHeld));
  },
  pause: onLedger(pauseJob),
  resume: onLedger(resumeJob),
  cancel: onLedger(cancelJob),
  trigger: onLedger(triggerJob),
  finish: onLedger(finishJob),
  update: onLedger(updateJob),
  retry: onLedger((context, jobId: string) => retryJob(context, jobId).finally(() => warnIfRetriesWait(context))),
  history: onLedger(async (context, jobId: string) => historyJson(await readHistory(context, jobId))),
  errors: onLedger(readErrors),
  report: onLedger(reportJob),
};

export type UseCaseName = keyof typeof USE_CASES;
export type ArgumentsOf<Name extends UseCaseName> =
  Parameters<(typeof USE_CASES)[Name]> extends [Invocation, ...infer Rest] ? Rest : never;
export type ResultOf<Name extends UseCaseName> = Awaited<ReturnType<(typeof USE_CASES)[Name]>>;

/** How a use case ended. Errors are plain data here, because one call may find several mistakes in a job file. */
export type UseCaseResponse<Result> = { readonly warnings: readonly string[] } & (
  { readonly result: Result } | { readonly errors: readonly string[]; readonly isUsageError: boolean }
);

export interface UseCaseApi {
  runUseCase(homeDirectory: string, name: UseCaseName, values: readonly unknown[]): Promise<UseCaseResponse<unknown>>;
}

export function serveUseCases(): void {
  connectToParent<Record<never, never>>({ runUseCase } satisfies UseCaseApi);
}

async function runUseCase(
  homeDirectory: string,
  name: UseCaseName,
  values: readonly unknown[],
): Promise<UseCaseResponse<unknown>> {
  const warnings: string[] = [];
  const invocation: Invocation = {
    homeDirectory,
    currentDirectory: () => realpathSync(homeDirectory),
    environment: { ...process.env, FERRY_HOME: homeDirectory },
    warn: (message) => warnings.push(message),
  };
  const useCase = USE_CASES[name] as UseCase<unknown[], unknown>;
  try {
    return { result: await useCase(invocation, ...values), warnings };
  } catch (error) {
    return { errors: errorsIn(error).map(messageOf), isUsageError: isUsageError(error), warnings };
  }
}
