// The catalogue and the ledger store the results of these functions, so their forms must not change.

import { createHash } from 'node:crypto';
import { writesPacks } from '../../model/job-policy.ts';
import { sourceIdentityOf, type JobSettings } from '../../model/job.ts';
import { describeLocation } from '../../model/location.ts';
import { packFolderOf } from '../../model/pack.ts';
import type { RelativePath } from '../../model/relative-path.ts';

/** Names the two sides that a catalogue entry is true of. A copy that was made in one scope does not count in another. */
export function catalogueScopeOf(settings: JobSettings): string {
  return JSON.stringify([settings.jobType, sourceIdentityOf(settings), describeLocation(settings.destination)]);
}

/** With date macros, each pair of folders has a manifest of its own. */
export function manifestIdOf(settings: JobSettings, jobId: string): string {
  return createHash('sha256')
    .update(jobId + catalogueScopeOf(settings))
    .digest('hex')
    .slice(0, 12);
}

/** Returns the folder of the job's packs, or undefined if it writes none. */
export function ownPackFolderOf(settings: JobSettings, jobId: string): RelativePath | undefined {
  return writesPacks(settings) ? packFolderOf(manifestIdOf(settings, jobId)) : undefined;
}

/** In a variant, this word is the only one that shapes a copy's content. */
export const FOLLOW_VARIANT = '+follow';

/**
 * Names the settings that shape a copy. If they change, each copy is looked at again. `symlinks=preserve` and `skip` are the
 * same here, and so are an unset `preserve` and `none`.
 */
export function catalogueVariantOf({ symlinks, preserve, ownerMap }: JobSettings): string {
  const words: string[] = preserve.filter((kind) => kind !== 'none');
  if (ownerMap !== undefined)
    words.push(
      createHash('sha256')
        .update(JSON.stringify(ownerMap.rules.map(({ kind, from, to }) => [kind, from, to])))
        .digest('hex')
        .slice(0, 8),
    );
  return (symlinks === 'follow' ? FOLLOW_VARIANT : '') + words.map((word) => `+${word}`).join('');
}

/** Returns a number for each run, by its id. Two runs have the same number if they have the same scope. */
export function scopeIdsOf(runs: readonly { id: number; settings: JobSettings }[]): Map<number, number> {
  const scopes = [...new Set(runs.map(({ settings }) => catalogueScopeOf(settings)))];
  return new Map(runs.map(({ id, settings }) => [id, scopes.indexOf(catalogueScopeOf(settings))]));
}
