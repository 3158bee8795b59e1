// What may change in a job that has begun.

import { isDeepStrictEqual } from 'node:util';
import { JOB_KEYS } from '../config/keys.ts';
import { LIVE_FIELDS, LIVE_KEYS } from '../config/live-keys.ts';
import { keysOf } from '../config/locations.ts';
import { FerryError, usageError } from '../model/ferry-error.ts';
import type { JobSettings } from '../model/job.ts';
import { jobStateOf, type Run } from '../model/run.ts';
import { isRecurring } from '../model/schedule-state.ts';
import { amended, overridesOf, type Overrides } from './job-files.ts';

export function liveAmong(overrides: Overrides): string[] {
  const isLive = (typed: string): boolean => LIVE_KEYS.some((key) => key.toLowerCase() === typed.trim().toLowerCase());
  return overridesOf(overrides).filter((override) => isLive(override.split('=')[0]!));
}

export function liveDifferences(one: JobSettings, other: JobSettings): string[] {
  const [ours, theirs] = [one, other].map((job): Record<string, unknown> => ({
    ...Object.fromEntries(LIVE_FIELDS.map((field) => [field, job[field]])),
    ...keysOf('src', job.source),
    ...keysOf('dest', job.destination),
  })) as [Record<string, unknown>, Record<string, unknown>];
  return Object.keys(JOB_KEYS).filter((key) => !isDeepStrictEqual(ours[key], theirs[key]));
}

export function updated(latest: Run, overrides: Overrides): JobSettings {
  const before = latest.job.settings;
  const { settings, overridden } = amended(before, overrides);
  const fixed = overridden.filter((key) => !LIVE_KEYS.includes(key));
  if (fixed.length > 0) {
    throw usageError(
      `${fixed.join(', ')} cannot change in a live job; these can: ${LIVE_FIELDS.join(', ')}, and logins`,
    );
  }
  if (jobStateOf(latest) === 'succeed') throw new FerryError('refused', `the job ${before.name} has finished`);
  if (isRecurring(before) && !isRecurring(settings))
    throw usageError('without its schedule, the job would end; use finish or cancel');

  // Outcomes name a folder by its place in the list, so those that a run has reached stay, and new ones follow them.
  const reached = before.destOverflowPrefix.slice(
    0,
    Math.max(0, ((latest.profiles ?? latest.previousStores)?.destinations.length ?? 0) - 1),
  );
  if (settings.destOverflowPrefix.length === 0 && reached.length > 0) {
    throw usageError(`destOverflowPrefix cannot be emptied, since files of the job may lie in ${reached.join(', ')}`);
  }
  return amended({ ...settings, destOverflowPrefix: [...new Set([...reached, ...settings.destOverflowPrefix])] }, {})
    .settings;
}
