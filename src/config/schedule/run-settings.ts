import { posix } from 'node:path';
import type { JobSettings } from '../../model/job.ts';
import { isBucket, type Location } from '../../model/location.ts';
import { isOutstanding, type Run } from '../../model/run.ts';
import { LIVE_FIELDS } from '../live-keys.ts';
import { expandMacros, hasMacro } from './macros.ts';

export interface RunTiming {
  readonly plannedMs: number;
  /** No earlier run has scanned the whole source. */
  readonly isFirst: boolean;
  /** No later run will copy what this one leaves out. */
  readonly isLast: boolean;
}

/** Whether the job's folders or filters have date macros, so that each run may copy different files. */
export function hasMacros(settings: JobSettings): boolean {
  return hasMacro(
    JSON.stringify([
      settings.source.prefix,
      settings.destination.prefix,
      settings.srcOverflowPrefix,
      settings.destOverflowPrefix,
      settings.filters,
    ]),
  );
}

/** With date macros or a list, a later run may never cover what has failed, so `resume --accept` can dismiss it. */
export function countDismissibleRuns(latest: Run): number {
  const { settings } = latest.job;
  if (hasMacros(settings)) return latest.otherOutstandingRuns + Number(isOutstanding(latest));
  return settings.filters.filesFrom === undefined ? 0 : latest.otherOutstandingRuns;
}

/** A job's settings with its macros expanded for one run. */
export function settingsForRun(settings: JobSettings, { plannedMs, isFirst, isLast }: RunTiming): JobSettings {
  const expand = (text: string): string => expandMacros(text, plannedMs, settings.timeZone);
  const expandFolder = (prefix: string): string => posix.normalize(expand(prefix));
  const expandLocation = <Store extends Location>(location: Store): Store => ({
    ...location,
    prefix: isBucket(location) || location.type === 'http' ? expand(location.prefix) : expandFolder(location.prefix),
  });
  const expandFilter = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(expand);
    return typeof value === 'string' ? expand(value) : value;
  };
  const expanded = Object.entries(settings.filters).map(([name, value]) => [name, expandFilter(value)]);
  return {
    ...settings,
    source: expandLocation(settings.source),
    destination: expandLocation(settings.destination),
    srcOverflowPrefix: settings.srcOverflowPrefix?.map(expandFolder),
    destOverflowPrefix: settings.destOverflowPrefix.map(expandFolder),
    filters: {
      ...(Object.fromEntries(expanded) as JobSettings['filters']),
      importSince: isFirst ? settings.filters.importSince : 0,
      minAge: isLast ? 0 : settings.filters.minAge,
    },
  };
}

/** Applies an `update` of the job to a run's settings. The run keeps `srcPrefix`, `destPrefix` and the `NEXT_RUN_KEYS`. */
export function withLiveFields(run: JobSettings, job: JobSettings, plannedMs: number): JobSettings {
  const updated = settingsForRun(job, { plannedMs, isFirst: false, isLast: false });
  return {
    ...run,
    ...Object.fromEntries(LIVE_FIELDS.map((field) => [field, updated[field]])),
    source: { ...updated.source, prefix: run.source.prefix },
    firstSourceAddress: job.firstSourceAddress,
    destination: { ...updated.destination, prefix: run.destination.prefix },
  };
}
