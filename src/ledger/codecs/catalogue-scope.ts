import type { JobSettings } from '../../model/job.ts';
import { describeLocation } from '../../model/location.ts';

/**
 * What a success under one run's settings says nothing about under another's. Whether links are kept or skipped, and
 * whether modes are kept by default or not at all, sends no file again.
 */
export function catalogueScopeOf({ source, destination, jobType, symlinks, preserve }: JobSettings): string {
  const [links, named] = [symlinks === 'follow' ? 'follow' : 'skip', preserve.filter((kind) => kind !== 'none')];
  return JSON.stringify([jobType, describeLocation(source), describeLocation(destination), links, named]);
}
