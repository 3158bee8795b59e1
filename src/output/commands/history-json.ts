import type { Run } from '../../model/run.ts';
import type { RunJson } from '../reports/json-types.ts';
import { runJson } from '../reports/summary.ts';

/** What `history --json` and the API give. */
export function historyJson(runs: readonly Run[]): { runs: RunJson[] } {
  return { runs: runs.map(runJson) };
}
