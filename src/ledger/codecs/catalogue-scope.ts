import type { JobSettings } from '../../model/job.ts';
import { describeLocation } from '../../model/location.ts';

/**
 * Identifies the settings that a catalogue entry is true of. A copy that was made in one scope does not count in
 * another. `symlinks=preserve` and `skip` have the same scope, and so have an unset `preserve` and `none`, so that
 * changing between them copies no file again. The result is stored, so its format must not change.
 */
export function catalogueScopeOf({ source, destination, jobType, symlinks, preserve }: JobSettings): string {
  const links = symlinks === 'follow' ? 'follow' : 'skip';
  const preserved = preserve.filter((kind) => kind !== 'none');
  return JSON.stringify([jobType, describeLocation(source), describeLocation(destination), links, preserved]);
}
