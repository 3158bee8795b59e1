import { amendSettings, parseJobFile } from '../config/job-file.ts';
import type { Caller } from '../config/locations.ts';
import { readSettingsText, STANDARD_INPUT } from '../config/read-text.ts';
import { throwIfErrors } from '../config/values.ts';
import type { JobSettings } from '../model/job.ts';
import { printWarnings } from './output.ts';

export interface Overrides {
  readonly set?: readonly string[];
  readonly priority?: string;
}

/** Throws every mistake of every file at once, so that a wrong call changes nothing. */
export async function readJobFiles(paths: readonly string[], overrides: Overrides): Promise<JobSettings[]> {
  const jobs: JobSettings[] = [];
  const errors: string[] = [];
  for (const path of paths) {
    const content = await readSettingsText(path);
    if (content === undefined) {
      errors.push(`there is no job file ${path}`);
      continue;
    }
    const parsed = parseJobFile(path === STANDARD_INPUT ? 'input' : path, content, callerWith(overrides));
    printWarnings(...parsed.warnings);
    errors.push(...parsed.errors);
    if (parsed.settings !== undefined) jobs.push(parsed.settings);
  }
  throwIfErrors(errors);
  return jobs;
}

/** A job that has no file, from `KEY=VALUE`s. Throws every mistake at once. */
export function jobOfKeys(set: readonly string[]): JobSettings {
  const { settings, errors, warnings } = parseJobFile('--set', '', callerWith({ set }));
  printWarnings(...warnings);
  throwIfErrors(errors);
  return settings as JobSettings;
}

/** A job's settings with `--set` applied, and the keys that it named. Throws every mistake at once. */
export function amended(
  base: JobSettings,
  overrides: Overrides,
): { settings: JobSettings; overridden: readonly string[] } {
  const { settings, overridden, errors, warnings } = amendSettings(base, callerWith(overrides));
  printWarnings(...warnings);
  throwIfErrors(errors);
  return { settings: settings as JobSettings, overridden };
}

export function overridesOf({ set = [], priority }: Overrides): readonly string[] {
  return priority === undefined ? set : [...set, `priority=${priority}`];
}

export function callerWith(overrides: Overrides): Caller {
  return { directory: process.cwd(), environment: process.env, overrides: overridesOf(overrides) };
}
