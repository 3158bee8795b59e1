import type { Entry } from '../model/entry.ts';
import { entryAt } from '../model/outcome.ts';
import { parentOf, type RelativePath } from '../model/relative-path.ts';

/**
 * The first entry of each directory, then the second of each, and so on. Linux holds a directory's lock until the
 * mount's server has answered, so lanes that all made files in one would take turns.
 */
export function interleaveDirectories(entries: readonly Entry[], indices: readonly number[]): number[] {
  const taken = new Map<RelativePath, number>();
  const rounds: number[][] = [];
  for (const index of indices) {
    const directory = parentOf(entryAt(entries, index).path);
    const round = taken.get(directory) ?? 0;
    taken.set(directory, round + 1);
    (rounds[round] ??= []).push(index);
  }
  return rounds.flat();
}
