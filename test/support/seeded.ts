import fc from 'fast-check';

export function forAllAsync(arbitraries, check, numRuns = 100) {
  return fc.assert(
    fc.asyncProperty(...arbitraries, async (...values) => void (await check(...values))),
    { seed: 1, numRuns },
  );
}

/** Checks a property with fast-check. The seed is fixed, so that every test run tries the same cases. */
export function forAll(arbitraries, check, numRuns = 200) {
  fc.assert(
    fc.property(...arbitraries, (...values) => void check(...values)),
    { seed: 1, numRuns },
  );
}
