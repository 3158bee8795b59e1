import { parseJobFile } from '../config/job-file.ts';
import { readSettingsText } from '../config/read-text.ts';
import { refuseMistakes } from '../config/values.ts';
import type { JobSettings } from '../model/job.ts';
import { warn } from './output.ts';

export interface Overrides {
  readonly set?: readonly string[];
  readonly priority?: string;
}

/** Throws every mistake of every file at once, so that a wrong call changes nothing. */
export async function readJobFiles(
  paths: readonly string[],
  { set = [], priority }: Overrides,
): Promise<JobSettings[]> {
  const overrides = priority === undefined ? set : [...set, `priority=${priority}`];
  const jobs: JobSettings[] = [];
  const errors: string[] = [];
  for (const path of paths) {
    const content = await readSettingsText(path);
    if (content === undefined) {
      errors.push(`there is no job file ${path}`);
      continue;
    }
    const parsed = parseJobFile(path, content, { directory: process.cwd(), environment: process.env, overrides });
    warn(...parsed.warnings);
    errors.push(...parsed.errors);
    if (parsed.settings !== undefined) jobs.push(parsed.settings);
  }
  refuseMistakes(errors);
  return jobs;
}
