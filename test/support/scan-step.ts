import { emptyScanCounts } from '../../src/model/scan.ts';

/** Returns a step of the scan that is empty except for the given fields. */
export function scanStepOf(changes) {
  const nothing = {
    tasks: [],
    moves: [],
    findings: [],
    found: [],
    modifiedIds: [],
    counts: emptyScanCounts(),
    catalogueUpdates: [],
    advanced: [],
    listedIds: [],
    unlisted: [],
  };
  return { ...nothing, ...changes };
}
