// Short looks at a job's stores, which list no tree and write nothing.

import { FerryError, hasKind, isStoreWide } from '../../model/ferry-error.ts';
import type { JobSettings } from '../../model/job.ts';
import type { Location } from '../../model/location.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import { openSource } from '../../stores/open.ts';
import { probeSource } from '../../stores/probe.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import { inspectDestination, type DryRunRequest } from './inspect-destination.ts';

export interface ContactProblem {
  /** The key whose value is most likely wrong. */
  readonly key: string;
  readonly message: string;
  /** The store has answered, and has no such folder. */
  readonly isMissing: boolean;
}

/** Returns what is wrong at each side. A problem at one side does not hide the other's. */
export async function contactStores(request: DryRunRequest): Promise<ContactProblem[]> {
  const { source, destination } = request.settings;
  const problems = await Promise.all([
    problemOf('src', source, probeSource(request, NEVER_ABORTED)),
    problemOf('dest', destination, inspectDestination(request, undefined, NEVER_ABORTED)),
  ]);
  return problems.flat();
}

async function problemOf(
  side: 'src' | 'dest',
  { type }: Location,
  contact: Promise<unknown>,
): Promise<ContactProblem[]> {
  try {
    await contact;
    return [];
  } catch (error) {
    if (!(error instanceof FerryError)) throw error;
    const storeKey =
      error.storeKey ?? (type !== 'local' && (isStoreWide(error) || error.kind === 'io') ? 'Domain' : 'Prefix');
    const key = type === 'http' ? 'httpListFilePath' : side + storeKey;
    return [{ key, message: error.message, isMissing: hasKind(error, 'not-found') }];
  }
}

/** Whether a remote source has a file at the path, and no folder. In a bucket, both may have one name. */
export async function isOnlyFile(settings: JobSettings, path: RelativePath): Promise<boolean> {
  const source = await openSource(settings, {});
  const kindAs = async (kind: 'file' | 'directory'): Promise<string | undefined> =>
    (await source.stat(path, NEVER_ABORTED, { path, kind, sizeBytes: 0, mtimeUs: 0 }))?.kind;
  return (await kindAs('file')) === 'file' && (await kindAs('directory')) !== 'directory';
}
