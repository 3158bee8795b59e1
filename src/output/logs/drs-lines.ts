import { decodeEntries, decodeOutcomes } from '../../ledger/codecs/batches.ts';
import type { OutcomeBatch } from '../../ledger/outcomes.ts';
import { entryAt, isCounted } from '../../model/outcome.ts';
import type { Run } from '../../model/run.ts';
import { sidesFor } from '../reports/sides.ts';

export const DRS_LOGS = ['drs_import_success_log', 'drs_import_fail_log'] as const;
export type DrsLog = (typeof DRS_LOGS)[number];

export interface Account {
  readonly uid: string;
  readonly region: string | undefined;
}

/** A batch's records for one of the logs of `logPush`. */
export function drsRecords(
  log: DrsLog,
  { uid, region = '' }: Account,
  run: Run,
  batch: OutcomeBatch,
): Record<string, string | number>[] {
  const wantsFailures = log === 'drs_import_fail_log';
  if (!wantsFailures && run.settings.logPush !== 'all') return [];
  const entries = decodeEntries(batch.entries);
  const sidesOf = sidesFor(run.settings);
  const time = (timeMs: number): string => new Date(timeMs).toISOString();
  return decodeOutcomes(batch.outcomes).flatMap((outcome) => {
    const entry = entryAt(entries, outcome.index);
    if (!isCounted(entry, outcome) || (outcome.status === 'failed') !== wantsFailures) return [];
    const [source, copy] = sidesOf(entry, outcome);
    return {
      JobName: run.settings.name,
      JobId: run.job.id,
      Region: region,
      Status: outcome.status === 'done' ? 'succeed' : outcome.status,
      UserId: uid,
      ExecuteId: run.number,
      StartTime: time(outcome.startMs),
      EndTime: time(outcome.endMs),
      ListTime: time(batch.listedMs),
      Time: time(outcome.endMs),
      SrcObjectName: source.name,
      SrcObjectSize: source.sizeBytes ?? 0,
      DestObjectName: copy.name,
      DestObjectSize: copy.sizeBytes ?? 0,
      Reason: outcome.reason,
    };
  });
}
