// The use case `survey`: what a source holds, and what about it needs a decision.

import { resolve } from 'node:path';
import { keysOfAddress } from '../../config/copy-argument.ts';
import { STANDARD_INPUT } from '../../config/read-text.ts';
import type { JobSettings } from '../../model/job.ts';
import type { Survey } from '../../model/survey.ts';
import type { Context } from '../context.ts';
import { runIsolated } from '../isolated/run-isolated.ts';
import { knownVolumes, refuse, settingsNow, WALK_TIMEOUT_MS, withExistingLedger } from './inspection.ts';
import { isLocalFile } from './copy.ts';
import { callerOf, readJobFile, settingsFromKeys, withUnusedDestination } from './job-files.ts';

/** `typed` is the path of a job file, or else a folder or an address as `copy` takes it. */
export async function surveyArgument(context: Context, typed: string, overrides: readonly string[]): Promise<Survey> {
  const isJobFile =
    typed === STANDARD_INPUT || typed.endsWith('.cfg') || isLocalFile(resolve(context.currentDirectory(), typed));
  if (isJobFile) return surveyJob(context, await readJobFile(context, { path: typed }, overrides), true);
  const sourceKeys = keysOfAddress('src', typed, callerOf(context, overrides));
  return surveyJob(context, settingsFromKeys(context, withUnusedDestination([...sourceKeys, ...overrides])), false);
}

export async function surveyJob({ home }: Context, job: JobSettings, hasDestination: boolean): Promise<Survey> {
  const volumes = await withExistingLedger(home, (ledger) => knownVolumes(home, ledger));
  const request = { settings: settingsNow(job), hasDestination, ...volumes };
  return runIsolated(job.name, WALK_TIMEOUT_MS, (helper) => helper.call('survey', request)).catch(refuse);
}
