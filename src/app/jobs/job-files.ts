// Turns job files and overrides into job settings. Each function throws all the mistakes that it finds at once, so
// a wrong call changes nothing.

import type { Caller } from '../../config/caller.ts';
import { amendSettings, parseJobFile } from '../../config/job-file.ts';
import { readSettingsText, STANDARD_INPUT } from '../../config/read-text.ts';
import { throwIfErrors } from '../../config/values.ts';
import type { JobSettings } from '../../model/job.ts';
import type { Context } from '../context.ts';

/** A job file on disk, or the text of one that came in a request. */
export type JobFile = { readonly path: string } | { readonly text: string };

/** `KEY=VALUE` pairs that take the place of a job's own keys, as `--set` gives them. */
export type Overrides = readonly string[];

/** What messages call a job file that has no path. */
const UNNAMED_FILE = 'input';

export async function readJobFiles(
  context: Context,
  files: readonly JobFile[],
  overrides: Overrides,
): Promise<JobSettings[]> {
  const jobs: JobSettings[] = [];
  const errors: string[] = [];
  for (const file of files) {
    const name = 'path' in file && file.path !== STANDARD_INPUT ? file.path : UNNAMED_FILE;
    const text = await textOf(file);
    if (text === undefined) {
      errors.push(`there is no job file ${name}`);
      continue;
    }
    const parsed = parseJobFile(name, text, callerOf(context, overrides));
    for (const warning of parsed.warnings) context.warn(warning);
    errors.push(...parsed.errors);
    if (parsed.settings !== undefined) jobs.push(parsed.settings);
  }
  throwIfErrors(errors);
  return jobs;
}

export async function readJobFile(context: Context, file: JobFile, overrides: Overrides): Promise<JobSettings> {
  const [settings] = await readJobFiles(context, [file], overrides);
  return settings as JobSettings;
}

/** Returns the settings of a job that has no file. */
export function settingsFromKeys(context: Context, keys: Overrides): JobSettings {
  const { settings, errors, warnings } = parseJobFile('--set', '', callerOf(context, keys));
  for (const warning of warnings) context.warn(warning);
  throwIfErrors(errors);
  return settings as JobSettings;
}

/** Returns the changed settings, and the keys that the overrides named. */
export function applyOverrides(
  context: Context,
  base: JobSettings,
  overrides: Overrides,
): { settings: JobSettings; overridden: readonly string[] } {
  const { settings, overridden, errors, warnings } = amendSettings(base, callerOf(context, overrides));
  for (const warning of warnings) context.warn(warning);
  throwIfErrors(errors);
  return { settings: settings as JobSettings, overridden };
}

export function callerOf({ currentDirectory, environment }: Context, overrides: Overrides): Caller {
  return { directory: currentDirectory(), environment, overrides };
}

async function textOf(file: JobFile): Promise<string | undefined> {
  if ('path' in file) return readSettingsText(file.path);
  // Decoding drops a byte order mark and replaces invalid characters, as it does for a file on disk.
  return new TextDecoder().decode(Buffer.from(file.text));
}
