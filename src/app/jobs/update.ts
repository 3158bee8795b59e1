// Changes the settings of a job that has begun. Only the live keys may change.

import { isDeepStrictEqual } from 'node:util';
import { JOB_KEYS } from '../../config/keys.ts';
import { LIVE_FIELDS, LIVE_KEYS } from '../../config/live-keys.ts';
import { keysOf } from '../../config/locations.ts';
import { FerryError, usageError } from '../../model/ferry-error.ts';
import type { JobSettings } from '../../model/job.ts';
import { jobStateOf, type Run } from '../../model/run.ts';
import { isRecurring } from '../../model/schedule-state.ts';
import type { UpdateResult } from '../../output/commands/job-messages.ts';
import type { Context, LedgerContext } from '../context.ts';
import { applyOverrides, type Overrides } from './job-files.ts';
import { latestRunOf } from './lookup.ts';

export async function updateJob(context: LedgerContext, nameOrId: string, overrides: Overrides): Promise<UpdateResult> {
  requireOverrides(overrides);
  const { ledger } = context;
  const { job } = await latestRunOf(ledger, nameOrId);
  const amend = (latest: Run): JobSettings => {
    const settings = updatedSettings(context, latest, overrides);
    if (jobStateOf(latest) === 'succeed') throw new FerryError('refused', `the job ${settings.name} has finished`);
    return settings;
  };
  await ledger.jobControl.update(job.id, amend, Date.now());
  ledger.wakeup.notify('master', 'worker', 'tracker');
  return { name: job.settings.name };
}

export function requireOverrides(overrides: Overrides): void {
  if (overrides.length === 0) throw usageError('say what to change with --set KEY=VALUE');
}

export function updatedSettings(context: Context, latest: Run, overrides: Overrides): JobSettings {
  const before = latest.job.settings;
  const { settings, overridden } = applyOverrides(context, before, overrides);
  const fixedKeys = overridden.filter((key) => !LIVE_KEYS.includes(key));
  if (fixedKeys.length > 0) {
    throw usageError(
      `${fixedKeys.join(', ')} cannot change in a live job; these can: ${LIVE_FIELDS.join(', ')}, and credentials`,
    );
  }
  if (isRecurring(before) && !isRecurring(settings))
    throw usageError('without its schedule, the job would end; use finish or cancel');

  // An outcome names its folder by destination index. So the folders that a run has probed keep their positions, and
  // new folders come after them.
  const probedCount = (latest.profiles ?? latest.previousStores)?.destinations.length ?? 0;
  const probedOverflow = before.destOverflowPrefix.slice(0, Math.max(0, probedCount - 1));
  if (settings.destOverflowPrefix.length === 0 && probedOverflow.length > 0) {
    throw usageError(
      `destOverflowPrefix cannot be emptied, since files of the job may lie in ${probedOverflow.join(', ')}`,
    );
  }
  const destOverflowPrefix = [...new Set([...probedOverflow, ...settings.destOverflowPrefix])];
  return applyOverrides(context, { ...settings, destOverflowPrefix }, []).settings;
}

/** Returns the overrides that name a live key. */
export function liveOverrides(overrides: Overrides): Overrides {
  const liveKeys = new Set(LIVE_KEYS.map((key) => key.toLowerCase()));
  return overrides.filter((override) => {
    const [key = ''] = override.split('=');
    return liveKeys.has(key.trim().toLowerCase());
  });
}

export function differingLiveKeys(first: JobSettings, second: JobSettings): string[] {
  const firstValues = liveValuesOf(first);
  const secondValues = liveValuesOf(second);
  return Object.keys(JOB_KEYS).filter((key) => !isDeepStrictEqual(firstValues[key], secondValues[key]));
}

function liveValuesOf(settings: JobSettings): Record<string, unknown> {
  return {
    ...Object.fromEntries(LIVE_FIELDS.map((field) => [field, settings[field]])),
    ...keysOf('src', settings.source),
    ...keysOf('dest', settings.destination),
  };
}
