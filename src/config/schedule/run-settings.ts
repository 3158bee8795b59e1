import { posix } from 'node:path';
import type { JobSettings } from '../../model/job.ts';
import { isBucket, type Location } from '../../model/location.ts';
import { LIVE_FIELDS } from '../live-keys.ts';
import { expandMacros, hasMacro } from './macros.ts';

export interface RunTiming {
  readonly plannedMs: number;
  /** No earlier run has scanned the whole source. */
  readonly isFirst: boolean;
  /** No later run will take what this one leaves. */
  readonly isLast: boolean;
}

/** What `update` may change, in the job and in the run that is under way. */
export function hasMacros(settings: JobSettings): boolean {
  return hasMacro(
    JSON.stringify([
      settings.source.prefix,
      settings.destination.prefix,
      settings.destOverflowPrefix,
      settings.filters,
    ]),
  );
}

/** A job's settings with its macros expanded for one run. */
export function settingsForRun(settings: JobSettings, { plannedMs, isFirst, isLast }: RunTiming): JobSettings {
  const expand = (text: string): string => expandMacros(text, plannedMs, settings.timeZone);
  const folder = (prefix: string): string => posix.normalize(expand(prefix));
  const placed = <End extends Location>(end: End): End => ({
    ...end,
    prefix: isBucket(end) || end.type === 'http' ? expand(end.prefix) : folder(end.prefix),
  });
  const expanded = Object.entries(settings.filters).map(([name, value]: [string, unknown]) => [
    name,
    typeof value === 'string' ? expand(value) : Array.isArray(value) ? value.map(expand) : value,
  ]);
  return {
    ...settings,
    source: placed(settings.source),
    destination: placed(settings.destination),
    destOverflowPrefix: settings.destOverflowPrefix.map(folder),
    filters: {
      ...(Object.fromEntries(expanded) as JobSettings['filters']),
      importSince: isFirst ? settings.filters.importSince : 0,
      minAge: isLast ? 0 : settings.filters.minAge,
    },
  };
}

/** A run's settings after an `update`. What it selects, and the folders that it has, stay as they are. */
export function withLiveFields(run: JobSettings, job: JobSettings, plannedMs: number): JobSettings {
  const fresh = settingsForRun(job, { plannedMs, isFirst: false, isLast: false });
  return {
    ...run,
    ...Object.fromEntries(LIVE_FIELDS.map((field) => [field, fresh[field]])),
    source: { ...fresh.source, prefix: run.source.prefix },
    destination: { ...fresh.destination, prefix: run.destination.prefix },
  };
}
