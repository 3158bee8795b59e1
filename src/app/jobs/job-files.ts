// Turns job files and overrides into job settings. Each function throws all the mistakes that it finds at once, so
// a wrong call changes nothing.

import { type Caller, type Fields } from '../../config/caller.ts';
import { amendSettings, parseJobFile } from '../../config/job-file.ts';
import { readSettingsText, STANDARD_INPUT } from '../../config/read-text.ts';
import { throwIfErrors } from '../../config/values.ts';
import { commandLine } from '../../model/command-line.ts';
import type { FerryError } from '../../model/ferry-error.ts';
import type { JobSettings } from '../../model/job.ts';
import type { Context } from '../context.ts';

/** A job file on disk, or the text of one that came in a request. */
export type JobFile = { readonly path: string } | { readonly text: string };

/** Values that take the place of a job's own: the `KEY=VALUE` pairs of `--set`, or the fields of a request. */
export type Overrides = readonly string[] | Fields;

/** What messages call a job file that has no path. */
export const UNNAMED_FILE = 'input';

export async function readJobFiles(
  context: Context,
  files: readonly JobFile[],
  overrides: Overrides,
): Promise<JobSettings[]> {
  const jobs: JobSettings[] = [];
  const errors: (string | FerryError)[] = [];
  for (const file of files) {
    const name = 'path' in file && file.path !== STANDARD_INPUT ? file.path : UNNAMED_FILE;
    const text = 'path' in file ? await readSettingsText(file.path) : decodedText(file.text);
    if (text === undefined) {
      errors.push(`there is no job file ${name}; ${commandLine('init')} writes examples`);
      continue;
    }
    const parsed = parseJobFile(name, text, callerOf(context, overrides));
    for (const warning of parsed.warnings) context.warn(warning);
    errors.push(...parsed.mistakes);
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
  const { settings, mistakes, warnings } = parseJobFile('--set', '', callerOf(context, keys));
  for (const warning of warnings) context.warn(warning);
  throwIfErrors(mistakes);
  return settings as JobSettings;
}

/** Gives keys that have only a source a destination, which is never contacted. */
const UNUSED_DESTINATION = { jobName: 'source', destType: 'local', destPrefix: '/dev/null/' };

export function withUnusedDestination(keys: Overrides): Overrides {
  return withKeys(keys, UNUSED_DESTINATION);
}

export function withKeys(overrides: Overrides, added: Readonly<Record<string, string>>): Overrides {
  if (!Array.isArray(overrides)) return { ...(overrides as Fields), ...added };
  return [...overrides, ...Object.entries(added).map((pair) => pair.join('='))];
}

/** For a look at the source alone. Returns undefined if the keys have a mistake. */
export function sourceOnlySettings(context: Context, keys: readonly string[]): JobSettings | undefined {
  return parseJobFile('--set', '', callerOf(context, withUnusedDestination(keys))).settings;
}

/** Returns the changed settings, and the keys that the overrides named. */
export function applyOverrides(
  context: Context,
  base: JobSettings,
  overrides: Overrides,
): { settings: JobSettings; overridden: readonly string[] } {
  const { settings, overridden, mistakes, warnings } = amendSettings(base, callerOf(context, overrides));
  for (const warning of warnings) context.warn(warning);
  throwIfErrors(mistakes);
  return { settings: settings as JobSettings, overridden };
}

export function isEmpty(overrides: Overrides): boolean {
  return Object.keys(overrides).length === 0;
}

export function callerOf({ currentDirectory, environment }: Context, overrides: Overrides): Caller {
  const keys = Array.isArray(overrides) ? { overrides } : { overrides: [], fields: overrides as Fields };
  return { directory: currentDirectory(), environment, ...keys };
}

/** Decoding drops a byte order mark and replaces invalid characters, as it does for a file on disk. */
export function decodedText(text: string): string {
  return new TextDecoder().decode(Buffer.from(text));
}
