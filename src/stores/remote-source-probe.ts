// What a probe asks of a source on a server or in a bucket.

import type { JobSettings } from '../model/job.ts';
import { isBucket, type BucketLocation, type HdfsLocation, type ServerLocation } from '../model/location.ts';
import { pathFrom, ROOT, textOf, type RelativePath } from '../model/relative-path.ts';
import type { Source } from './contract/source.ts';
import { openFileServer } from './fs/open.ts';
import { FolderOperations } from './fs/operation.ts';
import { FileSystemSource } from './fs/source.ts';
import { ignoreUnlessTransient } from './net/errors.ts';
import { openSource, requireReadableCredentials } from './open.ts';
import { holdsPacks, refusePacksAbove } from './packs/packs-above.ts';

export interface RemoteToProbe {
  check(): Promise<void>;
  hasPrefix(): Promise<boolean>;
  refusePacksAbove(): Promise<void>;
  close(): void;
}

export function openRemoteToProbe(
  source: BucketLocation | ServerLocation | HdfsLocation,
  settings: JobSettings,
  signal: AbortSignal,
): Promise<RemoteToProbe> {
  return isBucket(source) ? openBucket(source, settings, signal) : openServer(source, settings, signal);
}

async function openBucket(source: BucketLocation, settings: JobSettings, signal: AbortSignal): Promise<RemoteToProbe> {
  const store = await openSource(settings, {});
  const top = await openSource({ ...settings, source: { ...source, prefix: '' } }, {});
  return {
    check: () => store.check(signal),
    hasPrefix: () => hasRoot(store, signal),
    refusePacksAbove: () =>
      refusePacksAbove(settings, pathFrom(source.prefix), (folder) => holdsPacks(top, folder, signal)),
    close: () => [store, top].forEach((each) => each.close()),
  };
}

async function openServer(
  source: ServerLocation | HdfsLocation,
  settings: JobSettings,
  signal: AbortSignal,
): Promise<RemoteToProbe> {
  requireReadableCredentials(source);
  const fileSystem = await openFileServer(source, 'src');
  const refuseAbove = (prefix: string): Promise<void> => {
    const top = prefix.startsWith('/') ? '/' : '';
    // Each folder is the root of a source of its own, because a source follows no link below its root.
    const sourceAt = (folder: RelativePath): Source =>
      new FileSystemSource(fileSystem, top + (folder === ROOT ? '' : `${textOf(folder)}/`));
    return refusePacksAbove(settings, prefix, (folder) => holdsPacks(sourceAt(folder), ROOT, signal));
  };
  const store = new FileSystemSource(fileSystem, source.prefix);
  return {
    check: () => store.check(signal),
    hasPrefix: () => hasRoot(store, signal),
    async refusePacksAbove() {
      const typed = pathFrom(source.prefix);
      const operation = new FolderOperations(source.prefix).on('look up', ROOT);
      const real = await fileSystem.realPath?.(operation, signal).catch(ignoreUnlessTransient);
      await refuseAbove(typed);
      if (real && `${real}/` !== typed) await refuseAbove(real);
    },
    close: () => fileSystem.close(),
  };
}

async function hasRoot(source: Source, signal: AbortSignal): Promise<boolean> {
  return (await source.stat(ROOT, signal))?.kind === 'directory';
}
