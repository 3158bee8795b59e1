// Finds all that is wrong with a job before it is submitted, without listing a tree.

import { parseJobFile } from '../../config/job-file.ts';
import { hasMacros } from '../../config/schedule/run-settings.ts';
import { throwIfErrors } from '../../config/values.ts';
import { nameTakenError } from '../../ledger/jobs.ts';
import { KeyError } from '../../model/ferry-error.ts';
import type { Context } from '../context.ts';
import { runIsolated } from '../isolated/run-isolated.ts';
import { knownVolumes, refuse, settingsNow, WALK_TIMEOUT_MS, withExistingLedger } from './inspection.ts';
import { callerOf, decodedText, UNNAMED_FILE, type Overrides } from './job-files.ts';

/** It throws the mistakes in the keys, a name that is in use, and what each store answers, all at once. */
export async function vetJob(
  context: Context,
  text: string,
  overrides: Overrides,
  needsFreeName: boolean,
): Promise<void> {
  const { home, warn } = context;
  const { settings, name, mistakes } = parseJobFile(UNNAMED_FILE, decodedText(text), callerOf(context, overrides));
  const errors = [...mistakes];
  const volumes = await withExistingLedger(home, async (ledger) => {
    if (needsFreeName && name !== undefined && (await ledger?.runs.latest(name))?.length)
      errors.push(nameTakenError(name));
    return knownVolumes(home, ledger);
  });
  if (settings !== undefined) {
    const request = { settings: settingsNow(settings), ...volumes };
    const problems = await runIsolated(settings.name, WALK_TIMEOUT_MS, (helper) =>
      helper.call('contact', request),
    ).catch(refuse);
    for (const { key, message, isMissing } of problems) {
      // With date macros, today's folder may not have been written yet.
      if (isMissing && hasMacros(settings)) warn(message);
      else errors.push(new KeyError(key, message, message, 'refused'));
    }
  }
  throwIfErrors(errors);
}
