import type { Entry } from '../model/entry.ts';
import { entryAt } from '../model/outcome.ts';
import { parentOf, type RelativePath } from '../model/relative-path.ts';

/**
 * Orders entries so that the first of each directory comes first, then the second of each, and so on. Linux holds a
 * directory's lock until the mount's server has answered, so files that are created in one directory have to take turns.
 */
export function interleaveDirectories(entries: readonly Entry[], indices: readonly number[]): number[] {
  const countByDirectory = new Map<RelativePath, number>();
  const rounds: number[][] = [];
  for (const index of indices) {
    const directory = parentOf(entryAt(entries, index).path);
    const round = countByDirectory.get(directory) ?? 0;
    countByDirectory.set(directory, round + 1);
    rounds[round] ??= [];
    rounds[round].push(index);
  }
  return rounds.flat();
}
