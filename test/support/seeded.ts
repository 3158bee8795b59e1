import fc from 'fast-check';

/** The same cases on every run. */
export function forAll(arbitraries, check, numRuns = 200) {
  fc.assert(
    fc.property(...arbitraries, (...values) => void check(...values)),
    { seed: 1, numRuns },
  );
}
