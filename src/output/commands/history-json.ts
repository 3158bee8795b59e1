import type { Run } from '../../model/run.ts';
import { runJson } from '../reports/summary.ts';

/** What `history --json` and the API give. */
export function historyJson(runs: readonly Run[]): { runs: object[] } {
  return { runs: runs.map(runJson) };
}
