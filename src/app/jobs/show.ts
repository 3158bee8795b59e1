import { jobFileOf, typedSettingsOf, type TypedSettings } from '../../config/job-file-writer.ts';
import type { LedgerContext } from '../context.ts';
import { latestRunOf } from './lookup.ts';

/** What `show --json` and the API give. Fields may be added, and none is renamed or removed. */
export interface SettingsJson extends TypedSettings {
  /** The same keys as the text of a job file. */
  readonly config: string;
}

export async function showJob({ ledger }: LedgerContext, nameOrId: string): Promise<SettingsJson> {
  const typed = typedSettingsOf((await latestRunOf(ledger, nameOrId)).job.settings);
  return { ...typed, config: jobFileOf(typed) };
}
