// The use cases that the API offers, and the program that runs one of them in an isolated process.

import { realpathSync } from 'node:fs';
import { messageOf } from '../../model/ferry-error.ts';
import type { PathChange } from '../../model/path-change.ts';
import { checkMessages } from '../../output/commands/check-messages.ts';
import { historyJson } from '../../output/commands/history-json.ts';
import { submitMessages } from '../../output/commands/job-messages.ts';
import { errorsIn, isUsageError, mistakesIn, type Mistake } from '../../output/commands/messages.ts';
import { connectToParent } from '../../process/parent-channel.ts';
import { loadContext, loadValidContext, withLedger, type Invocation, type LedgerContext } from '../context.ts';
import type { TrashAction } from '../isolated/trash.ts';
import { checkJob } from '../jobs/check.ts';
import { readJobFile, withUnusedDestination } from '../jobs/job-files.ts';
import { latestRunOf } from '../jobs/lookup.ts';
import { showJob } from '../jobs/show.ts';
import { replaceJob, submitJob } from '../jobs/submit.ts';
import { surveyJob } from '../jobs/survey.ts';
import { manageTrash, manageTrashAsShown } from '../jobs/trash.ts';
import { vetJob } from '../jobs/vet.ts';
import { readChanges } from '../results/changes.ts';
import { readErrors } from '../results/errors.ts';
import { findFiles } from '../results/find.ts';
import { readHistory } from '../results/history.ts';
import { reportJob } from '../results/report.ts';
import type { JobRequestBody } from './action-types.ts';
import { actOnJob, actOnJobs } from './job-actions.ts';

type UseCase<Arguments extends unknown[], Result> = (invocation: Invocation, ...values: Arguments) => Promise<Result>;

/** Adapts a use case that needs an open ledger. */
function onLedger<Arguments extends unknown[], Result>(
  useCase: (context: LedgerContext, ...values: Arguments) => Promise<Result>,
): UseCase<Arguments, Result> {
  return async (invocation, ...values) =>
    withLedger(await loadContext(invocation), (context) => useCase(context, ...values));
}

/** A reply holds at most this many paths. The console gives them all. */
const MAX_PATHS = 1000;

async function firstPaths<Item>(items: AsyncIterable<Item | Item[]>): Promise<{ items: Item[]; isTruncated: boolean }> {
  const first: Item[] = [];
  for await (const some of items) {
    if (first.push(...(Array.isArray(some) ? some : [some])) > MAX_PATHS) break;
  }
  return { items: first.slice(0, MAX_PATHS), isTruncated: first.length > MAX_PATHS };
}

const USE_CASES = {
  async vet(invocation: Invocation, { config = '', keys = {} }: JobRequestBody, needsFreeName: boolean) {
    await vetJob(await loadValidContext(invocation), config, keys, needsFreeName);
  },
  async check(invocation: Invocation, { config = '', keys = {} }: JobRequestBody, listsChanges: boolean) {
    const context = await loadValidContext(invocation);
    const changes: PathChange[] = [];
    const collect = async (some: PathChange[]): Promise<void> =>
      void changes.push(...some.slice(0, MAX_PATHS - changes.length));
    const job = await readJobFile(context, { text: config }, keys);
    const messages = checkMessages(await checkJob(context, job, listsChanges ? collect : undefined));
    return listsChanges ? { ...messages, changes, isTruncated: changes.length === MAX_PATHS } : messages;
  },
  async submit(invocation: Invocation, { config = '', keys = {}, hold = false, replace }: JobRequestBody) {
    const context = await loadValidContext(invocation);
    const settings = await readJobFile(context, { text: config }, keys);
    const submit = replace ? replaceJob : submitJob;
    const result = await withLedger(context, (opened) => submit(opened, settings, hold, async () => true));
    return { ...submitMessages(result), name: result.name };
  },
  async survey(invocation: Invocation, { config = '', keys = {} }: JobRequestBody) {
    const context = await loadValidContext(invocation);
    const hasDestination = config !== '' || Object.keys(keys).some((key) => key.startsWith('dest'));
    const job = await readJobFile(context, { text: config }, hasDestination ? keys : withUnusedDestination(keys));
    return surveyJob(context, job, hasDestination);
  },
  surveyOfJob: onLedger(async (context, jobId: string) =>
    surveyJob(context, (await latestRunOf(context.ledger, jobId)).job.settings, true),
  ),
  act: onLedger(actOnJob),
  actOnSeveral: onLedger(actOnJobs),
  show: onLedger(showJob),
  history: onLedger(async (context, jobId: string) => historyJson(await readHistory(context, jobId))),
  errors: onLedger(readErrors),
  report: onLedger(reportJob),
  find: onLedger(async (context, jobId: string, path: string) => {
    const { items, isTruncated } = await firstPaths(findFiles(context, jobId, path));
    return { files: items, isTruncated };
  }),
  changes: onLedger(async (context, jobId: string, runNumber?: string) => {
    const { items, isTruncated } = await firstPaths<PathChange>(readChanges(context, jobId, runNumber));
    return { changes: items, isTruncated };
  }),
  trash: onLedger((context, jobId: string, action: TrashAction, run?: number, expectedFiles?: number) => {
    const runNumbers = run === undefined ? undefined : [run];
    return expectedFiles === undefined
      ? manageTrash(context, jobId, action, runNumbers)
      : manageTrashAsShown(context, jobId, action, runNumbers, expectedFiles);
  }),
};

export type UseCaseName = keyof typeof USE_CASES;
export type ArgumentsOf<Name extends UseCaseName> =
  Parameters<(typeof USE_CASES)[Name]> extends [Invocation, ...infer Rest] ? Rest : never;
export type ResultOf<Name extends UseCaseName> = Awaited<ReturnType<(typeof USE_CASES)[Name]>>;

/** How a use case ended. Errors are plain data here, because one call may find several mistakes in a job file. */
export type UseCaseResponse<Result> = { readonly warnings: readonly string[] } & (
  | { readonly result: Result }
  | { readonly errors: readonly string[]; readonly mistakes: readonly Mistake[]; readonly isUsageError: boolean }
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
    return {
      errors: errorsIn(error).map(messageOf),
      mistakes: mistakesIn(error),
      isUsageError: isUsageError(error),
      warnings,
    };
  }
}
