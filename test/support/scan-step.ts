/** Returns a step of the scan that is empty except for the given fields. */
export function scanStepOf(changes) {
  const nothing = {
    tasks: [],
    found: [],
    modifiedIds: [],
    counts: {},
    catalogueUpdates: [],
    advanced: [],
    listedIds: [],
    unlisted: [],
  };
  return { ...nothing, ...changes };
}
