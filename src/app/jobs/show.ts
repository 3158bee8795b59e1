import { jobFileOf, typedSettingsOf } from '../../config/job-file-writer.ts';
import type { SettingsJson } from '../../output/status/json-types.ts';
import type { LedgerContext } from '../context.ts';
import { latestRunOf } from './lookup.ts';

export async function showJob({ ledger }: LedgerContext, nameOrId: string): Promise<SettingsJson> {
  const typed = typedSettingsOf((await latestRunOf(ledger, nameOrId)).job.settings);
  return { ...typed, config: jobFileOf(typed) };
}
