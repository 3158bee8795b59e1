// Brings a job's manifest up to date with its catalogue, in each destination folder that holds some of its copies.

import { hostname } from 'node:os';
import { catalogueScopeOf, manifestIdOf, ownPackFolderOf } from '../../../ledger/codecs/catalogue-scope.ts';
import { escapeLine } from '../../../model/escape.ts';
import { hasModes, keepsModes } from '../../../model/job-policy.ts';
import { destinationsOf, type JobSettings } from '../../../model/job.ts';
import { formatLocation, type DestinationLocation } from '../../../model/location.ts';
import {
  formatDescription,
  formatLine,
  HEADER_FILE,
  MANIFEST_VERSION,
  type ManifestHeader,
} from '../../../model/manifest.ts';
import { childOf, nameOf, pathFrom, ROOT, type RelativePath } from '../../../model/relative-path.ts';
import { MANIFEST_FOLDER, OWN_FOLDER } from '../../../model/reserved-names.ts';
import type { StoreProfile } from '../../../model/store-profile.ts';
import type { Catalogue } from '../../../scan/catalogue.ts';
import { listIfThere } from '../../../stores/manifest/files.ts';
import {
  openDestinationReader,
  openListedSource,
  openOwnFolderHolder,
  type StoreConfig,
} from '../../../stores/open.ts';
import { isOwnFolder } from '../../../stores/own-folder.ts';
import type { OwnFolderHolder } from '../../../stores/trash.ts';
import { NEVER_ABORTED } from '../../../util/concurrency.ts';
import { FolderManifest, type ManifestState } from './folder-manifest.ts';

/** What the header says about the run. */
export interface RunState extends Pick<ManifestHeader, 'run' | 'startedMs' | 'isWhole' | 'hasFailures'> {
  readonly jobId: string;
}

/** Makes `.ferry/` in each destination folder. That changes the folder's time, so it comes before the run sets that. */
export async function makeOwnFolders({ settings, profiles }: StoreConfig): Promise<void> {
  for (const [index, profile] of profiles.destinations.entries()) {
    const holder = await openHolder(settings, index, profile);
    try {
      if (!(await isOwnFolder(holder, OWN_FOLDER, NEVER_ABORTED)))
        await holder.prepareOwnFolder(OWN_FOLDER, NEVER_ABORTED);
    } finally {
      holder.close();
    }
  }
}

/** `indexPath` is the file in which the job's scans keep the manifests of its source. */
export async function updateManifest(
  config: StoreConfig,
  catalogue: Catalogue,
  run: RunState,
  indexPath: string,
): Promise<void> {
  const { settings, profiles } = config;
  const scope = catalogueScopeOf(settings);
  const rows = catalogue.manifestRowsOf(scope);
  const revision = catalogue.sequence;
  const states = new Map([...rows.states()].map(([index, json]) => [index, JSON.parse(json) as ManifestState]));
  const used = [...profiles.destinations.keys()].filter(
    (index) => index === 0 || states.has(index) || catalogue.destinationsIn(scope).includes(index),
  );
  const isCurrent = (state?: ManifestState): boolean => state?.revision === revision && !state.isWhole;
  if (!run.isWhole && used.every((index) => isCurrent(states.get(index)))) return;

  const header = {
    ferryManifest: MANIFEST_VERSION,
    job: settings.name,
    id: manifestIdOf(settings, run.jobId),
    run: run.run,
    startedMs: run.startedMs,
    revision,
    isWhole: run.isWhole,
    hasFailures: run.hasFailures,
    source: escapeLine(formatLocation(settings.source)) + (settings.source.type === 'http' ? '#' : ''),
    host: hostname(),
    folders: destinationsOf(settings).map((location, index) => ({
      path: formatLocation(location),
      isUsed: used.includes(index),
    })),
    packs: ownPackFolderOf(settings, run.jobId),
    top: await topLineOf(config, run, indexPath),
  };
  let unneededUntil = revision;
  // The first folder comes last, so that it never names a folder whose manifest is missing.
  for (const index of used.toReversed()) {
    const profile = profiles.destinations[index] as StoreProfile;
    const holder = await openHolder(settings, index, profile);
    const reader = await openDestinationReader(destinationsOf(settings)[index] as DestinationLocation, profile);
    try {
      await holder.check(NEVER_ABORTED);
      const path = directoryOf(settings, run.jobId, index);
      const manifest = new FolderManifest({ holder, reader, path }, rows, { ...header, folder: index });
      unneededUntil = Math.min(unneededUntil, await manifest.update(states.get(index)));
    } finally {
      holder.close();
      reader.close();
    }
  }
  rows.forgetRemovalsUpTo(unneededUntil);
}

/** A manifest that is no longer kept current would fail the copies that later runs make. The header goes last. */
export async function removeManifest({ settings, profiles }: StoreConfig, jobId: string): Promise<void> {
  for (const [index, profile] of profiles.destinations.entries()) {
    const holder = await openHolder(settings, index, profile);
    const reader = await openDestinationReader(destinationsOf(settings)[index] as DestinationLocation, profile);
    try {
      if (!(await isOwnFolder(holder, OWN_FOLDER, NEVER_ABORTED))) continue;
      const paths = (await listIfThere(reader, directoryOf(settings, jobId, index), NEVER_ABORTED)).map(
        ({ path }) => path,
      );
      const isHeader = (path: RelativePath): number => Number(nameOf(path) === HEADER_FILE);
      for (const path of paths.sort((a, b) => isHeader(a) - isHeader(b))) await holder.remove(path, NEVER_ABORTED);
    } finally {
      holder.close();
      reader.close();
    }
  }
}

function directoryOf(settings: JobSettings, jobId: string, index: number): RelativePath {
  return childOf(MANIFEST_FOLDER, pathFrom(`${settings.name}-${manifestIdOf(settings, jobId)}-${index + 1}`));
}

/** A server may refuse every request that names a mode, so it is sent none unless the job sends them anyway. */
export function openHolder(settings: JobSettings, index: number, profile: StoreProfile): Promise<OwnFolderHolder> {
  const location = destinationsOf(settings)[index] as DestinationLocation;
  const isPrivate = hasModes(location) && (location.type !== 'sftp' || keepsModes(settings));
  return openOwnFolderHolder(location, profile, isPrivate, settings);
}

/** The destination's top folder may not be the job's alone, so the line says that it lacks everything. */
async function topLineOf(
  { settings, profiles }: StoreConfig,
  { startedMs }: RunState,
  indexPath: string,
): Promise<object | undefined> {
  const { source, manifests } = await openListedSource(settings, profiles.source, { indexPath, onFound: () => {} });
  try {
    const manifest = manifests?.describe(ROOT);
    if (source.capabilities.lacksDirectoryTimes && manifest === undefined) return undefined;
    const top = await source.stat(ROOT, NEVER_ABORTED, {
      path: ROOT,
      kind: 'directory',
      sizeBytes: 0,
      mtimeUs: 0,
      manifest,
    });
    if (top?.metadata === undefined) return undefined;
    const { mtimeUs, metadata } = top;
    const lacks = ['mode', 'owner', 'acl', 'xattr'] as const;
    const description = formatDescription({ type: 'directory', metadata, lacks, source: manifest?.firstSource });
    return { ...(JSON.parse(formatLine(ROOT, description)) as object), size: 0, mtimeUs, recordedMs: startedMs };
  } finally {
    source.close();
  }
}
