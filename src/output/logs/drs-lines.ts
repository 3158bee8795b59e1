// The records of `logPush`. They go to two local logs, and to two logstores of the same names.

import { decodeEntries, decodeOutcomes } from '../../ledger/codecs/batches.ts';
import type { OutcomeBatch } from '../../ledger/outcomes.ts';
import { entryAt, isCounted } from '../../model/outcome.ts';
import type { Run } from '../../model/run.ts';
import { sidesFor } from '../reports/sides.ts';

export const DRS_LOGS = ['drs_import_success_log', 'drs_import_fail_log'] as const;
export type DrsLog = (typeof DRS_LOGS)[number];
export type DrsRecord = Record<string, string | number>;

export interface Account {
  readonly uid: string;
  readonly region: string | undefined;
}

/** Returns a batch's records for one of the two logs. */
export function drsRecords(log: DrsLog, { uid, region = '' }: Account, run: Run, batch: OutcomeBatch): DrsRecord[] {
  const wantsFailures = log === 'drs_import_fail_log';
  if (!wantsFailures && run.settings.logPush !== 'all') return [];
  const entries = decodeEntries(batch.entries);
  const sidesOf = sidesFor(run.settings);
  const isoTime = (timeMs: number): string => new Date(timeMs).toISOString();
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
      StartTime: isoTime(outcome.startMs),
      EndTime: isoTime(outcome.endMs),
      ListTime: isoTime(batch.listedMs),
      Time: isoTime(outcome.endMs),
      SrcObjectName: source.name,
      SrcObjectSize: source.sizeBytes ?? 0,
      DestObjectName: copy.name,
      DestObjectSize: copy.sizeBytes ?? 0,
      Reason: outcome.reason,
    };
  });
}
