// Changes the settings of a job that has begun. Only the live keys may change.

import { isDeepStrictEqual } from 'node:util';
import { JOB_KEYS } from '../../config/keys.ts';
import { LIVE_FIELDS, LIVE_KEYS, NEXT_RUN_KEYS } from '../../config/live-keys.ts';
import { keysOf } from '../../config/locations.ts';
import { throwIfErrors } from '../../config/values.ts';
import { commandLine } from '../../model/command-line.ts';
import { FerryError, KeyError, usageError } from '../../model/ferry-error.ts';
import { hasAnotherSourceAddress, type JobSettings } from '../../model/job.ts';
import { serverAddressOf } from '../../model/location.ts';
import { jobStateOf, type Run } from '../../model/run.ts';
import { hasRunsLeft, isRecurring } from '../../model/schedule-state.ts';
import type { UpdateResult } from '../../output/commands/job-messages.ts';
import type { Context, LedgerContext } from '../context.ts';
import { applyOverrides, isEmpty, type Overrides } from './job-files.ts';
import { latestRunOf } from './lookup.ts';

export async function updateJob(context: LedgerContext, nameOrId: string, overrides: Overrides): Promise<UpdateResult> {
  requireOverrides(overrides);
  const { ledger } = context;
  const { job } = await latestRunOf(ledger, nameOrId);
  const { name } = job.settings;
  const { latest, overridden } = await changeSettings(context, job.id, overrides, (run) => {
    if (jobStateOf(run) !== 'succeed') return;
    const command = commandLine(`finish ${name} --set KEY=VALUE`);
    throw new FerryError('refused', `the job ${name} has finished; for one more run with other settings: ${command}`);
  });
  ledger.wakeup.notify('master', 'worker', 'tracker');
  const nextRunKeys = overridden.filter((key) => NEXT_RUN_KEYS.includes(key));
  return { name, nextRunKeys, hasNextRun: hasRunsLeft(latest.job.settings, latest.job.scheduleState) };
}

export function requireOverrides(overrides: Overrides): void {
  if (isEmpty(overrides)) throw usageError('say what to change with --set KEY=VALUE');
}

/** `precondition` sees the job's current run inside the transaction, and may throw. Returns that run and the changed keys. */
export async function changeSettings(
  context: LedgerContext,
  jobId: string,
  overrides: Overrides,
  precondition: (latest: Run) => void = () => {},
): Promise<{ latest: Run; overridden: readonly string[] }> {
  const { ledger } = context;
  let change!: ReturnType<typeof updatedSettings> & { latest: Run };
  const amend = (latest: Run): JobSettings => {
    change = { ...updatedSettings(context, latest, overrides), latest };
    precondition(latest);
    return change.settings;
  };
  await ledger.jobControl.update(jobId, amend, Date.now());
  return change;
}

function updatedSettings(context: Context, latest: Run, overrides: Overrides): ReturnType<typeof applyOverrides> {
  const before = latest.job.settings;
  const { settings, overridden } = applyOverrides(context, before, overrides);
  const { name } = before;
  throwIfErrors(
    overridden
      .filter((key) => !LIVE_KEYS.includes(key) && !NEXT_RUN_KEYS.includes(key))
      .map((key) => {
        const reason = `cannot change in a live job; write its settings to a file with ${commandLine(`show ${name} > CFG`)}, edit that, and run ${commandLine('submit --replace CFG')}`;
        return new KeyError(key, reason, `${key} ${reason}`);
      }),
  );
  if (isRecurring(before) && !isRecurring(settings))
    throw usageError(
      `without its schedule, the job would end; use ${commandLine(`finish ${name}`)} or ${commandLine(`cancel ${name}`)}`,
    );
  const firstSourceAddress =
    before.firstSourceAddress ??
    (hasAnotherSourceAddress(before, settings) ? serverAddressOf(before.source) : undefined);
  return { settings: withHistoryOf(context, latest, { ...settings, firstSourceAddress }), overridden };
}

/** Returns the new settings of a job with what its earlier runs depend on. It throws if they would lose sight of copies. */
export function withHistoryOf(context: Context, latest: Run, settings: JobSettings): JobSettings {
  const before = latest.job.settings;
  if (before.pack === 'tar' && settings.pack !== 'tar' && latest.number > 0)
    throw new KeyError(
      'pack',
      'pack must stay tar, since files of the job may lie in packs; packBelow=1 packs no more of them',
    );

  const startOver = `to start over without the job's history: ${commandLine(`clean ${before.name}`)}`;
  const sourceOverflow = latest.number > 0 ? (before.srcOverflowPrefix ?? []) : [];
  if (sourceOverflow.some((prefix, index) => settings.srcOverflowPrefix?.[index] !== prefix)) {
    const reason = `must start with ${sourceOverflow.join(',')}, or the files of those folders would count as deleted`;
    throw new KeyError('srcOverflowPrefix', `srcOverflowPrefix ${reason}; ${startOver}`);
  }
  if (latest.number > 0 && settings.filters.importSince < before.filters.importSince)
    throw new KeyError(
      'importSince',
      `importSince must stay, since the job remembers what that has left out; ${startOver}`,
    );

  // An outcome names its folder by destination index. So the folders that a run has probed keep their positions, and
  // new folders come after them.
  const probedCount = (latest.profiles ?? latest.previousStores)?.destinations.length ?? 0;
  const probedOverflow = before.destOverflowPrefix.slice(0, Math.max(0, probedCount - 1));
  if (settings.destOverflowPrefix.length === 0 && probedOverflow.length > 0) {
    throw new KeyError(
      'destOverflowPrefix',
      `destOverflowPrefix cannot be emptied, since files of the job may lie in ${probedOverflow.join(', ')}`,
    );
  }
  const destOverflowPrefix = [...new Set([...probedOverflow, ...settings.destOverflowPrefix])];
  // The caller has had the warnings for these settings.
  return applyOverrides({ ...context, warn: () => {} }, { ...settings, destOverflowPrefix }, []).settings;
}

/** Returns the overrides that name a live key. */
export function liveOverrides(overrides: readonly string[]): readonly string[] {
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
