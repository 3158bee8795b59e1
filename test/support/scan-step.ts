/** A step of the scan that has only these fields set. */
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
