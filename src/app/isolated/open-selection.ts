// Opens a job's source for a walk that is no run: that of `check`, or of `survey`.

import { Selector } from '../../config/selection/selector.ts';
import { namesItsFiles, type JobSettings } from '../../model/job.ts';
import type { StoreProfile } from '../../model/store-profile.ts';
import { narrowedToNamed } from '../../scan/named-files/named-listing.ts';
import { PathIndex } from '../../scan/named-files/path-index.ts';
import type { Source } from '../../stores/contract/source.ts';
import type { ReadOptions } from '../../stores/fs/file-system.ts';
import { warningsAbout } from '../../stores/manifest/source-manifests.ts';
import { interceptSource } from '../../stores/middleware/intercept.ts';
import { openListedSource } from '../../stores/open.ts';
import { beatOnEachCall } from './heartbeat.ts';

export interface Selection {
  readonly source: Source;
  readonly selector: Selector;
  /** It grows during the walk, as manifests are found. */
  readonly warnings: readonly string[];
}

/** Nothing is closed, since the helper process ends with the walk. */
export async function openSelection(
  settings: JobSettings,
  profile: StoreProfile,
  heartbeat: () => void,
  options?: ReadOptions,
): Promise<Selection> {
  const warnings: string[] = [];
  const listed = await openListedSource(settings, profile, {
    ...options,
    indexPath: '',
    onFound: (found, ignored) => void warnings.push(...warningsAbout(found, ignored)),
    onPart: heartbeat,
  });
  const named = namesItsFiles(settings) ? await PathIndex.temporary(settings, heartbeat) : undefined;
  // Each page of a listing shows that the store still answers.
  const watched = { ...listed, source: interceptSource(listed.source, beatOnEachCall(heartbeat)) };
  return {
    source: named === undefined ? watched.source : narrowedToNamed(watched, named, settings, false),
    selector: new Selector(settings, Date.now, named),
    warnings,
  };
}
